// Package upgrade holds only tests: a store of each released format, which every later release must open whole.
//
// Until the current format is released, this makes its fixture anew:
//
//	go test ./internal/upgrade -write
package upgrade

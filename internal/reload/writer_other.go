//go:build !linux

package reload

func beingWritten(string) bool { return false }

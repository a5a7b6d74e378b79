//go:build !unix

package upstream

import "net"

const canPeek = false

func isQuiet(*net.TCPConn) bool { return false }

//go:build unix

package upstream

import (
	"errors"
	"net"
	"syscall"
)

const canPeek = true

// isQuiet reports whether a socket is open and has nothing to read. It never waits.
func isQuiet(conn *net.TCPConn) (quiet bool) {
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		var one [1]byte
		_, err := syscall.Read(int(fd), one[:])
		quiet = errors.Is(err, syscall.EAGAIN)
	}) == nil && quiet
}

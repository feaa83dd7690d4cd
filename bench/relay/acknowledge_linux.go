package relay

import (
	"net"

	"golang.org/x/sys/unix"
)

// acknowledge sends any delayed ACK now. Otherwise a sender that uses Nagle's
// algorithm, as sshd does, would stall for 40 ms on top of the link's delay.
func acknowledge(conn *net.TCPConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	}
}

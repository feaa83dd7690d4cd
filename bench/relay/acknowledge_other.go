//go:build !linux

package relay

import "net"

// acknowledge does nothing: only Linux can send a delayed ACK on demand.
func acknowledge(*net.TCPConn) {}

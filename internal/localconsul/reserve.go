package localconsul

import "io"

// ReservePort returns a free loopback port for a listener that Config.Extra
// adds, such as HTTPS. No server of this package takes it until it is released.
func ReservePort() (port int, release io.Closer, err error) {
	p, reservation, err := choosePorts(0)
	return p.http, reservation, err
}

package services

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

const (
	loopback = "127.0.0.1"
	// Below the kernel's range for outgoing connections, one of which could
	// otherwise take a port while its node is down.
	firstPort, lastPort = 12000, 32000
)

// reservations holds the UDP twin of each TCP port handed out, so that no other
// user of this package, in any process, picks it while its node is not listening.
var reservations struct {
	sync.Mutex
	sockets []net.PacketConn
}

// freeAddrs returns n loopback addresses. The first has the given port, unless that is 0.
func freeAddrs(n, port int) ([]string, error) {
	var addrs []string
	if port != 0 {
		addr := loopbackAddr(port)
		if err := checkFree(addr); err != nil {
			return nil, fmt.Errorf("%w; stop what uses the port, or choose another", err)
		}
		addrs = append(addrs, addr)
	}
	for failures := 0; len(addrs) < n; {
		addr := loopbackAddr(firstPort + rand.IntN(lastPort-firstPort))
		if err := reserve(addr); err == nil {
			addrs = append(addrs, addr)
		} else if failures++; failures == 100 {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
	}
	return addrs, nil
}

func reserve(addr string) error {
	if err := checkFree(addr); err != nil {
		return err
	}
	socket, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	reservations.Lock()
	defer reservations.Unlock()
	reservations.sockets = append(reservations.sockets, socket)
	return nil
}

func checkFree(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return listener.Close()
}

func loopbackAddr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

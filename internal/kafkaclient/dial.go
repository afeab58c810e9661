package kafkaclient

import (
	"context"
	"net"
	"time"
)

// A dialer makes connections that break when its context ends, since sarama's
// calls take no context.
type dialer struct {
	ctx     context.Context
	timeout time.Duration
}

func (d dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: d.timeout}).DialContext(d.ctx, network, address)
	if err != nil {
		return nil, err
	}
	return breakable{conn, context.AfterFunc(d.ctx, func() { _ = conn.Close() })}, nil // its user sees the failure
}

type breakable struct {
	net.Conn
	keep func() bool
}

func (b breakable) Close() error {
	if !b.keep() {
		return nil
	}
	return b.Conn.Close()
}

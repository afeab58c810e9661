// Package zookeeper reads from ZooKeeper over connections that last for one visit.
package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

// ErrNoNode is in the error about a znode that does not exist.
var ErrNoNode = zk.ErrNoNode

const (
	// patience is how long each server gets.
	patience = 10 * time.Second
	// maxPacket is four times ZooKeeper's default limit.
	maxPacket = 4 << 20
)

// Read returns the data of a znode.
func Read(ctx context.Context, servers []string, node string) (data []byte, err error) {
	err = Visit(ctx, servers, func(conn *zk.Conn) (err error) {
		data, _, err = conn.Get(node)
		return err
	})
	return data, err
}

// Visit runs read with the first of the servers, as host:port, that answers.
// They are tried one by one, because the library gives up on all if one name
// does not resolve, and does not say why it could not connect.
func Visit(ctx context.Context, servers []string, read func(*zk.Conn) error) error {
	var causes []string
	for _, server := range servers {
		answered, err := visit(ctx, server, read)
		if answered {
			return err
		}
		causes = append(causes, fmt.Sprintf("%s: %v", server, err))
	}
	return fmt.Errorf("no ZooKeeper server answers: %s", strings.Join(causes, "; "))
}

func visit(ctx context.Context, server string, read func(*zk.Conn) error) (answered bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", server)
	if err != nil {
		return false, err
	}
	defer func() { _ = socket.Close() }() // the library may have closed it

	var used atomic.Bool
	dial := func(string, string, time.Duration) (net.Conn, error) {
		if used.Swap(true) {
			return nil, net.ErrClosed
		}
		return &guarded{Conn: socket}, nil
	}
	conn, _, err := zk.Connect([]string{socket.RemoteAddr().String()}, patience, zk.WithDialer(dial),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxConnBufferSize(16<<10), zk.WithMaxBufferSize(maxPacket))
	if err != nil {
		return false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()

	switch err = read(conn); {
	case err != nil && ctx.Err() != nil:
		return false, errors.New("it is silent")
	case errors.Is(err, zk.ErrNoServer), errors.Is(err, zk.ErrConnectionClosed):
		return false, errors.New("it gives no session, so it has no quorum, has too many clients or is not ZooKeeper")
	}
	return true, err
}

// guarded refuses a first reply that is not ZooKeeper's. The library would take
// its first bytes, such as "HTTP", as a length and allocate that much.
type guarded struct {
	net.Conn
	checked bool
}

func (g *guarded) Read(data []byte) (int, error) {
	n, err := g.Conn.Read(data)
	if n > 0 && !g.checked {
		if g.checked = true; data[0] != 0 {
			return 0, io.ErrUnexpectedEOF
		}
	}
	return n, err
}

package filesystem

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

const (
	// maxClients bounds the calls in flight, as a client makes one at a time.
	maxClients = 8
	// idleClient is how long an unused client is kept. It is not free, since it
	// renews its lease every second.
	idleClient = 10 * time.Second
)

// A pool lends connections to the NameNode, making more while all are busy.
type pool struct {
	options hdfs.ClientOptions
	// first is the index of the address that new clients try first.
	first atomic.Int32

	mu      sync.Mutex
	clients []*client
	closed  bool
}

type client struct {
	// These are set once connect has succeeded.
	*hdfs.Client
	defaults hdfs.ServerDefaults

	connect func() error
	// busy counts the operations in progress.
	busy atomic.Int32

	// The rest is guarded by the pool's lock. An open file stays a user, because
	// its lease is in this client's name.
	users   int
	retired bool
	idle    *time.Timer
}

// acquire returns a connected client, counted as busy. The caller takes that
// count back when its operation ends, and calls release when done with the client.
func (p *pool) acquire() (*client, error) {
	c, err := p.pick()
	if err != nil {
		return nil, err
	}
	if err := c.connect(); err != nil {
		p.mu.Lock()
		p.retire(c)
		p.mu.Unlock()
		p.release(c)
		return nil, err
	}
	return c, nil
}

func (p *pool) pick() (*client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, fs.ErrClosed
	}
	var best *client
	for _, c := range p.clients {
		if best == nil || c.busy.Load() < best.busy.Load() {
			best = c
		}
	}
	if best == nil || best.busy.Load() > 0 && len(p.clients) < maxClients {
		best = p.newClient()
		p.clients = append(p.clients, best)
	}
	best.users++
	best.busy.Add(1)
	return best, nil
}

func (p *pool) newClient() *client {
	c := &client{}
	c.connect = sync.OnceValue(func() error { return p.connect(c) })
	c.idle = time.AfterFunc(idleClient, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if c.users == 0 {
			p.retire(c)
		}
	})
	return c
}

// connect tries each NameNode as the first, because the library moves on from
// one that refuses or is a standby, but not from one that never answers.
func (p *pool) connect(c *client) (err error) {
	addrs, first := p.options.Addresses, int(p.first.Load())
	for i := range addrs {
		n := (first + i) % len(addrs)
		options := p.options
		options.Addresses = slices.Concat(addrs[n:], addrs[:n])
		var conn *hdfs.Client
		if conn, err = hdfs.NewClient(options); err != nil {
			return err // no address accepted a connection
		}
		// This also fills a cache in the client, which concurrent calls would race on.
		if c.defaults, err = conn.ServerDefaults(); err == nil {
			c.Client = conn
			p.first.Store(int32(n))
			return nil
		}
		_ = conn.Close() // the first error says more
	}
	return err
}

func (p *pool) release(c *client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.users--; c.users > 0 {
		return
	}
	if c.retired {
		c.disconnect()
	} else {
		c.idle.Reset(idleClient)
	}
}

// report takes the outcome of an operation on c. A failure that is not the
// NameNode's own answer retires all clients: each would otherwise shun the
// NameNode for seconds after its return, or go on with a stale encryption key.
func (p *pool) report(c *client, err error) {
	if _, answered := errors.AsType[refusal](err); err == nil || answered ||
		errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !c.retired {
		p.retireAll()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.retireAll()
}

func (p *pool) retireAll() {
	for len(p.clients) > 0 {
		p.retire(p.clients[0])
	}
}

// retire gives c no more work, and disconnects it once its last user is done.
func (p *pool) retire(c *client) {
	if c.retired {
		return
	}
	c.retired = true
	c.idle.Stop()
	p.clients = slices.DeleteFunc(p.clients, func(other *client) bool { return other == c })
	if c.users == 0 {
		c.disconnect()
	}
}

// disconnect does not wait, as the library's Close queues behind a lease renewal
// that may be stuck until its timeout. Nothing is left to be written.
func (c *client) disconnect() {
	if c.Client != nil {
		go func() { _ = c.Close() }()
	}
}

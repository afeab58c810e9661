// Package hostname gives this host's name, address and canonical name, as
// Java's InetAddress.getLocalHost does.
package hostname

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	lookupTimeout = 10 * time.Second
	// retryAfter keeps a failure from costing a look-up on every call, without
	// making it permanent: the resolver may not be up yet when the agent starts.
	retryAfter = 10 * time.Second
)

var (
	name = sync.OnceValue(func() string {
		n, err := os.Hostname()
		if err != nil {
			return "localhost"
		}
		return n
	})
	ip = &lookup{find: func(ctx context.Context) (string, error) {
		return address(ctx, net.DefaultResolver, Name())
	}}
	fqdn = &lookup{find: func(ctx context.Context) (string, error) {
		addr, err := IP()
		if err != nil {
			return "", err
		}
		return canonical(ctx, net.DefaultResolver, addr), nil
	}}
)

// Name returns the name that the kernel has for this host.
func Name() string { return name() }

// IP returns the address that Name resolves to, an IPv4 one if there is any.
func IP() (string, error) { return ip.get() }

// FQDN returns the name that IP resolves back to, or else the address itself.
func FQDN() (string, error) { return fqdn.get() }

// A lookup remembers its first success for good, and a failure for a while.
type lookup struct {
	find func(context.Context) (string, error)

	mu      sync.Mutex
	value   string
	err     error
	triedAt time.Time
}

func (l *lookup) get() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.value == "" && time.Since(l.triedAt) >= retryAfter {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
		defer cancel()
		l.value, l.err = l.find(ctx)
		l.triedAt = time.Now()
	}
	return l.value, l.err
}

type resolver interface {
	LookupHost(ctx context.Context, host string) ([]string, error)
	LookupAddr(ctx context.Context, addr string) ([]string, error)
}

func address(ctx context.Context, r resolver, host string) (string, error) {
	addrs, err := r.LookupHost(ctx, host)
	if err != nil {
		return "", fmt.Errorf("this host's name %q has no address; add it to /etc/hosts or to DNS: %w", host, err)
	}
	v4 := slices.IndexFunc(addrs, func(a string) bool { return !strings.Contains(a, ":") })
	return addrs[max(v4, 0)], nil
}

// canonical trusts a reverse look-up only if the name leads back to addr.
func canonical(ctx context.Context, r resolver, addr string) string {
	names, err := r.LookupAddr(ctx, addr)
	if err != nil || len(names) == 0 {
		return addr
	}
	host := strings.TrimSuffix(names[0], ".")
	if addrs, err := r.LookupHost(ctx, host); err != nil || !slices.Contains(addrs, addr) {
		return addr
	}
	return host
}

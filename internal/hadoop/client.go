package hadoop

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const defaultPort = "8020"

// DefaultFS returns the URL in fs.defaultFS, or "" if there is none.
func (c *Config) DefaultFS() string {
	switch value := c.Get("fs.defaultFS"); {
	case value == "local":
		return "file:///"
	case value != "" && !strings.Contains(value, "/"):
		return "hdfs://" + value // the old form, host:port
	default:
		return value
	}
}

// NameNodes returns the host:port addresses behind the authority of an hdfs
// URL, which is a nameservice or a host with an optional port.
func (c *Config) NameNodes(authority string) ([]string, error) {
	host, addr, err := splitAddress(authority)
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, id := range c.list("dfs.ha.namenodes." + host) {
		keys = append(keys, "dfs.namenode.rpc-address."+host+"."+id)
	}
	if keys == nil && host == authority && slices.Contains(c.list("dfs.nameservices"), host) {
		keys = []string{"dfs.namenode.rpc-address." + host}
	}
	if keys == nil {
		return []string{addr}, nil
	}
	addrs := make([]string, len(keys))
	for i, key := range keys {
		if _, addrs[i], err = splitAddress(strings.TrimPrefix(c.Get(key), "hdfs://")); err != nil {
			return nil, fmt.Errorf("nameservice %s: set %s in hdfs-site.xml: %w", host, key, err)
		}
	}
	return addrs, nil
}

// splitAddress returns the host of host[:port], and the address with its port.
func splitAddress(authority string) (host, addr string, err error) {
	u, err := url.Parse("hdfs://" + authority)
	if err == nil && u.Host == authority && u.Hostname() != "" {
		port := cmp.Or(u.Port(), defaultPort)
		if _, err := strconv.ParseUint(port, 10, 16); err == nil {
			return u.Hostname(), net.JoinHostPort(u.Hostname(), port), nil
		}
	}
	return "", "", fmt.Errorf("%q is not a NameNode's address; write host, host:port or a nameservice", authority)
}

func (c *Config) list(key string) []string {
	return strings.Fields(strings.ReplaceAll(c.Get(key), ",", " "))
}

// FileSettings are what a client chooses for the files that it creates.
type FileSettings struct {
	// Replication and BlockSize are 0 where the choice is left to the server.
	Replication int
	BlockSize   int64
	Umask       fs.FileMode
}

// FileSettings reads dfs.replication, dfs.blocksize and fs.permissions.umask-mode.
func (c *Config) FileSettings() (FileSettings, error) {
	s := FileSettings{Umask: 0o022}
	if text := c.Get("dfs.replication"); text != "" {
		n, err := strconv.ParseUint(text, 10, 15)
		if err != nil || n == 0 {
			return s, fmt.Errorf("dfs.replication is %q; write a number of replicas, such as 3", text)
		}
		s.Replication = int(n)
	}
	if text := c.Get("dfs.blocksize"); text != "" {
		digits, shift := text, 0
		if i := strings.Index("kmgt", strings.ToLower(text[len(text)-1:])); i >= 0 {
			digits, shift = text[:len(text)-1], 10*(i+1)
		}
		n, err := strconv.ParseUint(digits, 10, 63-shift)
		if s.BlockSize = int64(n << shift); err != nil || n == 0 || s.BlockSize%512 != 0 {
			return s, fmt.Errorf("dfs.blocksize is %q; write a multiple of 512 bytes, such as 134217728 or 128m", text)
		}
	}
	if text := c.Get("fs.permissions.umask-mode"); text != "" {
		n, err := strconv.ParseUint(text, 8, 9)
		if err != nil {
			return s, fmt.Errorf("fs.permissions.umask-mode is %q; write it in octal, such as 022", text)
		}
		s.Umask = fs.FileMode(n)
	}
	return s, nil
}

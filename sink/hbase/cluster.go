package hbase

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/internal/hadoop"
)

const (
	noKerberos = "this version of sluice does not support Kerberos"
	quorumKey  = "zookeeperQuorum"
)

// configureCluster reads how to reach HBase from the section and from hbase-site.xml.
func configureCluster(s *conf.Section, c *settings) {
	site, err := hadoop.LoadHBase(s.Host.ConfDir, s.Host.Properties)
	if err != nil {
		s.HostErrorf(quorumKey, "%v", err)
		site = &hadoop.Config{}
	}
	origin := cmp.Or(strings.Join(site.Files, ""), "the -D options")
	if strings.EqualFold(site.Get("hbase.security.authentication"), "kerberos") {
		s.Errorf(quorumKey, "hbase.security.authentication is kerberos in %s, and %s", origin, noKerberos)
	}

	from := quorumKey
	quorum := s.String(quorumKey, "", "ZooKeeper's servers, as `host` or `host:port` with commas. Otherwise those of `hbase-site.xml`.")
	if quorum == "" {
		from, quorum = "hbase.zookeeper.quorum in "+origin, site.Get("hbase.zookeeper.quorum")
	}
	if quorum == "" && len(site.Files) == 0 && err == nil {
		s.Warnf(quorumKey, "there is no hbase-site.xml in %s, so ZooKeeper is looked for on this machine; set %s",
			strings.Join(site.Searched, ", "), quorumKey)
	}
	c.cluster.Quorum, err = parseQuorum(cmp.Or(quorum, "127.0.0.1"), cmp.Or(site.Get("hbase.zookeeper.property.clientPort"), "2181"))
	if err != nil {
		s.Errorf(quorumKey, "%s: %v", from, err)
	}

	parent := s.String("znodeParent", "", "HBase's root in ZooKeeper. Otherwise that of `hbase-site.xml`, or `/hbase`.")
	if c.cluster.ZnodeParent = cmp.Or(parent, site.Get("zookeeper.znode.parent"), "/hbase"); c.cluster.ZnodeParent[0] != '/' {
		s.Errorf("znodeParent", "znodeParent is %q, but must start with /", c.cluster.ZnodeParent)
	}
	c.cluster.Timeout = s.Duration("timeout", 60_000, time.Millisecond, "How long to wait for a server's answer before trying again.", conf.Range(1, 1<<31-1))
	if c.cluster.User, err = hadoop.User(""); err != nil {
		s.HostErrorf("table", "%v", err)
	}
	const maxSize = "hbase.client.keyvalue.maxsize"
	if c.maxCell, err = strconv.Atoi(cmp.Or(site.Get(maxSize), "10485760")); err != nil {
		s.HostErrorf("table", "%s is %q in %s, but must be a number of bytes", maxSize, site.Get(maxSize), origin)
	}
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// parseQuorum returns each server as host:port.
func parseQuorum(quorum, defaultPort string) ([]string, error) {
	var servers []string
	for server := range strings.FieldsSeq(strings.ReplaceAll(quorum, ",", " ")) {
		if strings.Contains(server, "/") {
			return nil, fmt.Errorf("%q is not host or host:port; a path in ZooKeeper goes in znodeParent", server)
		}
		host, port, err := net.SplitHostPort(server)
		if err != nil {
			host, port = strings.Trim(server, "[]"), defaultPort
		}
		if !hostName.MatchString(host) && net.ParseIP(host) == nil {
			return nil, fmt.Errorf("%q is not host or host:port; separate the servers with commas", server)
		}
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return nil, fmt.Errorf("the port of %s is %q, but must be a number from 1 to 65535", host, port)
		}
		servers = append(servers, net.JoinHostPort(host, port))
	}
	if servers == nil {
		return nil, fmt.Errorf("%q names no server; write host:port", quorum)
	}
	return servers, nil
}

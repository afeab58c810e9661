package client

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"

	"github.com/sluice-agent/sluice/internal/zookeeper"
)

// The znodes that name a server.
const (
	metaNode   = "meta-region-server"
	masterNode = "master"
)

// find returns the address of the server that a znode names.
func (c *Cluster) find(ctx context.Context, node string) (string, error) {
	node = path.Join(c.ZnodeParent, node)
	data, err := zookeeper.Read(ctx, c.Quorum, node)
	if errors.Is(err, zookeeper.ErrNoNode) {
		return "", fmt.Errorf("ZooKeeper has no %s: HBase is not running, or znodeParent is not its zookeeper.znode.parent", node)
	} else if err != nil {
		return "", err
	}
	addr, ok := serverIn(data)
	if !ok {
		return "", fmt.Errorf("%s in ZooKeeper does not name an HBase server; check znodeParent", node)
	}
	return addr, nil
}

// pbMagic starts a protocol buffer that HBase stores.
var pbMagic = []byte("PBUF")

// serverIn reads a MetaRegionServer or a Master, which follows its writer's id.
func serverIn(data []byte) (addr string, ok bool) {
	if len(data) >= 5 && data[0] == 0xff {
		data = data[min(5+int64(binary.BigEndian.Uint32(data[1:])), int64(len(data))):]
	}
	data, ok = bytes.CutPrefix(data, pbMagic)
	server := message(data).get(1) // ServerName
	host := string(server.get(1))
	return net.JoinHostPort(host, strconv.FormatUint(server.number(2), 10)), ok && host != ""
}

package services

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// HBaseVersion is the version of the HBase servers and of their Java client.
const HBaseVersion = "2.6.4-hadoop3"

const hbaseSite = "hbase-site.xml"

var hbaseJars = jarSet{"hbase", []string{"org.apache.hbase:hbase-server:" + HBaseVersion}}

// flumeHBaseJars are apart from Flume's others, as HBase brings its own Hadoop.
var flumeHBaseJars = jarSet{"flume-hbase", []string{
	"org.apache.flume:flume-ng-node:" + FlumeVersion,
	"org.apache.flume.flume-ng-sources:flume-taildir-source:" + FlumeVersion,
	"org.apache.flume.flume-ng-channels:flume-file-channel:" + FlumeVersion,
	"org.apache.flume.flume-ng-sinks:flume-ng-hbase2-sink:" + FlumeVersion,
	"org.apache.hbase:hbase-client:" + HBaseVersion,
}}

// HBaseOpens are the JVM options that let HBase reach into the JDK, as its own launcher does.
var HBaseOpens = []string{
	"-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true",
	"--add-opens=java.base/java.nio=ALL-UNNAMED",
	"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
	"--add-opens=java.base/java.lang=ALL-UNNAMED",
	"--add-opens=java.base/java.lang.reflect=ALL-UNNAMED",
	"--add-opens=java.base/jdk.internal.misc=ALL-UNNAMED",
}

// HBaseOptions describes a cluster. Only Dir is required.
type HBaseOptions struct {
	Dir           string            // an empty or missing folder for data and logs
	RegionServers int               // 1 if zero
	Port          int               // ZooKeeper's port; a free one if zero
	Config        map[string]string // extra hbase-site.xml keys of the servers
	JVM           []string          // replaces the region servers' small heap and quick-start options
}

// HBase is a running cluster that keeps its data in local files.
type HBase struct {
	ZooKeeper, Master *Node
	RegionServers     []*Node
	// Client is HBase's Java client, connected to the cluster.
	Client *HBaseClient

	dir string
}

// StartHBase starts a cluster, and waits until it can create tables.
func StartHBase(ctx context.Context, options HBaseOptions) (*HBase, error) {
	dir, err := makeDir(options.Dir)
	if err != nil {
		return nil, err
	}
	jars, err := hbaseJars.classPath(ctx)
	if err != nil {
		return nil, err
	}
	addrs, err := freeAddrs(2+max(options.RegionServers, 1), options.Port)
	if err != nil {
		return nil, err
	}
	h := &HBase{dir: dir}
	quorum := addrs[0]
	if h.ZooKeeper, err = h.zooKeeperNode(jars, quorum); err != nil {
		return nil, err
	}
	for i, addr := range addrs[1:] {
		name, class, jvm := fmt.Sprintf("regionserver%d", i), "regionserver.HRegionServer", options.JVM
		if i == 0 {
			name, class, jvm = "master", "master.HMaster", nil
		}
		config := hbaseServerConfig(dir, name, addr)
		maps.Copy(config, hbaseClientConfig(quorum))
		maps.Copy(config, options.Config)
		confDir := filepath.Join(dir, name)
		if err := writeSiteFile(filepath.Join(confDir, hbaseSite), config); err != nil {
			return nil, err
		}
		node := h.node(name, addr, func() *exec.Cmd {
			return javaServer(confDir+string(os.PathListSeparator)+jars, jvm,
				slices.Concat(HBaseOpens, []string{"-Djava.io.tmpdir=" + dir, "org.apache.hadoop.hbase." + class, "start"})...)
		})
		if i == 0 {
			h.Master = node
		} else {
			h.RegionServers = append(h.RegionServers, node)
		}
	}
	if err := h.start(ctx); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (h *HBase) start(ctx context.Context) (err error) {
	if err := startNodes(ctx, h.nodes()...); err != nil {
		return err
	}
	if h.Client, err = StartHBaseClient(ctx, h.ConfDir(), h.Quorum()); err != nil {
		return err
	}
	return h.Master.process.await(ctx, func(ctx context.Context) error { return h.Client.Do(ctx, "ready") })
}

func (h *HBase) node(name, addr string, command func() *exec.Cmd) *Node {
	return &Node{name: name, addr: addr, logPath: filepath.Join(h.dir, name+".log"), command: command,
		ready: func(ctx context.Context) error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
			if err != nil {
				return err
			}
			return conn.Close()
		}}
}

func (h *HBase) zooKeeperNode(jars, addr string) (*Node, error) {
	file := filepath.Join(h.dir, "zoo.cfg")
	err := writeProperties(file, map[string]string{
		"dataDir":            filepath.Join(h.dir, "zookeeper"),
		"clientPortAddress":  loopback,
		"clientPort":         portOf(addr),
		"maxSessionTimeout":  "120000",
		"admin.enableServer": "false",
	})
	return h.node("zookeeper", addr, func() *exec.Cmd {
		return javaServer(jars, nil, "-Djava.io.tmpdir="+h.dir, "org.apache.zookeeper.server.ZooKeeperServerMain", file)
	}), err
}

func hbaseClientConfig(quorum string) map[string]string {
	return map[string]string{"hbase.zookeeper.quorum": loopback, "hbase.zookeeper.property.clientPort": portOf(quorum)}
}

func hbaseServerConfig(dir, name, addr string) map[string]string {
	return map[string]string{
		"hbase.cluster.distributed": "true",
		"hbase.rootdir":             "file://" + filepath.Join(dir, "data"),
		"hbase.tmp.dir":             filepath.Join(dir, name, "tmp"),
		// Unlike the checksummed one, this file system passes a flush on, so the log survives a kill.
		"fs.file.impl":                           "org.apache.hadoop.fs.RawLocalFileSystem",
		"hbase.unsafe.stream.capability.enforce": "false",
		"hbase.wal.provider":                     "filesystem",

		"hbase.master.hostname":              loopback,
		"hbase.master.ipc.address":           loopback,
		"hbase.master.port":                  portOf(addr),
		"hbase.master.info.port":             "-1",
		"hbase.unsafe.regionserver.hostname": loopback,
		"hbase.regionserver.ipc.address":     loopback,
		"hbase.regionserver.port":            portOf(addr),
		"hbase.regionserver.info.port":       "-1",

		// These only save waiting.
		"hbase.master.wait.on.regionservers.timeout":   "500",
		"hbase.master.wait.on.regionservers.interval":  "500",
		"hbase.regionserver.msginterval":               "500",
		"hbase.procedure.remote.dispatcher.delay.msec": "10",
	}
}

func portOf(addr string) string { return addr[strings.LastIndexByte(addr, ':')+1:] }

func (h *HBase) nodes() []*Node { return append([]*Node{h.ZooKeeper, h.Master}, h.RegionServers...) }

// Quorum returns ZooKeeper's host and port.
func (h *HBase) Quorum() string { return h.ZooKeeper.addr }

// ConfDir returns a folder with the hbase-site.xml of a client.
func (h *HBase) ConfDir() string { return filepath.Join(h.dir, "conf") }

// Close kills the client and every node. It leaves the data and logs in place.
func (h *HBase) Close() error { return errors.Join(h.Client.Close(), killNodes(h.nodes()...)) }

package services

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	nameNodeClass = "org.apache.hadoop.hdfs.server.namenode.NameNode"
	dataNodeClass = "org.apache.hadoop.hdfs.server.datanode.DataNode"
)

var hadoopJars = jarSet{"hadoop", []string{
	"org.apache.hadoop:hadoop-common:" + HadoopVersion,
	"org.apache.hadoop:hadoop-hdfs:" + HadoopVersion,
	"org.apache.hadoop:hadoop-hdfs-client:" + HadoopVersion,
}}

// HDFSOptions describes a cluster. Only Dir is required.
type HDFSOptions struct {
	Dir       string            // an empty or missing folder for data and logs
	DataNodes int               // 1 if zero; replication is this, up to 3
	Port      int               // the NameNode's port; a free one if zero
	Config    map[string]string // extra hdfs-site.xml keys, for servers and clients
	JVM       []string          // replaces the small heap and quick-start options
}

// HDFS is a running cluster. Its timeouts, heartbeats and safe mode are
// Hadoop's defaults, and the user who started it is the superuser.
type HDFS struct {
	NameNode  *Node
	DataNodes []*Node

	options HDFSOptions
	jars    string
	webAddr string // the NameNode's
}

// StartHDFS formats and starts a cluster, and waits until it can be written to.
func StartHDFS(ctx context.Context, options HDFSOptions) (*HDFS, error) {
	dir, err := makeDir(options.Dir)
	if err != nil {
		return nil, err
	}
	options.Dir, options.DataNodes = dir, max(options.DataNodes, 1)
	h := &HDFS{options: options}
	if h.jars, err = hadoopJars.classPath(ctx); err != nil {
		return nil, err
	}
	// The servers insist on folders of web pages, which the jars leave out.
	for _, app := range []string{"hdfs", "datanode", "static"} {
		if err := os.MkdirAll(filepath.Join(h.ConfDir(), "webapps", app), 0o755); err != nil {
			return nil, err
		}
	}
	if err := h.addNameNode(ctx); err != nil {
		return nil, err
	}
	for range options.DataNodes {
		if err := h.addDataNode(); err != nil {
			return nil, err
		}
	}
	if err := startNodes(ctx, h.nodes()...); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	if err := h.AwaitSafeModeEnd(ctx); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// URL returns hdfs://host:port, without a final slash.
func (h *HDFS) URL() string { return "hdfs://" + h.NameNode.addr }

// ConfDir returns a folder with a client's core-site.xml and hdfs-site.xml.
func (h *HDFS) ConfDir() string { return filepath.Join(h.options.Dir, "conf") }

// Close kills every node. It leaves the data and logs in place.
func (h *HDFS) Close() error { return killNodes(h.nodes()...) }

func (h *HDFS) nodes() []*Node { return append([]*Node{h.NameNode}, h.DataNodes...) }

func (h *HDFS) classPath() string { return h.ConfDir() + string(os.PathListSeparator) + h.jars }

// addNameNode also writes the configuration that all nodes share, and formats the file system.
func (h *HDFS) addNameNode(ctx context.Context) error {
	addrs, err := freeAddrs(2, h.options.Port)
	if err != nil {
		return err
	}
	h.webAddr = addrs[1]
	args := []string{
		"-Ddfs.namenode.http-address=" + h.webAddr,
		"-Ddfs.namenode.name.dir=" + fileURL(filepath.Join(h.options.Dir, "namenode")),
	}
	h.NameNode = h.newNode("namenode", addrs[0], nameNodeClass, args)
	h.NameNode.ready = h.nameNodeReady

	site := map[string]string{"dfs.replication": strconv.Itoa(min(h.options.DataNodes, 3))}
	maps.Copy(site, h.options.Config)
	if err := errors.Join(
		writeSiteFile(filepath.Join(h.ConfDir(), "core-site.xml"), map[string]string{"fs.defaultFS": h.URL()}),
		writeSiteFile(filepath.Join(h.ConfDir(), "hdfs-site.xml"), site),
	); err != nil {
		return err
	}
	return runJavaTool(ctx, io.Discard, h.classPath(), nameNodeClass, append(args, "-format", "-nonInteractive")...)
}

func (h *HDFS) addDataNode() error {
	addrs, err := freeAddrs(3, 0)
	if err != nil {
		return err
	}
	dataAddr, ipcAddr, webAddr := addrs[0], addrs[1], addrs[2]
	name := fmt.Sprintf("datanode%d", len(h.DataNodes))
	node := h.newNode(name, dataAddr, dataNodeClass, []string{
		"-Ddfs.datanode.hostname=" + loopback,
		"-Ddfs.datanode.address=" + dataAddr,
		"-Ddfs.datanode.ipc.address=" + ipcAddr,
		"-Ddfs.datanode.http.address=" + webAddr,
		"-Ddfs.datanode.data.dir=" + fileURL(filepath.Join(h.options.Dir, name)),
	})
	node.ready = func(ctx context.Context) error { return h.dataNodeReady(ctx, dataAddr, webAddr) }
	h.DataNodes = append(h.DataNodes, node)
	return nil
}

func (h *HDFS) newNode(name, addr, class string, args []string) *Node {
	return &Node{
		name:    name,
		addr:    addr,
		logPath: filepath.Join(h.options.Dir, name+".log"),
		command: func() *exec.Cmd {
			// A kill would leave the web server's scratch folders in /tmp.
			tmp := "-Djava.io.tmpdir=" + h.options.Dir
			return javaServer(h.classPath(), h.options.JVM, append([]string{tmp, class}, args...)...)
		},
	}
}

func writeSiteFile(path string, keys map[string]string) error {
	var b strings.Builder
	b.WriteString("<?xml version=\"1.0\"?>\n<configuration>\n")
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		fmt.Fprintf(&b, "  <property><name>%s</name><value>%s</value></property>\n",
			html.EscapeString(key), html.EscapeString(keys[key]))
	}
	b.WriteString("</configuration>\n")
	return writeFile(path, b.String())
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

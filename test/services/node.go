package services

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Node is one server of a cluster. It keeps its ports and data across restarts.
type Node struct {
	name    string
	addr    string
	logPath string
	command func() *exec.Cmd
	ready   func(context.Context) error
	process *Process
}

// Addr returns the host and port that clients connect to.
func (n *Node) Addr() string { return n.addr }

// LogPath returns the file that holds the log of all the node's runs.
func (n *Node) LogPath() string { return n.logPath }

// Kill ends the node with SIGKILL, if it is running.
func (n *Node) Kill() error { return n.process.Kill() }

// Stop ends the node with SIGTERM. A broker first hands over the partitions
// that it leads, for which most of the cluster must be running.
func (n *Node) Stop() error {
	_, err := n.process.Stop() // a JVM's exit code only repeats the signal
	return err
}

// Freeze suspends the node: it accepts connections and never answers.
func (n *Node) Freeze() error { return n.process.Freeze() }

// Thaw resumes a frozen node.
func (n *Node) Thaw() error { return n.process.Thaw() }

// Start starts a node that was killed or stopped, and waits until it serves.
// A NameNode may still be in safe mode then.
func (n *Node) Start(ctx context.Context) error {
	if n.process.Running() {
		return fmt.Errorf("%s is already running", n.name)
	}
	return startNodes(ctx, n)
}

// Restart kills the node and starts it again.
func (n *Node) Restart(ctx context.Context) error {
	if err := n.Kill(); err != nil {
		return err
	}
	return n.Start(ctx)
}

// startNodes launches all that are down before it waits for any, as they may need each other.
func startNodes(ctx context.Context, nodes ...*Node) error {
	for _, n := range nodes {
		if n.process.Running() {
			continue
		}
		p, err := StartProcess(n.name, n.command(), n.logPath)
		if err != nil {
			return err
		}
		n.process = p
	}
	for _, n := range nodes {
		if err := n.process.await(ctx, n.ready); err != nil {
			return err
		}
	}
	return nil
}

func killNodes(nodes ...*Node) error {
	var err error
	for _, n := range nodes {
		err = errors.Join(err, n.Kill())
	}
	return err
}

// makeDir creates a folder for data and logs, and returns its absolute path.
func makeDir(dir string) (string, error) {
	if dir == "" {
		return "", errors.New("no folder given for the data and logs: set Dir")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

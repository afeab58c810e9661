package services

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed HBaseClient.java
var hbaseClientSource string

// HBaseClient drives one long-lived process of HBase's Java client. It is safe
// for concurrent use.
type HBaseClient struct {
	mu       sync.Mutex
	process  *Process
	commands io.Writer
	answers  *bufio.Reader
}

// A Cell is the newest value of one column of a row.
type Cell struct {
	Row, Column, Value string // the column is family:qualifier
}

// HBaseClientCommand returns a command that runs HBaseClient.java, which
// describes the arguments, against the cluster whose hbase-site.xml is in confDir.
// The source is written there. Nil options mean a small heap and a quick start.
func HBaseClientCommand(ctx context.Context, confDir string, jvm []string, args ...string) (*exec.Cmd, error) {
	jars, err := hbaseJars.classPath(ctx)
	if err != nil {
		return nil, err
	}
	source := filepath.Join(confDir, "HBaseClient.java")
	if err := writeFile(source, hbaseClientSource); err != nil {
		return nil, err
	}
	return javaServer(confDir+string(os.PathListSeparator)+jars, jvm,
		slices.Concat(HBaseOpens, []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", source}, args)...), nil
}

// StartHBaseClient starts a client of the cluster whose ZooKeeper has a loopback
// address. It writes an hbase-site.xml and its log to dir.
func StartHBaseClient(ctx context.Context, dir, quorum string) (c *HBaseClient, err error) {
	if err := writeSiteFile(filepath.Join(dir, hbaseSite), hbaseClientConfig(quorum)); err != nil {
		return nil, err
	}
	cmd, err := HBaseClientCommand(ctx, dir, nil)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "client.log"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	cmd.Stderr = log
	commands, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	process, err := start("HBase client", cmd)
	if err != nil {
		return nil, err
	}
	process.logPath = log.Name()
	return &HBaseClient{process: process, commands: commands, answers: bufio.NewReaderSize(answers, 1<<16)}, nil
}

// Close kills the process. A nil client has none.
func (c *HBaseClient) Close() error {
	if c == nil {
		return nil
	}
	return c.process.Kill()
}

// ask runs a command and passes on the lines of its answer. If ctx ends first,
// the client is killed.
func (c *HBaseClient) ask(ctx context.Context, command []string, visit func(line string) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer context.AfterFunc(ctx, func() { _ = c.process.Kill() })() // the read below reports it
	if _, err := fmt.Fprintln(c.commands, strings.Join(command, " ")); err != nil {
		return c.process.Explain(err)
	}
	var visitErr error
	for {
		line, err := c.answers.ReadString('\n')
		if err != nil {
			return c.process.Explain(errors.Join(err, ctx.Err()))
		}
		switch line = strings.TrimSuffix(line, "\n"); {
		case line == ".":
			return visitErr
		case strings.HasPrefix(line, "!"):
			return fmt.Errorf("HBase, asked to %s: %s", strings.Join(command, " "), line[1:])
		case visitErr == nil:
			visitErr = visit(line)
		}
	}
}

// Do runs one of the commands of HBaseClient.java, such as "create", "t", "cf".
func (c *HBaseClient) Do(ctx context.Context, command ...string) error {
	_, err := c.Lines(ctx, command...)
	return err
}

// Lines is Do, and returns the answer.
func (c *HBaseClient) Lines(ctx context.Context, command ...string) (lines []string, err error) {
	err = c.ask(ctx, command, func(line string) error {
		lines = append(lines, line)
		return nil
	})
	return lines, err
}

// Number is Do for a command whose answer is a number.
func (c *HBaseClient) Number(ctx context.Context, command ...string) (n int64, err error) {
	err = c.ask(ctx, command, func(line string) (err error) {
		n, err = strconv.ParseInt(line, 10, 64)
		return err
	})
	return n, err
}

// Scan reads a whole table, in the order of its rows and columns.
func (c *HBaseClient) Scan(ctx context.Context, table string, visit func(Cell) error) error {
	return c.ask(ctx, []string{"scan", table}, func(line string) error {
		parts := strings.Split(line, " ")
		for i, part := range parts {
			text, err := hex.DecodeString(part)
			if err != nil || len(parts) != 3 {
				return fmt.Errorf("the HBase client wrote %.200q, which is no cell", line)
			}
			parts[i] = string(text)
		}
		return visit(Cell{parts[0], parts[1], parts[2]})
	})
}

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sluice-agent/sluice/test/services"
)

// bareClientCommand makes this program the bare client, so that it is measured as a process like the rest.
const bareClientCommand = "bare-client"

func startBareClient(_ context.Context, t *trial) (*services.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return t.startProcess(exec.Command(self, bareClientCommand, t.inputPath, t.bench.hdfs.NameNode.Addr(), t.hdfsDir()))
}

// runBareClient copies a file into HDFS, in pieces of the sinks' roll size, with
// no channel and no sync. Then it waits for SIGTERM.
func runBareClient(ctx context.Context, inputPath, nameNode, dir string) (err error) {
	file, err := os.Open(inputPath)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	client, err := services.DialHDFS(nameNode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()

	r := bufio.NewReaderSize(file, 1<<20)
	for piece := 0; ; piece++ {
		if _, err := r.Peek(1); errors.Is(err, io.EOF) {
			<-ctx.Done()
			return nil
		}
		w, err := client.Create(fmt.Sprintf("%s/part.%d", dir, piece))
		if err != nil {
			return err
		}
		if err := errors.Join(copyPiece(w, r), closeReplicated(context.WithoutCancel(ctx), w)); err != nil {
			return err
		}
	}
}

// copyPiece copies rollSize bytes and the rest of the last line, or all that is left.
func copyPiece(w io.Writer, r *bufio.Reader) error {
	if _, err := io.CopyBuffer(w, io.LimitReader(r, rollSize), make([]byte, r.Size())); err != nil {
		return err
	}
	rest, err := r.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	_, err = w.Write(rest)
	return err
}

func closeReplicated(ctx context.Context, w *hdfs.FileWriter) error {
	for {
		if err := w.Close(); !errors.Is(err, hdfs.ErrReplicating) {
			return err
		}
		if err := sleep(ctx, 2*time.Millisecond); err != nil {
			return err
		}
	}
}

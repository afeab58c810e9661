package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sluice-agent/sluice/test/services"
)

// syncedCopyCommand makes this program the synced copy, which shows what the
// disk allows: it writes each byte once, where a durable channel must write it twice.
const syncedCopyCommand = "synced-copy"

func startSyncedCopy(_ context.Context, t *trial) (*services.Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return t.startProcess(exec.Command(self, syncedCopyCommand, t.inputPath, t.outputDir()))
}

// runSyncedCopy copies a file with a sync after each block. Then it waits for SIGTERM.
func runSyncedCopy(ctx context.Context, inputPath, dir string) (err error) {
	in, err := os.Open(inputPath)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	out, err := os.Create(filepath.Join(dir, "copy"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	for block := make([]byte, 4<<20); ; {
		n, err := in.Read(block)
		if errors.Is(err, io.EOF) {
			<-ctx.Done()
			return nil
		} else if err != nil {
			return err
		}
		if _, err := out.Write(block[:n]); err != nil {
			return err
		}
		if err := out.Sync(); err != nil {
			return err
		}
	}
}

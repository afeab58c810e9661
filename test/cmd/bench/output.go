package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// output is one destination of a trial, seen from outside the contender.
type output interface {
	// progress is cheap, and counts in the destination's own unit: bytes, files or records.
	progress() (have, want int64, err error)
	// hidesTail reports that progress ends a few events before the output does.
	hidesTail() bool
	// read passes everything to check, after the contender has stopped.
	read(ctx context.Context, check *checker) error
	remove() error
}

// inUseSuffix marks a file that an HDFS sink has open.
const inUseSuffix = ".tmp"

// localFiles is the trial's output folder.
type localFiles struct{ *trial }

func (l localFiles) files() ([]string, error) {
	// Leave out Hadoop's hidden .crc files.
	entries, err := os.ReadDir(l.outputDir())
	var paths []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, filepath.Join(l.outputDir(), entry.Name()))
		}
	}
	return paths, err
}

func (l localFiles) progress() (have, want int64, err error) {
	paths, err := l.files()
	if err != nil {
		return 0, 0, err
	}
	// A listing that overlaps a rename may have a file under both names.
	sizes := map[string]int64{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return 0, 0, err
		}
		sizes[strings.TrimSuffix(path, inUseSuffix)] = info.Size()
	}
	for _, size := range sizes {
		have += size
	}
	return have, max(1, l.inputBytes()-l.who.localBuffer), nil
}

func (l localFiles) hidesTail() bool { return l.who.localBuffer > 0 }

func (l localFiles) read(_ context.Context, check *checker) error {
	paths, err := l.files()
	if err != nil {
		return err
	}
	return readFiles(paths, os.Open, check)
}

// remove leaves the work to the trial, whose data folder has the files.
func (l localFiles) remove() error { return nil }

func (t *trial) inputBytes() int64 { return int64(len(t.bench.input.span(0, t.lines))) }

func readFiles[F io.ReadCloser](paths []string, open func(string) (F, error), check *checker) error {
	if err := checkClosed(paths); err != nil {
		return err
	}
	for _, path := range paths {
		file, err := open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(check.addFile(file), file.Close()); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func checkClosed(paths []string) error {
	for _, path := range paths {
		if strings.HasSuffix(path, inUseSuffix) {
			return fmt.Errorf("%s was left under its in-use name", path)
		}
	}
	return nil
}

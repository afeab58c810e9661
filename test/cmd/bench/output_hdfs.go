package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"sort"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

func newHDFSOutput(t *trial) (output, error) {
	client, err := t.bench.hdfs.Client()
	if err != nil {
		return nil, err
	}
	if err := client.Mkdir(t.hdfsDir(), 0o755); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	files := hdfsFiles{t, client}
	if t.flow == toSmallFilesAndKafka {
		return smallFiles{files, countDefaultRolls(t.bench.input, t.lines)}, nil
	}
	return files, nil
}

// hdfsFiles is the trial's HDFS folder, with files of lines.
type hdfsFiles struct {
	*trial
	client *hdfs.Client
}

// files returns the paths below dir, and the sizes that the NameNode knows.
func (h hdfsFiles) files(dir string) (paths []string, sizes []int64, err error) {
	var entries []os.FileInfo
	if entries, err = h.client.ReadDir(dir); err != nil {
		return nil, nil, err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if !entry.IsDir() {
			paths, sizes = append(paths, name), append(sizes, entry.Size())
			continue
		}
		morePaths, moreSizes, err := h.files(name)
		if err != nil {
			return nil, nil, err
		}
		paths, sizes = append(paths, morePaths...), append(sizes, moreSizes...)
	}
	return paths, sizes, nil
}

func (h hdfsFiles) progress() (have, want int64, err error) {
	paths, sizes, err := h.files(h.hdfsDir())
	if err != nil {
		return 0, 0, err
	}
	want = h.inputBytes()
	var open []string
	for i, name := range paths {
		if strings.HasSuffix(name, inUseSuffix) {
			open = append(open, name)
		} else {
			have += sizes[i]
		}
	}
	// Spare the DataNode while the end is not near, unless a slow run would then look stalled.
	if have+int64(len(open))*blockSize < want && time.Since(h.process.Started()) < stallTimeout/2 {
		return have, want, nil
	}
	for _, name := range open {
		length, err := h.visibleLength(name)
		if err != nil {
			return 0, 0, err
		}
		have += length
	}
	return have, want, nil
}

// visibleLength returns how much of an open file can be read, which only its DataNode knows.
func (h hdfsFiles) visibleLength(name string) (int64, error) {
	file, err := h.client.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil // renamed since the listing
	} else if err != nil {
		return 0, err
	}
	// An empty read asks the DataNode, and fails while the block is being set
	// up. After that, Seek refuses what is past the end, without any I/O.
	if _, err := file.Read(nil); err != nil {
		return 0, file.Close()
	}
	length := sort.Search(blockSize, func(offset int) bool {
		_, err := file.Seek(int64(offset)+1, io.SeekStart)
		return err != nil
	})
	return int64(length), file.Close()
}

func (h hdfsFiles) hidesTail() bool { return false }

func (h hdfsFiles) read(_ context.Context, check *checker) error {
	paths, _, err := h.files(h.hdfsDir())
	if err != nil {
		return err
	}
	return readFiles(paths, h.client.Open, check)
}

func (h hdfsFiles) remove() error {
	return errors.Join(h.client.RemoveAll(h.hdfsDir()), h.client.Close())
}

// smallFiles is the trial's HDFS folder, with SequenceFiles in dated folders.
// It counts as complete when only the last file is still to be closed.
type smallFiles struct {
	hdfsFiles
	total int64
}

// countDefaultRolls returns how many files the sink's default limits make of the lines.
func countDefaultRolls(in *input, lines int) int64 {
	const rollSize, rollCount = 1024, 10
	files, size, count := int64(1), 0, 0
	for number := range lines {
		if size >= rollSize || count >= rollCount {
			files, size, count = files+1, 0, 0
		}
		size, count = size+len(in.line(number)), count+1
	}
	return files
}

func (s smallFiles) progress() (have, want int64, err error) {
	summary, err := s.client.GetContentSummary(s.hdfsDir())
	if err != nil {
		return 0, 0, err
	}
	if created := int64(summary.FileCount()); created < s.total {
		return created, s.total, nil
	}
	paths, _, err := s.files(s.hdfsDir())
	have = 1
	for _, name := range paths {
		if !strings.HasSuffix(name, inUseSuffix) {
			have++
		}
	}
	return have, s.total, err
}

func (s smallFiles) hidesTail() bool { return true }

func (s smallFiles) read(ctx context.Context, check *checker) error {
	paths, _, err := s.files(s.hdfsDir())
	if err := errors.Join(err, checkClosed(paths)); err != nil {
		return err
	}
	text, err := s.bench.hdfs.FS(ctx, "-text", s.hdfsDir()+"/*/*")
	if err != nil {
		return err
	}
	for record := range strings.Lines(text) {
		_, value, _ := strings.Cut(strings.TrimSuffix(record, "\n"), "\t") // the key is a timestamp
		if _, err := check.add([]byte(value)); err != nil {
			return err
		}
	}
	return nil
}

package disk

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestFailedWriteLeavesTheOldFileAlone(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := errors.Join(os.WriteFile(path+TempSuffix, []byte("left by a crash"), 0o600), WriteFile(path, strings.NewReader("old"))); err != nil {
		t.Fatal(err)
	}
	err := WriteFile(path, io.MultiReader(strings.NewReader("new"), iotest.ErrReader(io.ErrClosedPipe)))
	data, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(dir); !errors.Is(err, io.ErrClosedPipe) || string(data) != "old" || len(entries) != 1 {
		t.Fatalf("error %v, content %q, files %v", err, data, entries)
	}
}

func TestLockHasOneHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "folder", "lock")
	for range 2 {
		lock, err := Lock(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := Lock(path); !errors.Is(err, ErrLocked) {
			t.Errorf("a second lock gave %v", err)
		}
		if err := lock.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

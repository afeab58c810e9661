package filesystem

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
)

// A subject is a file system under test, with a way to read it independently.
type subject struct {
	FS
	root, dir string
	read      func(path string) ([]byte, error)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return data
}

// begin creates a file, and writes and syncs data.
func (s subject) begin(t *testing.T, path string, data []byte) File {
	t.Helper()
	f, err := s.Create(path)
	must(t, err)
	t.Cleanup(f.Abort)
	_, err = f.Write(data)
	must(t, err)
	must(t, f.Sync())
	return f
}

// publish takes a file through its whole life, as a sink does.
func (s subject) publish(path string, data []byte) error {
	f, err := s.Create(path + ".tmp")
	if err != nil {
		return err
	}
	defer f.Abort()
	if _, err := f.Write(data); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if info, err := s.Stat(path + ".tmp"); err != nil || info != (Info{f.ID(), int64(len(data))}) {
		return fmt.Errorf("%s was created with id %d, and is now %+v: %w", path, f.ID(), info, err)
	}
	return s.Rename(path+".tmp", path)
}

// publishMany publishes n files at once, each holding its own path.
func (s subject) publishMany(t testing.TB, dir string, n int) {
	t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			path := fmt.Sprintf("%s/%d", dir, i)
			errs[i] = s.publish(path, []byte(path))
		})
	}
	wg.Wait()
	must(t, errors.Join(errs...))
}

func (s subject) wantMany(t *testing.T, dir string, n int) {
	t.Helper()
	for i := range n {
		path := fmt.Sprintf("%s/%d", dir, i)
		s.wantContent(t, path, []byte(path))
	}
}

func (s subject) wantContent(t *testing.T, path string, want []byte) {
	t.Helper()
	got, err := s.read(path)
	must(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes that are not the %d written", path, len(got), len(want))
	}
}

var contract = map[string]func(*testing.T, subject){
	"synced bytes are readable before the close": func(t *testing.T, s subject) {
		data, path := randomBytes(3<<20+17), s.dir+"/new/parents/日志 %.tmp"
		f, done := s.begin(t, path, nil), 0
		// The ends fall before, on and after the boundaries of chunks, packets and blocks.
		for _, end := range []int{1, 511, 513, 64 << 10, 1 << 20, 1<<20 + 5, len(data)} {
			n, err := f.Write(data[done:end])
			must(t, err)
			done += n
			must(t, f.Sync())
			s.wantContent(t, path, data[:end])
		}
		must(t, f.Close())
		must(t, s.Rename(path, s.dir+"/elsewhere/done"))
		info, err := s.Stat(s.dir + "/elsewhere/done")
		must(t, err)
		if want := (Info{f.ID(), int64(len(data))}); info != want {
			t.Errorf("got %+v, want %+v", info, want)
		}
		s.wantContent(t, s.dir+"/elsewhere/done", data)
	},
	"create is exclusive": func(t *testing.T, s subject) {
		f := s.begin(t, s.dir+"/a", []byte("first"))
		_, err := s.Create(s.dir + "/a")
		wantError(t, err, fs.ErrExist)
		must(t, f.Close())
		_, err = s.Create(s.dir + "/a")
		wantError(t, err, fs.ErrExist)
		s.wantContent(t, s.dir+"/a", []byte("first"))
	},
	"a file in place of a folder is not a taken name": func(t *testing.T, s subject) {
		must(t, s.publish(s.dir+"/a", nil))
		for _, path := range []string{s.dir + "/a/b", s.dir + "/a/b/c"} {
			if _, err := s.Create(path); err == nil || errors.Is(err, fs.ErrExist) || strings.Contains(err.Error(), "\n") {
				t.Errorf("creating %s gave %v", path, err)
			}
		}
	},
	"rename never overwrites": func(t *testing.T, s subject) {
		must(t, s.publish(s.dir+"/a", []byte("a")))
		must(t, s.publish(s.dir+"/b", []byte("b")))
		wantError(t, s.Rename(s.dir+"/a", s.dir+"/b"), fs.ErrExist)
		wantError(t, s.Rename(s.dir+"/gone", s.dir+"/b"), fs.ErrNotExist)
		s.wantContent(t, s.dir+"/a", []byte("a"))
		s.wantContent(t, s.dir+"/b", []byte("b"))
	},
	"errors about a missing file name its URL": func(t *testing.T, s subject) {
		path := s.dir + "/gone"
		must(t, s.publish(path, nil))
		must(t, s.Remove(path))
		_, statErr := s.Stat(path)
		_, sealErr := s.Seal(t.Context(), path)
		for _, err := range []error{statErr, sealErr, s.Truncate(t.Context(), path, 0), s.Rename(path, path+"2"), s.Remove(path)} {
			wantError(t, err, fs.ErrNotExist)
			if text := err.Error(); !strings.Contains(text, s.root+path) || strings.Contains(text, "\n") {
				t.Errorf("the message is %q", text)
			}
		}
	},
	"sync notices that the name has been lost": func(t *testing.T, s subject) {
		for name, lose := range map[string]func(string) error{
			"removed": s.Remove,
			"moved":   func(path string) error { return s.Rename(path, path+"2") },
			"replaced": func(path string) error {
				return errors.Join(s.Rename(path, path+"2"), s.publish(path, nil))
			},
		} {
			f := s.begin(t, s.dir+"/"+name, []byte("a"))
			must(t, lose(s.dir+"/"+name))
			wantError(t, f.Sync(), fs.ErrNotExist)
			wantError(t, f.Close(), fs.ErrNotExist)
		}
	},
	"an aborted file is sealed and cut back": func(t *testing.T, s subject) {
		data, path := randomBytes(1<<20+300_000), s.dir+"/a"
		const synced = 1<<20 + 1000
		f := s.begin(t, path, data[:synced])
		_, err := f.Write(data[synced:])
		must(t, err)
		f.Abort()
		if _, err := f.Write([]byte("late")); err == nil {
			t.Error("a write after Abort succeeded")
		}
		size, err := s.Seal(t.Context(), path)
		must(t, err)
		if size < synced {
			t.Fatalf("sealed at %d bytes, of %d synced", size, synced)
		}
		s.wantContent(t, path, data[:size])
		if err := s.Truncate(t.Context(), path, size+1); err == nil {
			t.Error("Truncate made a file longer")
		}
		for _, size := range []int64{synced - 1, synced - 1, 1 << 20, 0} {
			must(t, s.Truncate(t.Context(), path, size))
			s.wantContent(t, path, data[:size])
		}
	},
	"an unwritten file is sealed empty": func(t *testing.T, s subject) {
		s.begin(t, s.dir+"/a", nil).Abort()
		if size, err := s.Seal(t.Context(), s.dir+"/a"); size != 0 || err != nil {
			t.Errorf("got %d, %v", size, err)
		}
	},
	"a folder that was removed is made again": func(t *testing.T, s subject) {
		for range 2 {
			must(t, s.publish(s.dir+"/x/y/a", nil))
			must(t, errors.Join(s.Remove(s.dir+"/x/y/a"), s.Remove(s.dir+"/x/y"), s.Remove(s.dir+"/x")))
		}
	},
	"files are written side by side": func(t *testing.T, s subject) {
		s.publishMany(t, s.dir+"/new/folder", 32)
		s.wantMany(t, s.dir+"/new/folder", 32)
	},
}

func TestLocalContract(t *testing.T) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			local, err := Open(localRoot, Options{})
			must(t, err)
			test(t, subject{local, localRoot, t.TempDir(), os.ReadFile})
			must(t, local.Close())
		})
	}
}

func TestRenameIfFree(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.WriteFile("a", []byte("a"), 0o600), os.WriteFile("b", nil, 0o600)))
	wantError(t, renameIfFree("a", "b"), fs.ErrExist)
	wantError(t, renameIfFree("gone", "b"), fs.ErrNotExist)
	must(t, renameIfFree("a", "c"))
	subject{read: os.ReadFile}.wantContent(t, "c", []byte("a"))
}

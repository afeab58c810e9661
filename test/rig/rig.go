// Package rig runs the built sluice binary for tests, each in a folder of its own.
package rig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	// Without this, go test would reuse results after the product has changed.
	_ "github.com/sluice-agent/sluice/cmd/cli"
)

// Patience is how long a test waits for something that should take a moment.
const Patience = 60 * time.Second

var binary string

// Main is a package's TestMain: it builds the binary, unless SLUICE_BINARY names
// one, and runs the tests.
func Main(m *testing.M) {
	if binary = os.Getenv("SLUICE_BINARY"); binary != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "sluice-binary-")
	if err == nil {
		binary = filepath.Join(dir, "sluice")
		build := exec.Command("go", "build", "-o", binary, "github.com/sluice-agent/sluice/cmd/sluice")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = build.Run()
	}
	status := 1
	if err == nil {
		status = m.Run()
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// Binary returns the path of the binary.
func Binary() string { return binary }

// A Rig is a scratch folder that is the agent's working directory and home.
type Rig struct {
	T   *testing.T
	Dir string
	// Env is added to the agent's environment, which has no Hadoop variables.
	Env []string
	// Wrapper is a command, such as prlimit with its options, that runs the binary.
	Wrapper []string
}

// New returns a rig in a new folder.
func New(t *testing.T) *Rig {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	return &Rig{T: t, Dir: dir}
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Path returns the absolute form of a path in the rig.
func (r *Rig) Path(name string) string { return filepath.Join(r.Dir, name) }

// Write replaces a file's content, making its folder if needed.
func (r *Rig) Write(name, content string) {
	r.T.Helper()
	r.write(name, content, os.O_TRUNC)
}

// Append adds to a file, making it if needed.
func (r *Rig) Append(name, content string) {
	r.T.Helper()
	r.write(name, content, os.O_APPEND)
}

func (r *Rig) write(name, content string, mode int) {
	r.T.Helper()
	Must(r.T, os.MkdirAll(filepath.Dir(r.Path(name)), 0o755))
	f, err := os.OpenFile(r.Path(name), os.O_WRONLY|os.O_CREATE|mode, 0o644)
	Must(r.T, err)
	_, err = f.WriteString(content)
	Must(r.T, errors.Join(err, f.Close()))
}

// Config writes the config that Start and Once use. In it, @DIR@ is the rig's folder.
func (r *Rig) Config(parts ...string) {
	r.T.Helper()
	r.Write("agent.conf", strings.ReplaceAll(strings.Join(parts, "\n"), "@DIR@", r.Dir)+"\n")
}

// Files returns the regular files under a folder, relative to it and sorted.
func (r *Rig) Files(dir string) []string {
	r.T.Helper()
	var names []string
	err := fs.WalkDir(os.DirFS(r.Path(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, name)
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	Must(r.T, err)
	return names
}

// Text joins the files under a folder, in the order of their names. One that is
// renamed meanwhile is left out.
func (r *Rig) Text(dir string) string {
	r.T.Helper()
	var text bytes.Buffer
	for _, name := range r.Files(dir) {
		data, err := os.ReadFile(filepath.Join(r.Path(dir), name))
		if !errors.Is(err, fs.ErrNotExist) {
			Must(r.T, err)
		}
		text.Write(data)
	}
	return text.String()
}

// Await ends the test unless done holds within Patience.
func (r *Rig) Await(what string, done func() bool) {
	r.T.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.T.Fatalf("still waiting for %s", what)
		}
	}
}

// AwaitText waits until Text(dir) is want.
func (r *Rig) AwaitText(dir, want string) {
	r.T.Helper()
	defer func() { // also when Await ends the test
		if r.T.Failed() {
			r.T.Log(Difference(r.Text(dir), want))
		}
	}()
	r.Await("the text in "+dir, func() bool { return r.Text(dir) == want })
}

// WantText fails the test unless Text(dir) is want.
func (r *Rig) WantText(dir, want string) {
	r.T.Helper()
	if got := r.Text(dir); got != want {
		r.T.Fatalf("%s: %s", dir, Difference(got, want))
	}
}

// Difference describes the first line in which two texts differ.
func Difference(got, want string) string {
	gotLines, wantLines := append(strings.SplitAfter(got, "\n"), "(the end)"), append(strings.SplitAfter(want, "\n"), "(the end)")
	i := 0
	for i < min(len(gotLines), len(wantLines))-1 && gotLines[i] == wantLines[i] {
		i++
	}
	return fmt.Sprintf("got %d lines, want %d; line %d is %.200q, want %.200q",
		strings.Count(got, "\n"), strings.Count(want, "\n"), i+1, gotLines[i], wantLines[i])
}

// Lines returns the lines numbered from from to to-1.
func Lines(from, to int) string {
	var text strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&text, "line %09d\n", n)
	}
	return text.String()
}

// A buffer collects a process's output while a test reads it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

package crash

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// An output is a place that must end up with every line.
type output interface {
	// size is a cheap measure that grows as events arrive.
	size() int64
	// read counts all that is there.
	read(*tally)
}

func count(o output, written map[string]int) faults {
	t := newTally(written)
	o.read(t)
	return t.faults
}

const inUseSuffix = ".tmp"

// A localFolder is the files under a folder of the rig, of any type.
type localFolder struct {
	rig *rig.Rig
	dir string
}

func (f localFolder) size() (bytes int64) {
	for _, name := range f.rig.Files(f.dir) {
		info, err := os.Stat(filepath.Join(f.rig.Path(f.dir), name))
		if !errors.Is(err, fs.ErrNotExist) { // renamed meanwhile
			rig.Must(f.rig.T, err)
			bytes += info.Size()
		}
	}
	return bytes
}

var (
	// counterOnward is the part of a name that tells the files of a lane apart.
	counterOnward = regexp.MustCompile(`\d[^/]*$`)
	digits        = regexp.MustCompile(`\d+`)
)

func (f localFolder) read(t *tally) {
	names := f.rig.Files(f.dir)
	slices.SortFunc(names, func(a, b string) int {
		return slices.CompareFunc(digits.FindAllString(a, -1), digits.FindAllString(b, -1), func(a, b string) int {
			return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
		})
	})
	for _, name := range names {
		if strings.HasSuffix(name, inUseSuffix) {
			t.inUse++
			continue
		}
		data, err := os.ReadFile(filepath.Join(f.rig.Path(f.dir), name))
		rig.Must(f.rig.T, err)
		switch {
		case bytes.HasPrefix(data, []byte("SEQ")):
			data, err = sequenceFileText(data)
		case strings.HasSuffix(name, ".gz"):
			data, err = gunzip(data)
		}
		if err != nil || len(data) == 0 {
			t.torn++
		}
		t.addText(counterOnward.ReplaceAllString(name, ""), string(data))
	}
}

func gunzip(data []byte) ([]byte, error) {
	z, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(z)
}

func gzipped(t *testing.T, text string) string {
	var packed strings.Builder
	z := gzip.NewWriter(&packed)
	_, err := io.WriteString(z, text)
	rig.Must(t, errors.Join(err, z.Close()))
	return packed.String()
}

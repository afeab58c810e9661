//go:build integration

package format

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/test/services"
)

// printed is what `hadoop fs -text` shows for a batch in the named variant.
func printed(name string, b *event.Batch) string {
	var out strings.Builder
	for i := range b.Len() {
		stamp, _ := b.Header(i, "timestamp")
		key, err := strconv.ParseInt(stamp, 10, 64)
		if err != nil {
			key = b.Received
		}
		switch kind, _, _ := strings.Cut(name, "-"); kind {
		case "bodies":
			out.Write(b.Body(i))
		case "lines":
			fmt.Fprintf(&out, "%s\n", b.Body(i))
		case "text":
			fmt.Fprintf(&out, "%d\t%s\n", key, b.Body(i))
		case "writable":
			fmt.Fprintf(&out, "%d\t% x\n", key, b.Body(i))
		}
	}
	return out.String()
}

// Hadoop reads every variant, cut back to the end of any Encode call.
func TestHadoopReadsEveryFormat(t *testing.T) {
	dir := t.TempDir()
	var urls, wants []string
	for name, f := range variants() {
		var file bytes.Buffer
		e, want := f.NewEncoder(), ""
		for i, batches := range sampleCalls() {
			must(t, e.Encode(&file, batches))
			for _, b := range batches {
				want += printed(name, b)
			}
			path := filepath.Join(dir, fmt.Sprintf("%s.%d%s", name, i, f.Extension()))
			must(t, os.WriteFile(path, file.Bytes(), 0o600))
			urls, wants = append(urls, "file://"+path), append(wants, want)
		}
	}
	got, err := services.FS(t.Context(), append([]string{"-text"}, urls...)...)
	must(t, err)
	for i, want := range wants {
		var ok bool
		if got, ok = strings.CutPrefix(got, want); !ok {
			t.Fatalf("%s reads as %.200q", urls[i], got)
		}
	}
	if got != "" {
		t.Errorf("the output goes on with %.200q", got)
	}
}

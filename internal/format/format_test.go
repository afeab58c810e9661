package format

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/event"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// variants names every format. A name starts with the kind of its records.
func variants() map[string]Format {
	all := map[string]Format{
		"lines": Text(true), "bodies": Text(false),
		"writable": SequenceFile(false, nil), "text": SequenceFile(true, nil),
	}
	for name, c := range codecs {
		all["lines-"+name] = Compressed(Text(true), c)
		all["writable-"+name] = SequenceFile(false, c)
		all["text-"+name] = SequenceFile(true, c)
	}
	return all
}

// sampleCalls are the arguments of a series of Encode calls. They cover each size
// of vint, each source of the key, and several blocks and members in one call.
func sampleCalls() [][]*event.Batch {
	r := rand.New(rand.NewPCG(1, 2))
	noise := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = byte('!' + r.IntN(90))
		}
		return string(text)
	}
	small := event.Of("first", "", "日志")
	small.SetHeader("timestamp", "1709593689123")
	mixed := event.Of(noise(127), noise(128), noise(300), noise(70_000))
	mixed.Received = 42
	mixed.SetColumn("timestamp", []event.Value{{Text: "-7", Present: true}, {}, {Text: "today", Present: true}, {Text: "8", Present: true}})
	many := &event.Batch{Received: 43}
	for range 6000 {
		many.Append([]byte(noise(r.IntN(200))))
	}
	return [][]*event.Batch{nil, {small}, {{}, mixed, small.Slice(1, 3)}, {many, event.Of(noise(600_000)), small}}
}

func inflate(t *testing.T, name string, data []byte) string {
	t.Helper()
	var out strings.Builder
	for in := bytes.NewReader(data); ; {
		var z io.Reader
		var err error
		if name == "gzip" {
			z, err = gzip.NewReader(in)
		} else {
			z, err = zlib.NewReader(in)
		}
		must(t, err)
		_, err = io.Copy(&out, z)
		must(t, err)
		if in.Len() == 0 {
			return out.String()
		}
	}
}

func TestCompressedFileIsWholeAfterEveryCall(t *testing.T) {
	for name, c := range codecs {
		var file bytes.Buffer
		var want strings.Builder
		e := Compressed(Text(true), c).NewEncoder()
		for i, batches := range sampleCalls() {
			must(t, e.Encode(&file, batches))
			for _, b := range batches {
				want.Write(b.Lines())
			}
			if inflate(t, name, file.Bytes()) != want.String() {
				t.Errorf("%s: wrong content after call %d", name, i)
			}
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestTextGathersSmallBatchesAndPassesLargeOnes(t *testing.T) {
	var writes [][]byte
	w := writerFunc(func(p []byte) (int, error) {
		writes = append(writes, p)
		return len(p), nil
	})
	for appendNewline, want := range map[bool]string{true: "a\nb\nc\n", false: "abc"} {
		writes = nil
		must(t, Text(appendNewline).NewEncoder().Encode(w, []*event.Batch{event.Of("a", "b"), event.Of("c")}))
		if len(writes) != 1 || string(writes[0]) != want {
			t.Errorf("got writes %q, want %q", writes, want)
		}
	}
	large := event.Of(strings.Repeat("x", 1<<20))
	writes = nil
	must(t, Text(true).NewEncoder().Encode(w, []*event.Batch{large}))
	if len(writes) != 1 || &writes[0][0] != &large.Data[0] {
		t.Error("a large batch was copied")
	}
}

func TestSequenceFileLayout(t *testing.T) {
	b := event.Of("hi")
	b.Received = 258
	e := SequenceFile(true, nil).NewEncoder()
	var file bytes.Buffer
	must(t, errors.Join(e.Encode(&file, []*event.Batch{b}), e.Encode(&file, []*event.Batch{b})))
	header := "SEQ\x06\x21org.apache.hadoop.io.LongWritable\x19org.apache.hadoop.io.Text\x00\x00\x00\x00\x00\x00"
	record := "\x00\x00\x00\x0b\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x01\x02\x02hi"
	if want := header + string(e.(*sequenceEncoder).syncMark[4:]) + record + record; file.String() != want {
		t.Errorf("got  %q\nwant %q", &file, want)
	}
}

// Every write's error is returned, and no compressor is held during a write,
// where a stalled file would keep it from the others.
func TestWriteErrors(t *testing.T) {
	broken, batches := errors.New("broken"), sampleCalls()[3]
	for name, f := range variants() {
		for failAt := range 3 {
			writes := 0
			err := f.NewEncoder().Encode(writerFunc(func(p []byte) (int, error) {
				if len(compressing) != 0 {
					t.Errorf("%s holds a compressor while it writes", name)
				}
				if writes++; writes == failAt+1 {
					return 0, broken
				}
				return len(p), nil
			}), batches)
			if !errors.Is(err, broken) || len(compressing) != 0 {
				t.Errorf("%s, write %d: got %v, with %d compressors in use", name, failAt, err, len(compressing))
			}
		}
	}
}

func logLines(n int) []*event.Batch {
	b := &event.Batch{}
	for i := range n {
		b.Append([]byte("192.0.2." + strconv.Itoa(i%251) + ` - - [05/Mar/2024:07:08:09 +0800] "GET /item/` + strconv.Itoa(i*7919) +
			` HTTP/1.1" 200 ` + strconv.Itoa(i%9973) + ` "-" "Mozilla/5.0 (X11; Linux x86_64; rv:123.0) Gecko/20100101 Firefox/123.0"`))
	}
	return []*event.Batch{b}
}

func TestNoAllocationPerEvent(t *testing.T) {
	batches := logLines(3000)
	for name, f := range variants() {
		e := f.NewEncoder()
		if n := testing.AllocsPerRun(2, func() { must(t, e.Encode(io.Discard, batches)) }); n > 300 {
			t.Errorf("%s: %v allocations for 3000 events", name, n)
		}
	}
}

func TestLookupCodec(t *testing.T) {
	for name, class := range map[string]string{
		"gzip": "GzipCodec", "GZIPCODEC": "GzipCodec", "Default": "DefaultCodec", codecPackage + "DeflateCodec": "DeflateCodec",
	} {
		if c, err := LookupCodec(name); err != nil || c.class != codecPackage+class {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
	for name, want := range map[string]string{"snappy": "not supported", "com.hadoop.compression.lzo.LzopCodec": "not supported", "gz": "unknown", "": "unknown"} {
		if _, err := LookupCodec(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	batches := logLines(20000)
	for _, name := range []string{"bodies", "lines-gzip", "writable", "writable-gzip"} {
		b.Run(name, func(b *testing.B) {
			e := variants()[name].NewEncoder()
			b.SetBytes(int64(len(batches[0].Lines())))
			b.ReportAllocs()
			for b.Loop() {
				must(b, e.Encode(io.Discard, batches))
			}
		})
	}
}

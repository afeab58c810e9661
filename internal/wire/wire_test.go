package wire

import (
	"bytes"
	"testing"
)

func FuzzFields(f *testing.F) {
	f.Add(uint64(1<<64-1), []byte("text"))
	f.Add(uint64(0), []byte{0xFF, 0xFF, 0xFF, 0x7F})
	f.Fuzz(func(t *testing.T, n uint64, text []byte) {
		data := AppendBytes(AppendUint(nil, n), text)
		read := func(data []byte) bool {
			r := NewReader(data)
			return r.Uint() == n && bytes.Equal(r.Bytes(), text) && r.Err() == nil
		}
		if !read(data) || read(data[:len(data)-1]) || read(append(data, 0)) {
			t.Fatalf("only exactly %x should decode", data)
		}
		r := NewReader(text)
		if count := r.Count(); count > len(text) || r.Failed() && (r.Uint() != 0 || len(r.Bytes()) > 0 || r.Err() == nil) {
			t.Fatalf("%x gave the count %d, or fields after a bad one", text, count)
		}
	})
}

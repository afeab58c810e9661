package flumeevent

import (
	"bytes"
	"slices"
	"testing"

	"github.com/sluice-agent/sluice/event"
)

func TestDecodeReadsEveryFormOfAvrosMaps(t *testing.T) {
	ab, cd := event.Header{Name: "a", Value: "b"}, event.Header{Name: "c", Value: "d"}
	for value, want := range map[string][]event.Header{
		"\x00\x04hi":                             nil,
		"\x02\x02a\x02b\x00\x04hi":               {ab},
		"\x02\x02a\x02b\x02\x02c\x02d\x00\x04hi": {ab, cd},
		"\x03\x10\x02a\x02b\x02c\x02d\x00\x04hi": {ab, cd},
	} {
		if headers, body, err := Decode([]byte(value), nil); err != nil || string(body) != "hi" || !slices.Equal(headers, want) {
			t.Errorf("%q gives %v, %q, %v", value, headers, body, err)
		}
	}
}

func TestDecodeRefusesWhatIsNotOneRecord(t *testing.T) {
	for _, value := range []string{"", "plain text", `{"json":1}`, "\x00\x06hi", "\x00\x04hi!", "\x00\x01", "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"} {
		if _, _, err := Decode([]byte(value), nil); err == nil {
			t.Errorf("%q was accepted", value)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x03\x10\x02a\x02b\x02c\x02d\x00\x04hi"))
	f.Fuzz(func(t *testing.T, value []byte) {
		headers, body, err := Decode(value, nil)
		if err != nil {
			return
		}
		again, sameBody, err := Decode(Append(nil, headers, body), make([]event.Header, 0, 1))
		if err != nil || !slices.Equal(again, headers) || !bytes.Equal(sameBody, body) {
			t.Fatalf("%v, %q came back as %v, %q, %v", headers, body, again, sameBody, err)
		}
	})
}

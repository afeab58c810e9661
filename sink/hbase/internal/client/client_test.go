package client

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

func TestRowsThatHBaseCannotTake(t *testing.T) {
	cell := Cell{"cf", []byte("q"), make([]byte, 100)}
	longest := make([]byte, MaxKey)
	many := make([]Cell, maxRow/MaxKey)
	for want, c := range map[string]struct {
		maxCell int
		key     []byte
		cells   []Cell
	}{
		"is empty":         {0, nil, []Cell{cell}},
		"has 32768 bytes":  {0, append(longest, 0), []Cell{cell}},
		"none of":          {0, longest, nil},
		"maxsize is 100":   {100, []byte("k"), []Cell{cell}},
		"and the limit is": {0, longest, many},
	} {
		rows := Rows{MaxCell: c.maxCell}
		if err := rows.Add(0, c.key, c.cells); err == nil || !strings.Contains(err.Error(), want) || rows.Size() > 0 {
			t.Errorf("got %v and %d bytes, want %q and none", err, rows.Size(), want)
		}
	}
	var rows Rows
	if err := rows.Add(0, longest, []Cell{cell}); err != nil || len(rows.key(&rows.rows[0])) != MaxKey {
		t.Errorf("the longest key does not fit: %v", err)
	}
}

// multiResponse has a result for each index.
func multiResponse(indexes ...uint64) message {
	var results message
	for _, i := range indexes {
		results = results.with(1, message{}.withNumber(1, i).with(2, nil))
	}
	return message{}.with(1, results)
}

func TestOnlyAResultForEachRowIsASuccess(t *testing.T) {
	whole := multiResponse(1, 0, 2)
	if err := checkStored(whole, 3); err != nil {
		t.Fatal(err)
	}
	for cut := range whole {
		if checkStored(whole[:cut], 3) == nil {
			t.Errorf("the first %d bytes count as a success", cut)
		}
	}
	if checkStored(multiResponse(0, 0, 2, 3), 3) == nil {
		t.Error("a row without a result counts as stored")
	}
}

func metaRow(name string, info message, server string) message {
	cell := func(qualifier string, value []byte) message {
		return message{}.withText(1, name).withText(2, "info").withText(3, qualifier).with(6, value)
	}
	return message{}.with(1, cell("regioninfo", append([]byte("PBUF"), info...))).with(1, cell("server", []byte(server)))
}

func TestRowsGoOnlyToALiveRegionThatCoversThem(t *testing.T) {
	span := func(start, end string) message { return message{}.withText(3, start).withText(4, end) }
	low := metaRow("t,,2", span("", "b"), "low:1")
	var c catalog
	// Each page starts with the last row of the one before.
	first := message{}.with(5, metaRow("t,,1", span("", "c").withNumber(6, 1), "parent:1")).with(5, low)
	last := metaRow("t,d,3", span("d", ""), "high:1")
	second := message{}.with(5, low).with(5, metaRow("t,b,2", span("b", "c"), "")).with(5, last)
	if !c.add(first) || !c.add(second) || c.add(message{}.with(5, last)) || len(c.regions) != 3 {
		t.Fatalf("the pages gave %d regions, or ended in the wrong place", len(c.regions))
	}
	table := Table{regions: c.regions}
	for key, want := range map[string]string{"a": "low:1", "b": "", "c": "", "d": "high:1", "\xff": "high:1"} {
		r, err := table.regionOf([]byte(key))
		if want == "" && !errors.Is(err, errUnassigned) || want != "" && (err != nil || r.addr != want) {
			t.Errorf("%q goes to %v (%v), want %q", key, r, err, want)
		}
	}
}

func FuzzReplies(f *testing.F) {
	reply := protowire.AppendBytes(protowire.AppendBytes(nil, message{}.withNumber(1, 1)), multiResponse(0))
	f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
	f.Add([]byte("HTTP/1.1 400 Bad Request"))
	f.Add([]byte(message{}.with(5, metaRow("t,,1", nil, "a:1"))))
	f.Add(append([]byte("\xff\x00\x00\x00\x01xPBUF"), message{}.with(1, message{}.withText(1, "a").withNumber(2, 1))...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if response, err := readResponse(bytes.NewReader(data), 1); err == nil && !bytes.Contains(data, response) {
			t.Errorf("the response %q is not in the reply", response)
		}
		if checkStored(data, len(data)+1) == nil {
			t.Error("there are more results than bytes")
		}
		var c catalog
		if grew := c.add(data); !grew && c.regions != nil {
			t.Error("a page with regions counts as the end")
		}
		if addr, ok := serverIn(data); ok && addr == net.JoinHostPort("", "0") {
			t.Error("a server has no name")
		}
	})
}

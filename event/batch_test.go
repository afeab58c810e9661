package event

import (
	"maps"
	"slices"
	"testing"
)

func TestBodies(t *testing.T) {
	b := Of("one", "", "two\nlines")
	if b.Len() != 3 || string(b.Body(1)) != "" || string(b.Body(2)) != "two\nlines" || string(b.Lines()) != "one\n\ntwo\nlines\n" {
		t.Errorf("%d events in %q", b.Len(), b.Lines())
	}
	if empty := Of(); empty.Len() != 0 || empty.Lines() != nil || empty.Size() != 0 || empty.Fit(99) != 0 || empty.Slice(0, 0).Len() != 0 {
		t.Error("an empty batch has something")
	}
}

func TestSliceKeepsEachEventsOwn(t *testing.T) {
	b := Of("a", "b", "c", "d")
	b.Received, b.Positions = 7, []int64{2, 4, 6, 8}
	b.SetHeader("all", "x")
	b.SetColumn("own", []Value{{"0", true}, {"1", true}, {}, {"3", true}})
	s := b.Slice(1, 4).Slice(0, 2)
	if string(s.Lines()) != "b\nc\n" || s.Received != 7 || !slices.Equal(s.Positions, []int64{4, 6}) {
		t.Errorf("got %+v", s)
	}
	wantHeaders(t, s, map[string]string{"all": "x", "own": "1"}, map[string]string{"all": "x"})
}

func TestFitAgreesWithSize(t *testing.T) {
	b := Of("skipped", "", "", "three")
	b.SetColumn("own", make([]Value, 4))
	b = b.Slice(1, 4)
	for n := 1; n <= b.Len(); n++ {
		if size := b.Slice(0, n).Size(); b.Fit(size) != n || b.Fit(size-1) != n-1 {
			t.Errorf("%d events take %d bytes, in which %d fit, and %d in one less", n, size, b.Fit(size), b.Fit(size-1))
		}
	}
}

func wantHeaders(t *testing.T, b *Batch, want ...map[string]string) {
	t.Helper()
	for i, headers := range want {
		if got := b.HeaderMap(i); !maps.Equal(got, headers) || len(b.AppendHeaders(nil, i)) != len(headers) {
			t.Errorf("event %d has %v, want %v", i, b.AppendHeaders(nil, i), headers)
		}
		for name, value := range headers {
			if got, ok := b.Header(i, name); !ok || got != value {
				t.Errorf("%s of event %d is %q, %v", name, i, got, ok)
			}
		}
	}
}

func TestAHeaderIsEitherCommonOrAColumn(t *testing.T) {
	b := Of("a", "b")
	h := func(value string) map[string]string { return map[string]string{"h": value} }
	b.FillHeader("h", "first")
	b.FillHeader("h", "second")
	wantHeaders(t, b, h("first"), h("first"))
	b.SetColumn("h", []Value{{"", true}, {}})
	wantHeaders(t, b, h(""), nil)
	b.FillHeader("h", "filled")
	wantHeaders(t, b, h(""), h("filled"))
	b.SetHeader("h", "all")
	wantHeaders(t, b, h("all"), h("all"))
}

func TestHeadersThatBatchesShareAreNotChanged(t *testing.T) {
	shared := append(make([]Header, 0, 4), Header{"h", "shared"})
	a, b := Of("a"), Of("b")
	a.Headers, b.Headers = shared, shared
	a.SetHeader("only", "a")
	b.SetHeader("only", "b")
	b.SetHeader("h", "own")
	wantHeaders(t, a, map[string]string{"h": "shared", "only": "a"})
	if shared[0] != (Header{"h", "shared"}) {
		t.Errorf("the list became %v", shared)
	}
}

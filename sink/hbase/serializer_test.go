package hbase

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/channel"
	"github.com/sluice-agent/sluice/event"
)

// describe returns the row of a body as "key family:qualifier=value ...", or why it has none.
func describe(f format, body string) string {
	b := channel.Block{Batch: event.Of(body), First: 5}
	b.Received = 1700000000123
	b.SetHeader("host", "web1")
	r := draft{ids: newIDs("channel")}
	if err := f.serialize(&r, b, 0); err != nil {
		return err.Error()
	}
	row := string(r.key)
	for _, c := range r.cells {
		row += fmt.Sprintf(" %s:%s=%s", c.Family, c.Qualifier, c.Value)
	}
	return row
}

func TestRows(t *testing.T) {
	const (
		regex, json = "serializer = regex", "serializer = json"
		uuid        = `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`
		timed       = `1700000000123-[A-Za-z0-9]{10}-5`
	)
	for _, c := range []struct {
		keys       []string
		body, want string
	}{
		{nil, "", `default` + uuid + ` cf:pCol=`},
		{[]string{"serializer.suffix = random", "serializer.rowPrefix = r", "serializer.payloadColumn = p"}, "x", `r-?\d+ cf:p=x`},
		{[]string{"serializer.suffix = timestamp"}, "x", `default` + timed + ` cf:pCol=x`},
		{[]string{"serializer.suffix = nano"}, "x", `default1700000000123000000-\w{10}-5 cf:pCol=x`},

		{[]string{regex}, "a\nb", timed + ` cf:payload=a\nb`},
		{[]string{regex, "serializer.regex = a(.+)"}, "a\r\nb", timed + ` cf:payload=\r\nb`},
		{[]string{regex, "serializer.regex = (a)"}, "ab", `its body does not match serializer.regex`},
		{[]string{regex, "serializer.regex = (a)", "serializer.regexIgnoreCase = true"}, "A", timed + ` cf:payload=A`},
		{[]string{regex, "serializer.regex = (.)(.)", "serializer.colNames = v,row_key,", "serializer.rowKeyIndex = 1",
			"serializer.charset = GBK", "serializer.depositHeaders = true"}, "\xc0\xee\xc0\xd7", `雷 cf:v=李 cf:host=web1`},

		{[]string{json}, "\ufeff" + ` {"a\u0062": "x\ty", "n": 1.50, "z": null, "o": {"p": [1]}, "e": ""}`,
			uuid + ` cf:ab=x\ty cf:n=1.50 cf:o=\{"p": \[1\]\} cf:e=`},
		{[]string{json, "serializer.columns = a.b = g:q, l.1=second, @time, x*, c.d", "serializer.rowKey = %{host}%%{a.b}"},
			`{"a": {"b": true}, "l": [3, 4], "@time": 9, "xy": 0, "c.d": 2}`, `web1%true g:q=true cf:second=4 cf:@time=9 cf:c.d=2`},
		{[]string{json}, `{"a": 1, "b": "cut`, `its body is not JSON: unexpected end of JSON input`},
		{[]string{json}, strings.Repeat("[", 1<<20), `its body is not JSON: .* max depth`},
		{[]string{json}, `[1]`, `its body is JSON, but not an object`},
		{[]string{json, "serializer.rowKey = k{id}"}, `{"id": null}`, `it lacks the field id, .*`},
		{[]string{json, "serializer.rowKey = k%{id}"}, `{"id": 1}`, `it lacks the header id, .*`},
	} {
		s, problems := load(t, "", c.keys...)
		if strings.Contains(problems, "error:") {
			t.Fatal(problems)
		}
		if got := describe(s.format, c.body); !regexp.MustCompile("^" + c.want + "$").MatchString(got) {
			t.Errorf("%q, %.50q: got %q, want %s", c.keys, c.body, got, c.want)
		}
	}
}

func TestGeneratedKeysDifferAndRepeatOnReplay(t *testing.T) {
	for name, generate := range map[string]func(*ids, []byte, uint64) []byte{
		"uuid":   func(g *ids, key []byte, n uint64) []byte { return g.appendUUID(key, 1, n) },
		"random": (*ids).appendLong,
		"timed":  func(g *ids, key []byte, n uint64) []byte { return g.appendTimed(key, 1, n) },
	} {
		seen := map[string]bool{}
		for _, channel := range []string{"one", "two"} {
			first, restarted := newIDs(channel), newIDs(channel)
			generate(restarted, nil, 99)
			for n := range uint64(10_000) {
				key, again := string(generate(first, nil, n)), string(generate(restarted, nil, n))
				if seen[key] || key != again {
					t.Fatalf("%s: event %d of channel %s has the key %s (used before: %v), and then %s", name, n, channel, key, seen[key], again)
				}
				seen[key] = true
			}
		}
	}
}

func TestANumberThatIsUsedAgainLaterGivesAnotherUUID(t *testing.T) {
	g := newIDs("channel")
	if before, after := string(g.appendUUID(nil, 1, 7)), string(g.appendUUID(nil, 2, 7)); before == after {
		t.Errorf("both events have the key %s", before)
	}
}

func FuzzJSONRow(f *testing.F) {
	f.Add("a%%{b.c}%{host}%[id]", `{"b": {"c": "\u00e9"}, "d": [1]}`)
	f.Fuzz(func(t *testing.T, template, body string) {
		key, err := parseKeyTemplate(template)
		if err != nil {
			return
		}
		json := format{serialize: (&jsonFormat{family: "cf", key: key}).serialize}
		if first, again := describe(json, body), describe(json, body); first != again {
			t.Errorf("the row is %q, and then %q", first, again)
		}
	})
}

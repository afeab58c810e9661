package pathtemplate

import (
	"math/rand/v2"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/internal/hostname"
)

func compile(t testing.TB, text string, o Options) *Template {
	t.Helper()
	tmpl, _, err := Compile(text, o)
	if err != nil {
		t.Fatal(err)
	}
	return tmpl
}

func zone(t testing.TB, id string) *time.Location {
	t.Helper()
	z, err := LoadZone(id)
	if err != nil {
		t.Fatal(err)
	}
	return z
}

// expandOne expands for one event, received at 5000 ms, with the clock at 9000.
func expandOne(tmpl *Template, headers ...string) Run {
	b := event.Of("")
	b.Received = 5000
	for i := 0; i < len(headers); i += 2 {
		b.SetHeader(headers[i], headers[i+1])
	}
	return tmpl.Run(b, 0, time.UnixMilli(9000))
}

func TestEscapes(t *testing.T) {
	for text, want := range map[string]string{
		"%Y %y %m %n %b %B":    "2024 24 03 3 Mar March",
		"%d %e %j %a %A %D":    "05 5 065 Tue Tuesday 03/05/24",
		"%H %k %I %l %M %S %p": "07 7 07 7 08 09 AM",
		"%z %s %t %c":          "+0800 1709593689 1709593689123 Tue Mar 5 07:08:09 2024",
		"%%Y %F%1%_ %- %é %":   "%Y  %- %é %",
		"%{a.b-c} %{a b} %{}":  "%Y/.. %{a b} %{}",
		"%[LocalHost]":         hostname.Name(),
	} {
		got := expandOne(compile(t, text, Options{Zone: zone(t, "CTT")}), "timestamp", "1709593689123", "a.b-c", "%Y/..")
		if got != (Run{Text: want, End: 1}) {
			t.Errorf("%s: got %+v, want %q", text, got, want)
		}
	}
}

func TestRounding(t *testing.T) {
	for _, c := range []struct {
		zone, at string
		unit     time.Duration
		value    int
		want     string
	}{
		{"UTC", "2024-03-05T07:59:59Z", time.Minute, 7, "05 07:56:00 +0000"},
		{"UTC", "2024-03-05T07:59:59Z", time.Second, 60, "05 07:59:00 +0000"},
		{"GMT+05:30", "2024-03-05T23:10:00+05:30", time.Hour, 5, "05 20:00:00 +0530"},
		{"PST", "2024-03-10T05:30:00-07:00", time.Hour, 6, "10 00:00:00 -0800"},
		{"PST", "2024-03-10T03:30:00-07:00", time.Hour, 2, "10 03:00:00 -0700"},
		{"PST", "2024-11-03T23:30:00-08:00", time.Hour, 24, "03 00:00:00 -0700"},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		if err != nil {
			t.Fatal(err)
		}
		tmpl := compile(t, "%d %H:%M:%S %z", Options{Zone: zone(t, c.zone), RoundUnit: c.unit, RoundValue: c.value})
		if got := expandOne(tmpl, "timestamp", strconv.FormatInt(at.UnixMilli(), 10)).Text; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestFlags(t *testing.T) {
	for _, c := range []struct {
		text    string
		o       Options
		headers []string
		want    Run
	}{
		{"%t", Options{}, nil, Run{Text: "5000", NoTimestamp: true}},
		{"%t", Options{}, []string{"timestamp", "today"}, Run{Text: "5000", NoTimestamp: true}},
		{"%t", Options{RoundUnit: time.Hour, RoundValue: 1}, []string{"timestamp", "0"}, Run{Text: "5000", NoTimestamp: true}},
		{"%t", Options{LocalTime: true}, []string{"timestamp", "1"}, Run{Text: "9000"}},
		{"%Y", Options{}, []string{"timestamp", "1709593689"}, Run{Text: "1970", SecondsTimestamp: true}},
		{"100%%", Options{}, nil, Run{Text: "100%"}},
		{"/a/%{x}/b", Options{Path: true}, nil, Run{Text: "/a/b", MissingHeader: true}},
		{"/a/%{x}", Options{Path: true}, []string{"x", ""}, Run{Text: "/a/"}},
	} {
		c.want.End = 1
		if got := expandOne(compile(t, c.text, c.o), c.headers...); got != c.want {
			t.Errorf("%s with %v: got %+v, want %+v", c.text, c.headers, got, c.want)
		}
	}
}

func TestMistakesAreReported(t *testing.T) {
	_, warnings, err := Compile("%F/%F/%w/%{a b}", Options{})
	if err != nil || len(warnings) != 3 || !strings.Contains(warnings[0], "%Y-%m-%d") {
		t.Errorf("got %q, %v", warnings, err)
	}
	for text, o := range map[string]Options{
		"%[host]": {},
		"zero":    {RoundUnit: time.Minute},
		"25":      {RoundUnit: time.Hour, RoundValue: 25},
	} {
		if _, _, err := Compile(text, o); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func TestLoadZone(t *testing.T) {
	january := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	for id, want := range map[string]string{"GMT+8": "+0800", "GMT-0330": "-0330", "GMT+530": "+0530", "GMT+12": "+1200", "CST": "-0600", "EST": "-0500"} {
		if got := january.In(zone(t, id)).Format("-0700"); got != want {
			t.Errorf("%s: got %s, want %s", id, got, want)
		}
	}
	for id := range shortZones {
		zone(t, id)
	}
	for _, id := range []string{"UTC+8", "GMT+24", "Local", "Asia/Beijing", "../etc/passwd"} {
		if z, err := LoadZone(id); z != time.UTC || err == nil {
			t.Errorf("%s: got %v, %v", id, z, err)
		}
	}
}

func TestValuesAreConfined(t *testing.T) {
	for _, c := range []struct {
		text, value, want string
		escaped           bool
	}{
		{"/d/%{x}/f", "/var/log/日志.log", "/d/var/log/日志.log/f", false},
		{"/d/../e/./%{x}/../../e/%{x}/f", "v", "/e/v/f", false},
		{"/d/%{x}/f", "../../etc", "/d/%2E%2E/%2E%2E/etc/f", true},
		{"/d/.%{x}./f", "", "/d/%2E%2E/f", true},
		{"/d/..%{x}", "/f", "/d/%2E%2E/f", true},
		{"/d/%{x}/f", ".snapshot", "/d/%2Esnapshot/f", true},
		{"/d/%H:%{x}", "a:1\x00\n\xff\u0085", "/d/00:a%3A1%00%0A%FF%C2%85", true},
	} {
		got := expandOne(compile(t, c.text, Options{Path: true, Zone: time.UTC}), "x", c.value)
		if got.Text != c.want || got.Escaped != c.escaped {
			t.Errorf("%s with %q: got %+v, want %q", c.text, c.value, got, c.want)
		}
	}
}

func TestLongValuesStayDistinct(t *testing.T) {
	tmpl := compile(t, "/d/%{x}/kept/f", Options{Path: true})
	for _, long := range []string{strings.Repeat("日", 100), strings.Repeat("a/", 1200), strings.Repeat("abcdefghi/", 500)} {
		a, b := expandOne(tmpl, "x", long+"a"), expandOne(tmpl, "x", long+"b")
		if a.Text == b.Text || !a.Escaped || !strings.HasSuffix(a.Text, "/kept/f") {
			t.Errorf("got %+v and %+v", a, b)
		}
	}
}

func FuzzPath(f *testing.F) {
	f.Add("%{a}/%Y/%{b}", "../x", strings.Repeat("日", 200))
	f.Add(".%{a}%{b}/f", ".", "/.snapshot/:\x00")
	f.Add("%{a}/%{b}", strings.Repeat("a/", 3000), "\xe6")
	f.Fuzz(func(t *testing.T, text, a, b string) {
		tmpl, _, err := Compile("/top/%{a}"+text, Options{Path: true})
		plain := !strings.ContainsAny(text, ":c[") && !strings.Contains(text, "/..") && escapeValue(text) == text
		if err != nil || !plain || len(text) > 200 {
			return
		}
		name := expandOne(tmpl, "a", a, "b", b, "timestamp", b).Text + strings.Repeat("x", nameRoom)
		if !strings.HasPrefix(name, "/top/") || path.Clean(name) != name || len(name) > maxPath ||
			!utf8.ValidString(name) || strings.Contains(name, ":") || strings.ContainsFunc(name, unicode.IsControl) {
			t.Fatalf("unsafe name %q", name)
		}
		for segment := range strings.SplitSeq(name, "/") {
			if len(segment) > maxSegment || segment == ".snapshot" {
				t.Fatalf("unsafe segment %q", segment)
			}
		}
	})
}

// A run holds exactly the events that, expanded alone, give the same result.
func TestRunsMatchSingleEvents(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	texts := []string{"/%Y%m", "/%d/%{h}", "/%H", "/%p%z", "/%H%M", "/%s", "/%t", "/%{h}", "/plain"}
	zones := []*time.Location{time.UTC, zone(t, "PST"), zone(t, "Australia/Lord_Howe"), zone(t, "Asia/Kathmandu")}
	values := []event.Value{{}, {Present: true}, {Text: "a", Present: true}, {Text: "/a", Present: true}, {Text: ":", Present: true}}
	for range 1500 {
		o := Options{Zone: zones[r.IntN(len(zones))], Path: true, RoundValue: 1 + r.IntN(24)}
		o.RoundUnit = []time.Duration{0, time.Second, time.Minute, time.Hour}[r.IntN(4)]
		text := texts[r.IntN(len(texts))]
		tmpl := compile(t, text, o)

		// The times wander across a change of offset, if the zone has one.
		at := time.Date(2024, time.Month(1+6*r.IntN(2)), 1, 0, 0, 0, 0, o.Zone)
		if _, end := at.ZoneBounds(); !end.IsZero() && end.Year() == 2024 {
			at = end
		}
		stride := []int64{3, 2000, 600_000, 7_200_000}[r.IntN(4)]
		millis, value := at.UnixMilli()-4*stride, values[2]
		b := event.Of(make([]string, 40)...)
		b.Received = millis
		stamps, column := make([]event.Value, b.Len()), make([]event.Value, b.Len())
		for i := range b.Len() {
			if millis += r.Int64N(stride) - stride/4; r.IntN(20) > 0 {
				stamps[i] = event.Value{Text: strconv.FormatInt(millis, 10), Present: true}
			}
			if r.IntN(10) == 0 {
				value = values[r.IntN(len(values))]
			}
			column[i] = value
		}
		b.SetColumn("timestamp", stamps)
		b.SetColumn("h", column)

		for from := 0; from < b.Len(); {
			run := tmpl.Run(b, from, at)
			for i := from; i < min(run.End+1, b.Len()); i++ {
				alone := tmpl.Run(b.Slice(i, i+1), 0, at)
				if alone.End = run.End; (alone == run) != (i < run.End) {
					t.Fatalf("%s %+v: the run from %d is %+v, but event %d (%s) gives %+v", text, o, from, run, i, stamps[i].Text, alone)
				}
			}
			from = run.End
		}
	}
}

func BenchmarkRunWithTimestampColumn(b *testing.B) {
	batch := event.Of(make([]string, 10000)...)
	stamps := make([]event.Value, batch.Len())
	for i := range stamps {
		stamps[i] = event.Value{Text: strconv.Itoa(1709593689123 + i), Present: true}
	}
	batch.SetColumn("timestamp", stamps)
	tmpl := compile(b, "/logs/%Y-%m-%d/%H/events", Options{Path: true})
	b.ReportAllocs()
	for b.Loop() {
		tmpl.Run(batch, 0, time.Time{})
	}
}

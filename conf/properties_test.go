package conf

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

func parseToMap(text string) map[string]string {
	values := map[string]string{}
	for e := range parse("x.conf", text) {
		values[e.key] = e.text
	}
	return values
}

var javaSyntax = map[string]map[string]string{
	"a=1\r\nb : 2\rc 3\n d":         {"a": "1", "b": "2", "c": "3", "d": ""},
	"# a=1\\\nb=2\n! c=3":           {"b": "2"},
	"a = = 1 # 2":                   {"a": "= 1 # 2"},
	"a\\\r\n  b\\\n = 1\\\n\t#2":    {"ab": "1#2"},
	"a=1\\\\\nb=2\\\n\nc=3\\":       {"a": `1\`, "b": "2", "c": "3"},
	`a\ b\=c=x\ty\d\u4e2d`:          {"a b=c": "x\tyd中"},
	`a=\uD83D\uDE00\\uD83D`:         {"a": `😀\uD83D`},
	"=1":                            {"": "1"},
	"a1.sinks.k.x = \\ \nother = 2": {"a1.sinks.k.x": "", "other": "2"},
}

func TestParse(t *testing.T) {
	for text, want := range javaSyntax {
		if got := parseToMap(text); !maps.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func check(text string) (*File, []*Agent) {
	f := newFile(Host{Starting: true})
	f.add("x.conf", text)
	f.groupByAgent()
	var agents []*Agent
	for _, name := range f.Agents() {
		agents = append(agents, f.Agent(name))
		configure(f.Agent(name))
	}
	return f, agents
}

// Whatever the text, problems point into the file, and a graph without errors is wired up.
func FuzzCheck(f *testing.F) {
	f.Add(clean)
	f.Add(clean + "a1.sinks.k1.hdfs.path = ${a:-${b}} a1.sources.r1.interceptors ＝ i1,\\ \n i2\nb=C:\\u")
	for text := range javaSyntax {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, agents := check(text)
		valid := true
		for _, p := range file.Problems() {
			valid = valid && p.Severity != Error
			if p.Line > 1+strings.Count(lineEnds.Replace(text), "\n") || strings.Contains(p.Message, "%!") && !strings.Contains(text, "%") {
				t.Errorf("bad problem: %s", p)
			}
		}
		for _, a := range agents {
			channels := map[string]bool{}
			for _, s := range a.Channels {
				channels[s.Name] = true
			}
			for _, sink := range a.Sinks {
				if valid && !channels[sink.Channel] {
					t.Errorf("sink %q has no channel, and there is no error", sink.Name)
				}
			}
			for _, source := range a.Sources {
				if valid && (len(source.Channels) == 0 || !channels[source.Channels[0]]) {
					t.Errorf("source %q has no channel, and there is no error", source.Name)
				}
			}
		}
	})
}

// The rate of each shape should be the same at both sizes.
func BenchmarkCheck(b *testing.B) {
	shapes := map[string]struct{ head, each string }{
		"unknown keys":  {"", "a1.sinks.k1.key%d = 1\n"},
		"unlisted":      {"", "a1.sinks.s%d.type = hdfs\n"},
		"agents":        {"", "x%d.sinks = k1\n"},
		"repeats":       {"", "a1.sinks = k%d\n"},
		"long list":     {"a1.sources.r1.channels =", " c%d"},
		"run together":  {"", "a1.sources.r1.headers.h%d = 1 "},
		"continuations": {"a1.sinks.k1.hdfs.path = ", "${v%d}\\ \n"},
	}
	for name, shape := range shapes {
		for _, size := range []int{MaxFileSize / 8, MaxFileSize} {
			text := []byte(clean + shape.head)
			for i := 0; len(text) < size; i++ {
				text = fmt.Appendf(text, shape.each, i)
			}
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					f, _ := check(string(text))
					f.Problems()
				}
			})
		}
	}
}

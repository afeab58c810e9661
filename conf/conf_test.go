package conf

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// clean is a valid agent. Lines that a test adds start at line 10.
const clean = `a1.sources = r1
a1.channels = c1
a1.sinks = k1
a1.sources.r1.type = exec
a1.sources.r1.command = tail -F /var/log/app.log
a1.sources.r1.channels = c1
a1.channels.c1.type = memory
a1.sinks.k1.type = hdfs
a1.sinks.k1.channel = c1
`

type settings struct {
	Text    string
	Number  int
	Flag    bool
	Wait    time.Duration
	Word    string
	Names   []string
	Headers map[string]string
}

func testTypes() map[string]*Registry[settings] {
	types := map[string]*Registry[settings]{"source": {}, "channel": {}, "sink": {}, "interceptor": {}}
	types["source"].Register(Type[settings]{Name: "exec", Class: "org.apache.flume.source.ExecSource", Configure: func(s *Section) settings {
		s.String("shell", "", "")
		return settings{
			Text:    s.String("command", "", "What to run.", Required()),
			Names:   s.Names("filegroups", ""),
			Headers: s.Prefixed("headers.", "name", ""),
		}
	}})
	types["channel"].Register(Type[settings]{Name: "memory", Configure: func(s *Section) settings {
		if dir := s.Abs("dir", s.String("dir", "", "")); dir != "" {
			s.Claim("dir", "the folder "+dir, "give each its own")
		}
		return settings{Number: s.Int("capacity", 100, "", AtLeast(1), Lenient())}
	}})
	types["sink"].Register(Type[settings]{Name: "hdfs", Class: "org.apache.flume.sink.hdfs.HDFSEventSink", Configure: func(s *Section) settings {
		s.Unused("no threads", "hdfs.threadsPoolSize")
		s.Refused("no proxies", "proxy.")
		for _, key := range []string{"serializer", "hdfs.codeC", "flumeBatchSize"} {
			s.String(key, "", "")
		}
		if pin := s.String("pin", "", "", Secret()); pin != "" {
			s.Errorf("pin", "pin %q is wrong", pin)
		}
		s.Int("keyPassword", 0, "")
		if keytab := s.String("keytab", "", ""); keytab != "" {
			s.HostErrorf("keytab", "%s is missing", keytab)
		}
		return settings{
			Text:   s.String("hdfs.path", "/default", ""),
			Number: s.Int("hdfs.batchSize", 100, "Events a batch.", Old("txnEventMax"), Range(1, 1000)),
			Flag:   s.Bool("hdfs.round", true, ""),
			Wait:   s.Duration("hdfs.rollInterval", 30, time.Second, "", AtLeast(0)),
			Word:   s.Choice("hdfs.fileType", "SequenceFile", []string{"SequenceFile", "DataStream"}, ""),
		}
	}})
	types["interceptor"].Register(Type[settings]{Name: "static", Class: "org.apache.flume.interceptor.StaticInterceptor$Builder", Configure: func(s *Section) settings {
		return settings{Text: s.String("value", "", "") + s.String("replaceString", "", "")}
	}})
	return types
}

// configure configures a whole agent, and returns its settings by component name.
func configure(a *Agent) map[string]settings {
	if a == nil {
		return nil
	}
	sections := slices.Clone(a.Channels)
	for _, source := range a.Sources {
		sections = append(append(sections, source.Section), source.Interceptors...)
	}
	for _, sink := range a.Sinks {
		sections = append(sections, sink.Section)
	}
	types, all := testTypes(), map[string]settings{}
	for _, s := range sections {
		all[s.Name], _ = types[s.Kind].Configure(s)
	}
	return all
}

func load(t *testing.T, host Host, texts ...string) *File {
	t.Helper()
	t.Chdir(t.TempDir())
	paths := []string{"x.conf", "b.conf"}[:len(texts)]
	for i, text := range texts {
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	f, err := Load(paths, host)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// expect checks that f has exactly the wanted problems. Each is given as its
// parts in order, joined by "…".
func expect(t *testing.T, f *File, want ...string) {
	t.Helper()
	got := f.Problems()
	ok := len(got) == len(want)
	for i := 0; ok && i < len(want); i++ {
		rest := got[i].String()
		for part := range strings.SplitSeq(want[i], "…") {
			var found bool
			_, rest, found = strings.Cut(rest, part)
			ok = ok && found
		}
	}
	if !ok {
		t.Errorf("problems:\n got %q\nwant %q", got, want)
	}
}

func replace(old, new string) string { return strings.ReplaceAll(clean, old, new) }

func TestSavedOrPastedFileEqualsCleanOne(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("# 配置\r\n" + replace("\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	tests := map[string]struct {
		text string
		want []string
	}{
		"CRLF":                  {text: replace("\n", "\r\n")},
		"CR":                    {text: replace("\n", "\r")},
		"BOM":                   {text: "\ufeff" + clean},
		"UTF-16LE":              {text: utf16(unicode.LittleEndian)},
		"UTF-16BE":              {text: utf16(unicode.BigEndian)},
		"GBK comment":           {text: "# \xc5\xe4\xd6\xc3\x81\\\n" + clean},
		"no last line end":      {text: strings.TrimSpace(clean)},
		"trailing blanks":       {text: replace("\n", " \t\u3000\n\u00a0 ")},
		"no-break spaces":       {text: replace(" ", "\u00a0")},
		"full-width signs":      {text: replace(" = ", "\u3000＝")},
		"colons":                {text: replace(" = ", ": ")},
		"no signs":              {text: replace(" = ", " ")},
		"zero width":            {text: strings.NewReplacer("a1.", "\u200ba1\u200b.", "\n", "\ufeff\n").Replace(clean)},
		"commas":                {text: replace("channels = c1", "channels = c1,c1，")},
		"type in capitals":      {text: replace("exec", "EXEC")},
		"class name":            {text: replace("exec", "org.apache.flume.source.ExecSource")},
		"line numbers":          {text: "  1. # title\n  2.\n" + replace("a1.", "  13. a1.")},
		"continued at CRLF":     {text: replace("-F ", "-F \\\r\n    ")},
		"blank after backslash": {replace("-F ", "-F \\ \n  "), []string{":5: warning: blanks follow the backslash"}},
		"stray backslash":       {replace("app.log", "app.log \\"), []string{":5: warning: the backslash…is ignored"}},
		"run together":          {strings.Replace(clean, "\n", " ", 5), []string{":1: warning: 6 settings are run together"}},
		"comment after list":    {replace("sinks = k1", "sinks = k1 # the sinks"), []string{":3: warning:…a comment after a value"}},
		"prose": {
			"1. 添加名称\n\"\"\"\nC:\\users\\x.conf \xb0\xa1\n\"\"\"\n" + clean + "$FLUME_HOME/bin/flume-ng agent\n",
			[]string{":1: warning: lines 1 to 4 are not settings", ":14: warning: this line is not a setting"},
		},
	}
	want := configure(load(t, Host{}, clean).Agent("a1"))
	if want["r1"].Text != "tail -F /var/log/app.log" || len(want) != 3 {
		t.Fatalf("the clean file gives %v", want)
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := load(t, Host{Starting: true}, test.text)
			if got := configure(f.Agent("a1")); !reflect.DeepEqual(got, want) || !slices.Equal(f.Agents(), []string{"a1"}) {
				t.Errorf("agents %q: got %+v, want %+v", f.Agents(), got, want)
			}
			expect(t, f, test.want...)
		})
	}
}

func TestValues(t *testing.T) {
	tests := []struct {
		line    string
		change  func(*settings)
		problem string
	}{
		{"hdfs.batchSize = +５0", func(s *settings) { s.Number = 50 }, ""},
		{"txnEventMax = 7", func(s *settings) { s.Number = 7 }, ""},
		{"txnEventMax = 7\na1.sinks.k1.hdfs.batchSize = 8", func(s *settings) { s.Number = 8 }, "warning: sink k1: txnEventMax is ignored"},
		{"txnEventMax = 0", nil, `error: sink k1: txnEventMax is "0", but must be from 1 to 1000`},
		{"hdfs.batchSize = 99999999999999999999", nil, "error:…from 1 to 1000"},
		{"hdfs.batchSize = 1,000", nil, "error:…digits only"},
		{"hdfs.batchSize = 10#note", nil, "error:…comment"},
		{"hdfs.batchSize =", nil, `warning:…empty, so the default of "100" applies`},
		{"hdfs.rollInterval = 10s", nil, "error:…whole number of seconds"},
		{"hdfs.rollInterval = -1", nil, "error:…at least 0"},
		{"hdfs.rollInterval = 9223372036854775807", func(s *settings) { s.Wait = longest }, ""},
		{"hdfs.round = FALSE", func(s *settings) { s.Flag = false }, ""},
		{"hdfs.round = yes", func(s *settings) { s.Flag = false }, "warning:…counts as false"},
		{"hdfs.round = true # note", func(s *settings) { s.Flag = false }, "warning:…counts as false…comment"},
		{"hdfs.fileType = datastream", func(s *settings) { s.Word = "DataStream" }, ""},
		{"hdfs.fileType = DataSteam", nil, "error:…did you mean DataStream?"},
		{`hdfs.fileType = "DataStream"`, nil, "error:…quotes"},
		{"hdfs.path = /日志/a#b", func(s *settings) { s.Text = "/日志/a#b" }, ""},
		{"hdfs.path = /a # note", func(s *settings) { s.Text = "/a # note" }, "warning:…comment"},
		{"hdfs.path = /a\u200b/b", func(s *settings) { s.Text = "/a\u200b/b" }, "warning:…U+200B"},
		{`hdfs.path = \d+`, func(s *settings) { s.Text = "d+" }, "warning:…single backslash"},
		{`hdfs.path = C:\users\new`, func(s *settings) { s.Text = `C:\users\new` }, "warning:…Windows path"},
		{`hdfs.path = C:\\users\\new`, func(s *settings) { s.Text = `C:\users\new` }, ""},
		{`hdfs.path = \t`, nil, `warning:…trimmed…the default of "/default" applies`},
		{`hdfs.path = /\uZZ`, func(s *settings) { s.Text = `/\uZZ` }, "error:…four hexadecimal digits"},
		{"hdfs.path = /\xc8\xd5", func(s *settings) { s.Text = "/\xc8\xd5" }, "error: this line is not valid UTF-8"},
		{"hdfs.path = 'x a1.sinks = y'z", func(s *settings) { s.Text = "'x a1.sinks = y'z" }, ""},
		{"hdfs.threadsPoolSize = 5", nil, ""},
		{"proxy.user = me", nil, "error: sink k1: proxy.user is not supported: no proxies"},
		{"keytab = /k", nil, "warning: sink k1: /k is missing"},
		{"pin = hunter2", nil, `error: sink k1: pin "(hidden)" is wrong`},
		{"keyPassword = hunter2", nil, "error: sink k1: keyPassword is (hidden), but"},
		{"hdfs.codec = gzip", nil, "warning: sink k1: unknown key hdfs.codec…did you mean hdfs.codeC?"},
		{"hdfs.serializer = text", nil, "warning:…did you mean serializer?"},
		{"kafka.flumeBatchSize = 1", nil, "warning:…did you mean flumeBatchSize?"},
		{"rollInterval = 1", nil, "warning:…did you mean hdfs.rollInterval?"},
		{"hdfs.rollIntreval = 1", nil, "warning:…did you mean hdfs.rollInterval?"},
		{"sink.rollInterval = 1", nil, "warning:…did you mean hdfs.rollInterval?"},
	}
	for _, test := range tests {
		t.Run(test.line, func(t *testing.T) {
			want := settings{Text: "/default", Number: 100, Flag: true, Wait: 30 * time.Second, Word: "SequenceFile"}
			if test.change != nil {
				test.change(&want)
			}
			f := load(t, Host{}, clean+"a1.sinks.k1."+test.line+"\n")
			if got := configure(f.Agent("a1"))["k1"]; !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
			if test.problem == "" {
				expect(t, f)
			} else {
				expect(t, f, "x.conf:10: "+test.problem)
			}
		})
	}
}

func TestMistakes(t *testing.T) {
	const interceptor = clean + "a1.sources.r1.interceptors = i1\na1.sources.r1.interceptors.i1.type = "
	tests := map[string]struct {
		text string
		want []string
	}{
		"misspelt channel":    {replace("r1.channels = c1", "r1.channels = c1 C1"), []string{":6: error: source r1: channel C1 is not configured…did you mean c1?"}},
		"unlisted channel":    {replace("k1.channel = c1", "k1.channel = c2") + "a1.channels.c2.type = memory", []string{":9: error:…not listed in a1.channels", ":10: warning: channel c2"}},
		"singular on source":  {replace("r1.channels", "r1.channel"), []string{":4: error:…channels is required…is channel at x.conf:6", ":6: warning:…did you mean channels?"}},
		"two channels a sink": {replace("k1.channel = c1", "k1.channel = c1 c2"), []string{":9: error:…one channel"}},
		"leftover name":       {replace("sinks = k1", "sinks = k1 k2"), []string{":3: warning:…sink k2 is listed, but has no keys"}},
		"only sink is lost":   {replace("sinks = k1", "sinks = out"), []string{":3: error:…did you mean k1?", ":7: warning:…no sink takes", ":8: warning:…not listed"}},
		"no type":             {replace("k1.type", "k1.Type"), []string{":8: error: sink k1: type is required…is Type at"}},
		"required key":        {replace("a1.sources.r1.command", "#"), []string{":4: error:…add a1.sources.r1.command"}},
		"unused channel":      {replace("a1.channels = c1", "a1.channels = c1 c2") + "a1.channels.c2.type = memory", []string{":10: warning:…left out"}},
		"repeated key":        {clean + "a1.sinks = k0\na1.sinks = k1", []string{":10: warning:…line 3", ":11: warning:…line 10"}},
		"misspelt kind":       {clean + "a1.sink.k1.hdfs.path = /x", []string{":10: warning:…did you mean a1.sinks.k1.hdfs.path?"}},
		"misspelt agent":      {clean + "al.sinks.k1.hdfs.path = /x", []string{":10: warning:…did you mean a1?"}},
		"misspelt prefix":     {clean + "a1.sources.r1.header.f1.k = v", []string{":10: warning:…did you mean headers.f1.k?"}},
		"other agent":         {clean + "a2.sinks = k1\na2.sinks = k2 \xff", nil},
		"GBK indentation":     {clean + "\xa1\xa1a1.sinks.k1.hdfs.path = /x", []string{":10: error:…UTF-8"}},
		"lenient":             {clean + "a1.channels.c1.capacity = 0", []string{`:10: warning:…at least 1, so the default of "100"`}},
		"foreign optional":    {clean + "a1.sources.r1.selector.optional = c9", []string{":10: error:…c9, which is not among"}},
		"multiplexing":        {clean + "a1.sources.r1.selector.type = multiplexing\na1.sources.r1.selector.header = h", []string{":10: error:…does not support Flume's multiplexing selector"}},
		"empty sink group":    {clean + "a1.sinkgroups = g1", []string{":10: warning:…g1"}},
		"sink group":          {clean + "a1.sinkgroups = g1\na1.sinkgroups.g1.sinks = k1", []string{":11: error:…sink groups"}},
		"config filter":       {clean + "a1.configfilters = f1\na1.configfilters.f1.type = env\na1.sinks.k1.hdfs.path = ${f1['x']}", []string{":12: error:…config filters"}},
		"bare interceptor":    {clean + "a1.sources.r1.interceptors = i1", []string{":10: error: source r1: interceptor i1"}},
		"type typo":           {replace("= hdfs", "= hfds"), []string{":8: error:…did you mean hdfs?"}},
		"class typo":          {replace("= hdfs", "= org.apache.flume.sink.Hdfs.HDFSEventSink"), []string{":8: error:…unknown…did you mean org.apache.flume.sink.hdfs."}},
		"type comment":        {replace("= memory", "= memory # fast"), []string{":7: error:…comment"}},
		"stock type":          {replace("= exec", "= NETCAT"), []string{":4: error:…does not support Flume's netcat source; its source types are exec"}},
		"custom class":        {interceptor + "com.example.StaticInterceptor$Builder", []string{":11: error: interceptor i1 of source r1:…runs no Java"}},
		"no builder":          {interceptor + "org.apache.flume.interceptor.StaticInterceptor", []string{":11: error:…ends in $Builder"}},
		"shared folder": {
			replace("channels = c1", "channels = c1 c2") + "a1.channels.c2.type = memory\na1.channels.c1.dir = d\na1.channels.c2.dir = ./d/",
			[]string{":10: warning:…no sink", ":12: error: channel c2: the folder…channel c1 (x.conf:11); give each its own"},
		},
		"no agent":           {"hello", []string{"x.conf: error: no agent is defined", ":1: warning"}},
		"UTF-16 without BOM": {"a\x001\x00.\x00", []string{"x.conf: error:…UTF-16", "no agent"}},
		"wrong agent name":   {replace("a1.", "A1."), []string{"x.conf: error: there is no agent named a1 (agents found: A1); did you mean A1?"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := load(t, Host{}, test.text)
			configure(f.Agent("a1"))
			expect(t, f, test.want...)
		})
	}
}

func TestGraphFromTwoFiles(t *testing.T) {
	f := load(t, Host{}, clean, `a1.channels = c1 c2
a1.channels.c2.type = memory
a1.channels.c2.dir = spool
a1.sinks = k2 # k1 too
a1.sinks.k2.type = hdfs
a1.sinks.k2.channel = c2
a1.sources.r1.channels = c2, c1
a1.sources.r1.selector.type = org.apache.flume.channel.ReplicatingChannelSelector
a1.sources.r1.selector.optional = c2
a1.sources.r1.headers.f1.k = v
a1.sources.r1.interceptors = i2 i1
a1.sources.r1.interceptors.i1.type = static
a1.sources.r1.interceptors.i2.type = STATIC
a1.sources.r1.interceptors.i2.value = two
`)
	a := f.Agent("a1")
	all := configure(a)
	expect(t, f, "b.conf:4: warning:…comment")
	r1 := a.Sources[0]
	got := slices.Concat(r1.Channels, r1.Optional, []string{
		r1.Interceptors[0].Name, r1.Interceptors[0].Type(), all["i2"].Text, all["r1"].Headers["f1.k"], a.Sinks[0].Channel, a.Sinks[1].Channel,
	})
	if want := strings.Fields("c2 c1 c2 i2 static two v c2 c1"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	dir, err := os.Getwd()
	if want := []Path{{"dir", filepath.Join(dir, "spool")}}; err != nil || !slices.Equal(a.Channels[1].Paths(), want) {
		t.Errorf("paths: got %v, want %v (%v)", a.Channels[1].Paths(), want, err)
	}
}

func TestLoadRefusesMissingAndOversizedFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.conf")
	if _, err := Load([]string{path}, Host{}); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("missing file: %v", err)
	}
	if err := os.WriteFile(path, make([]byte, MaxFileSize+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load([]string{path}, Host{}); err == nil || !strings.Contains(err.Error(), "4 MiB") {
		t.Errorf("oversized file: %v", err)
	}
}

func TestReference(t *testing.T) {
	keys := testTypes()["sink"].Reference()[0].Keys
	want := KeyDoc{Name: "hdfs.batchSize", OldNames: []string{"txnEventMax"}, Type: "integer", Default: "100", Help: "Events a batch.", Min: 1, Max: 1000}
	if !slices.ContainsFunc(keys, func(k KeyDoc) bool { return reflect.DeepEqual(k, want) }) {
		t.Errorf("%+v is not among %+v", want, keys)
	}
	if !keys[0].Unused || keys[0].Help != "no threads" || !keys[1].Refused {
		t.Errorf("unused and refused keys: %+v", keys[:2])
	}
}

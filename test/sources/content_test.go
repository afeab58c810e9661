package sources

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

func TestFilesAsApplicationsWriteThem(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ charset, in, want string }{
		"CRLF":                  {"UTF-8", "a\r\nb\rc\r\r\n\r\n", "a\nb\rc\r\n\n"},
		"mark":                  {"UTF-8", "\xef\xbb\xbfa\nb\n", "a\nb\n"},
		"only a mark":           {"UTF-8", "\xef\xbb\xbf", ""},
		"blank lines":           {"UTF-8", "\n\na\n\n", "\n\na\n\n"},
		"not UTF-8":             {"UTF-8", "caf\xe9\x00\xff\n", "caf\xe9\x00\xff\n"},
		"GBK":                   {"GBK", "\xc8\xd5\xd6\xbe\r\nok\n", "日志\nok\n"},
		"mark overrides GBK":    {"GBK", "\xef\xbb\xbf日志\n", "日志\n"},
		"UTF-16 by its mark":    {"UTF-8", "\xff\xfe\x0a\x4e\r\x00\n\x00a\x00\n\x00", "上\na\n"},
		"UTF-16 with mark":      {"UTF-16", "\xfe\xff\x4e\x00\x0a\x05\x00\n", "一ਅ\n"},
		"UTF-16LE without mark": {"UTF-16LE", "\x05\x0a\x00\x4e\n\x00", "ਅ一\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlow(t, key("inputCharset = "+c.charset))
			// The first run finds the file cut inside a character or line end.
			f.Write("in/a.log", c.in[:len(c.in)-1])
			f.Once()
			f.Append("in/a.log", c.in[len(c.in)-1:])
			if log := f.Once().Log(); strings.Contains(log, "unfinished") {
				t.Error("a line is said to be unfinished")
			}
			f.WantText("out", c.want)
		})
	}
}

func TestUnknownCharsetIsAnError(t *testing.T) {
	f := newFlow(t, key("inputCharset = UTF-9"))
	f.Command("check", "-f", "agent.conf").WantStatus(1).WantSaid(`"UTF-9" is not a known charset`)
}

func TestSinglePassLeavesAnUnfinishedLine(t *testing.T) {
	f := newFlow(t, key("partialLineTimeout = 1"))
	f.Write("in/a.log", "one\ntw")
	f.Once().WantSaid("1 unfinished last lines waiting", f.Path("in/a.log"))
	f.WantText("out", "one\n")
	f.Append("in/a.log", "o\n")
	f.Once()
	f.WantText("out", "one\ntwo\n")
}

func TestWriterThatPausesInALine(t *testing.T) {
	f := newFlow(t, key("idleTimeout = 0"), key("partialLineTimeout = 0"))
	f.Write("in/a.log", "one\ntw")
	agent := f.Start()
	f.AwaitText("out", "one\n")
	f.Write("in/b.log", "other\n")
	f.AwaitText("out", "one\nother\n")
	f.Append("in/a.log", "o\n")
	f.finish(agent, "one\nother\ntwo\n")
}

func TestUnfinishedLineIsSentAfterItsTimeout(t *testing.T) {
	f := newFlow(t, key("partialLineTimeout = 50"))
	f.Write("in/a.log", "one")
	agent := f.Start()
	f.AwaitText("out", "one\n")
	agent.Stop().WantSaid("1 lines sent without their line end")
	f.Append("in/a.log", "\r\ntwo\n")
	f.Once()
	f.WantText("out", "one\ntwo\n")
}

func TestLongestLineIsOneEvent(t *testing.T) {
	f := newFlow(t)
	longest := strings.Repeat("x", 8<<20)
	f.Write("in/a.log", "one\n"+longest+"\r\n"+longest+"y\r\ntwo\n")
	f.Once().WantSaid("3 received, 1 set aside")
	f.WantText("out", "one\n"+longest+"\ntwo\n")
	if got := f.onlyReject(); got != longest+"y" {
		t.Errorf("set aside %d bytes", len(got))
	}
}

// wantPeakMemory fails the test if the running agent has ever held more.
func (f flow) wantPeakMemory(agent *rig.Process, megabytes int) {
	f.T.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", agent.PID()))
	rig.Must(f.T, err)
	peak, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
	rig.Must(f.T, err)
	if peak>>10 > megabytes {
		f.T.Errorf("the agent held %d MB", peak>>10)
	}
}

func TestHugeLineIsSetAsideInBoundedMemory(t *testing.T) {
	needProc(t)
	f := newFlow(t)
	f.Write("in/a.log", "one\n"+strings.Repeat("x", 128<<20))
	agent := f.Start()
	f.AwaitText("out", "one\n")
	f.Append("in/a.log", "\ntwo\n")
	f.AwaitText("out", "one\ntwo\n")
	f.wantPeakMemory(agent, 96)
	f.Command("rejects", "list", "-n", "a1").WantStatus(0).WantSaid("has 134217728 bytes")
}

// byOffset gives each event a folder, named by its offset.
const byOffset = "a1.sources.r1.byteOffsetHeader = true\na1.sinks.k1.hdfs.path = file://@DIR@/out/%{byteoffset}"

func TestMultiline(t *testing.T) {
	t.Parallel()
	const trace = "E boom\n\tat a\n\tat b\n"
	for name, c := range map[string]struct {
		config string
		events []string
	}{
		"start pattern":    {key(`multiline.startPattern = ^[IE] `), []string{"\tstray\n", "I ok\n", trace}},
		"continue pattern": {key(`multiline.continuePattern = ^\\s`), []string{"\tstray\n", "I ok\n", trace}},
		"most lines": {key(`multiline.continuePattern = ^\\s`) + "\n" + key("multiline.maxLines = 2"),
			[]string{"\tstray\n", "I ok\n", "E boom\n\tat a\n", "\tat b\n"}},
		"most bytes": {key(`multiline.continuePattern = ^\\s`) + "\n" + key("maxLineBytes = 12"),
			[]string{"\tstray\n", "I ok\n", "E boom\n\tat a\n", "\tat b\n"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFlow(t, byOffset, c.config, key("multiline.timeout = 50"))
			text := strings.Join(c.events, "")
			f.Write("in/a.log", text)
			f.finish(f.Start(), text)
			offset := 0
			for _, event := range c.events {
				f.WantText(fmt.Sprint("out/", offset), event)
				offset += len(event)
			}
		})
	}
}

func TestOpenEntryIsNotSplitByARestartOrABlock(t *testing.T) {
	start := key("multiline.startPattern = ^E")
	f := newFlow(t, start, key("multiline.timeout = 3600000"))
	entries := strings.Repeat("E boom\n"+rig.Lines(0, 99), 3000)
	f.Write("in/a.log", entries+"E last\n\tat a\n")
	agent := f.Start()
	f.AwaitText("out", entries)
	agent.Stop().WantSaid("3000 received")
	f.Append("in/a.log", "\tat b\n")
	f.configure(start, key("multiline.timeout = 50"))
	f.Once().WantSaid("source r1: 1 received")
	f.WantText("out", entries+"E last\n\tat a\n\tat b\n")
}

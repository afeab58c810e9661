package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-agent/sluice/test/rig"
)

func fileRig(t *testing.T, keys ...string) *rig.Rig {
	return newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink, under("sinks.k1", keys...))
}

func linesPerFile(r *rig.Rig) (counts []int) {
	for _, name := range r.Files("out") {
		data, err := os.ReadFile(r.Path("out/" + name))
		rig.Must(r.T, err)
		counts = append(counts, strings.Count(string(data), "\n"))
	}
	return counts
}

func wantNames(r *rig.Rig, dir string, patterns ...string) {
	r.T.Helper()
	if names := strings.Join(r.Files(dir), " "); !regexp.MustCompile("^" + strings.Join(patterns, " ") + "$").MatchString(names) {
		r.T.Fatalf("the files are %q, want %q", names, patterns)
	}
}

func TestFilesRollByCountAndByBodyBytes(t *testing.T) {
	// Each body has 14 bytes, and a file is full once it has reached the size.
	for keys, want := range map[string][]int{
		"hdfs.rollCount = 4":                     {4, 4, 2},
		"hdfs.rollCount = 5":                     {5, 5},
		"hdfs.rollSize = 42":                     {3, 3, 3, 1},
		"hdfs.rollSize = 43":                     {4, 4, 2},
		"hdfs.rollSize = 1":                      {1, 1, 1, 1, 1, 1, 1, 1, 1, 1},
		"hdfs.rollSize = 99, hdfs.rollCount = 6": {6, 4},
	} {
		t.Run(keys, func(t *testing.T) {
			r := fileRig(t, strings.Split(keys, ", ")...)
			r.Write("in/a.log", rig.Lines(0, 10))
			r.Once()
			wantEqual(t, "lines per file", linesPerFile(r), want)
			r.WantText("out", rig.Lines(0, 10))
		})
	}
}

func TestCounterStartsAtTheClockAndRisesByOne(t *testing.T) {
	r := fileRig(t, "hdfs.rollCount = 1")
	r.Write("in/a.log", rig.Lines(0, 300))
	began := time.Now().UnixMilli()
	r.Once()
	names := r.Files("out")
	first, err := strconv.ParseInt(strings.TrimPrefix(names[0], "FlumeData."), 10, 64)
	if err != nil || first < began || first > time.Now().UnixMilli()+1 || names[len(names)-1] != fmt.Sprint("FlumeData.", first+299) {
		t.Fatalf("%d files from %s to %s, begun at %d", len(names), names[0], names[len(names)-1], began)
	}
}

func TestTimersCloseAFileAndMakeNoEmptyOne(t *testing.T) {
	for _, key := range []string{"hdfs.rollInterval = 1", "hdfs.idleTimeout = 1"} {
		t.Run(key, func(t *testing.T) {
			r := fileRig(t, key)
			p := r.Start()
			for n := 1; n <= 2; n++ {
				r.Append("in/a.log", rig.Lines(n-1, n))
				r.Await("a closed file", func() bool { return r.Text("out") == rig.Lines(0, n) && len(inUse(r, "out")) == 0 })
			}
			p.Stop()
			wantEqual(t, "lines per file", linesPerFile(r), []int{1, 1})
		})
	}
}

func TestNamesOfOpenAndClosedFiles(t *testing.T) {
	for keys, want := range map[string][2]string{
		"hdfs.filePrefix = a/b-":                          {`a/b-\.\d{13}\.tmp`, `a/b-\.\d{13}`},
		"hdfs.inUsePrefix = _, hdfs.fileSuffix = .txt":    {`_FlumeData\.\d{13}\.txt\.tmp`, `FlumeData\.\d{13}\.txt`},
		"hdfs.inUseSuffix = .open":                        {`FlumeData\.\d{13}\.open`, `FlumeData\.\d{13}`},
		"hdfs.emptyInUseSuffix = true":                    {`FlumeData\.\d{13}`, `FlumeData\.\d{13}`},
		"hdfs.fileType = SequenceFile, hdfs.codeC = gzip": {`FlumeData\.\d{13}\.gz\.tmp`, `FlumeData\.\d{13}\.gz`},
		"type = file_roll, sink.directory = out":          {`\d{13}-1`, `\d{13}-1`},
		"type = file_roll, sink.directory = out, sink.pathManager = rolltime, sink.pathManager.prefix = p-, sink.pathManager.extension = log": {`p-2\d{13}-1\.log`, `p-2\d{13}-1\.log`},
	} {
		t.Run(keys[:min(len(keys), 50)], func(t *testing.T) {
			r := fileRig(t, strings.Split(keys, ", ")...)
			r.Write("in/a.log", rig.Lines(0, 1))
			p := r.Start()
			r.Await("a file", func() bool { return r.Text("out") != "" })
			wantNames(r, "out", want[0])
			p.Stop()
			wantNames(r, "out", want[1])
		})
	}
}

func TestFileRollStartsANewFileEachInterval(t *testing.T) {
	r := fileRig(t, "type = file_roll", "sink.directory = out", "sink.rollInterval = 1")
	p := r.Start()
	n := 0
	r.Await("a second file", func() bool {
		r.Append("in/a.log", rig.Lines(n, n+1))
		n++
		return len(r.Files("out")) > 1
	})
	r.AwaitText("out", rig.Lines(0, n))
	p.Stop()
	if names := r.Files("out"); strings.TrimSuffix(names[0], "-1")+"-2" != names[1] {
		t.Fatalf("the files are %v", names)
	}
}

func TestGzipStreamIsReadAsOne(t *testing.T) {
	r := fileRig(t, "hdfs.fileType = CompressedStream", "hdfs.codeC = gzip")
	r.Write("in/a.log", rig.Lines(0, 300_000))
	r.Once()
	wantNames(r, "out", `FlumeData\.\d+\.gz`)
	reader, err := gzip.NewReader(strings.NewReader(r.Text("out")))
	rig.Must(t, err)
	text, err := io.ReadAll(reader)
	if err != nil || string(text) != rig.Lines(0, 300_000) {
		t.Fatal(err, rig.Difference(string(text), rig.Lines(0, 300_000)))
	}
}

// groups gives source r1 a file group for each value, in/<n>.log, whose events
// have that value in the header.
func groups(header string, values ...string) string {
	var names, keys []string
	for n, value := range values {
		names = append(names, fmt.Sprint("g", n))
		keys = append(keys, fmt.Sprintf("filegroups.g%d = in/%d.log", n, n), fmt.Sprintf("headers.g%d.%s = %s", n, header, value))
	}
	return under("sources.r1", append(keys, "filegroups = "+strings.Join(names, " "))...)
}

// The last second of 5 March 2024 in India, and the next.
const beforeMidnight, afterMidnight = "1709663399000", "1709663400000"

func TestTheEventsTimeAndTheZoneChooseTheFolder(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink, groups("timestamp", beforeMidnight, afterMidnight),
		under("sinks.k1", "hdfs.path = file://@DIR@/out/%Y-%m-%d/%H%M", "hdfs.timeZone = Asia/Kolkata", "hdfs.round = true", "hdfs.roundUnit = hour"))
	p := r.Start()
	r.Write("in/1.log", "new day\n")
	r.AwaitText("out", "new day\n")
	r.Write("in/0.log", "late\n")
	r.AwaitText("out", "late\nnew day\n")
	p.Stop()
	wantNames(r, "out", `2024-03-05/2300/FlumeData\.\d+`, `2024-03-06/0000/FlumeData\.\d+`)
}

func TestAFolderThatCannotBeWrittenHoldsBackOnlyItsOwnEvents(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink, groups("day", "1", "2", "3"), under("sinks.k1", "hdfs.path = file://@DIR@/out/%{day}"))
	for n := range 3 {
		r.Write(fmt.Sprintf("in/%d.log", n), rig.Lines(10*n, 10*n+10))
	}
	r.Write("out/2", "")
	p := r.Start().AwaitLog("cannot deliver").WantSaid(r.Path("out/2"))
	r.AwaitText("out", rig.Lines(0, 10)+rig.Lines(20, 30))
	rig.Must(t, os.Remove(r.Path("out/2")))
	r.AwaitText("out", rig.Lines(0, 30))
	p.Stop()
	wantEqual(t, "lines per file", linesPerFile(r), []int{10, 10, 10})
}

func TestEventsWithoutATimestampUseTheTimeOfReading(t *testing.T) {
	r := fileRig(t, "hdfs.path = file://@DIR@/out/%Y")
	r.Write("in/a.log", rig.Lines(0, 3))
	r.Once().WantSaid("3 without a timestamp")
	wantNames(r, "out", `2\d\d\d/FlumeData\.\d+`)
}

func TestHeadersCannotLeadOutOfTheFolder(t *testing.T) {
	values := []string{"../../escaped", "..", "/../..", "a:b", strings.Repeat("x", 300), `a\u0000b`}
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink, groups("h", values...),
		under("sinks.k1", "hdfs.path = file://@DIR@/top/middle/out/%{h}", "hdfs.filePrefix = %{h}"))
	for n := range values {
		r.Write(fmt.Sprintf("in/%d.log", n), "line\n")
	}
	r.Once().WantSaid("6 with a header escaped")
	r.WantText("top/middle/out", strings.Repeat("line\n", len(values)))
	r.WantText("top", r.Text("top/middle/out"))
}

func TestTheLeastRecentlyUsedFileMakesRoom(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink, groups("h", "a", "b", "c"),
		under("sinks.k1", "hdfs.path = file://@DIR@/out/%{h}", "hdfs.maxOpenFiles = 2"))
	p := r.Start()
	for i, n := range []int{0, 1, 0, 2} {
		r.Append(fmt.Sprintf("in/%d.log", n), "line\n")
		r.AwaitText("out", strings.Repeat("line\n", i+1))
	}
	r.Await("a closed file", func() bool { return len(inUse(r, "out")) == 2 })
	wantNames(r, "out", `a/\S+\.tmp`, `b/FlumeData\.\d+`, `c/\S+\.tmp`)
	p.Stop()
}

func TestMoreBucketsThanDescriptors(t *testing.T) {
	r := fileRig(t, "hdfs.path = file://@DIR@/out/%{byteoffset}")
	r.Append("agent.conf", under("sources.r1", "byteOffsetHeader = true"))
	r.Wrapper = []string{"/bin/sh", "-c", `ulimit -n 256 && exec "$0" "$@"`}
	r.Write("in/a.log", rig.Lines(0, 600))
	r.Once()
	if n := len(r.Files("out")); n != 600 || len(r.Text("out")) != len(rig.Lines(0, 600)) {
		t.Fatalf("%d files with %d bytes", n, len(r.Text("out")))
	}
}

func TestAKilledAgentsFileIsCutBackAndRenamed(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink)
	r.Write("in/a.log", rig.Lines(0, 10))
	p := r.Start()
	r.AwaitText("out", rig.Lines(0, 10))
	p.Kill()
	r.Append(path.Join("out", r.Files("out")[0]), "a torn li")
	r.Append("in/a.log", rig.Lines(10, 20))
	r.Once()
	r.WantText("out", rig.Lines(0, 20))
	wantEqual(t, "in-use files", inUse(r, "out"), nil)
}

func TestAFinalNameThatIsTakenMeanwhileIsNotOverwritten(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.FileChannel, rig.TextSink)
	r.Write("in/a.log", "ours\n")
	p := r.Start()
	r.AwaitText("out", "ours\n")
	r.Write(path.Join("out", strings.TrimSuffix(r.Files("out")[0], ".tmp")), "theirs\n")
	p.Stop()
	r.WantText("out", "theirs\nours\n")
	wantEqual(t, "in-use files", inUse(r, "out"), nil)
}

func TestAnAbsolutePathWithoutAFileSystemStopsTheStart(t *testing.T) {
	r := fileRig(t, "hdfs.path = @DIR@/out")
	r.Env = []string{"HADOOP_CONF_DIR=" + r.Path("none")}
	r.Write("in/a.log", rig.Lines(0, 3))
	r.Start("--once").WantStatus(1).WantSaid("fs.defaultFS", "file://")
	r.WantText("out", "")
	r.Once("-Dfs.defaultFS=file:///")
	r.WantText("out", rig.Lines(0, 3))
}

func TestRiskyFileSettingsAreWarnedOf(t *testing.T) {
	for keys, says := range map[string]string{
		"hdfs.rollCount =":                         "at most 10 events",
		"hdfs.rollSize =":                          "1024 bytes",
		"hdfs.rollInterval = 0":                    "keeps its in-use name",
		"hdfs.fileType =, hdfs.writeFormat = Text": "DataStream",
		"hdfs.timeZone = UTC+8":                    "GMT+8",
		"hdfs.filePrefix = %F":                     "%F",
		"hdfs.fileType = CompressedStream, hdfs.codeC = gzip, hdfs.fileSuffix = .log": "replaces the extension .gz",
	} {
		t.Run(says, func(t *testing.T) {
			fileRig(t, strings.Split(keys, ", ")...).Command("check", "-f", "agent.conf").WantStatus(0).WantSaid(says)
		})
	}
}

func TestTheOpenFileOfAMemoryChannelThatWasRenamedIsFinished(t *testing.T) {
	r := newRig(t, rig.TailSource, rig.MemoryChannel, rig.TextSink)
	r.Write("in/a.log", rig.Lines(0, 10))
	p := r.Start()
	r.AwaitText("out", rig.Lines(0, 10))
	p.Kill()
	r.Config(strings.ReplaceAll(rig.TailSource+rig.MemoryChannel+rig.TextSink, "c1", "renamed"))
	r.Once()
	wantEqual(t, "in-use files", inUse(r, "out"), nil)
	if text := r.Text("out"); text != rig.Lines(0, 10) && text != rig.Lines(0, 10)+rig.Lines(0, 10) {
		t.Fatalf("delivered %q", text)
	}
}

func TestAnOpenFileThatIsDeletedFailsTheRun(t *testing.T) {
	for _, keys := range []string{"type = hdfs", "type = file_roll, sink.directory = out"} {
		t.Run(keys, func(t *testing.T) {
			r := fileRig(t, strings.Split(keys, ", ")...)
			r.Write("in/a.log", "first\n")
			p := r.Start()
			r.AwaitText("out", "first\n")
			// Either the line is acknowledged by now and the loss reported, or it is written again.
			rig.Must(t, os.Remove(r.Path("out/"+r.Files("out")[0])))
			p.Signal(syscall.SIGTERM)
			if p.Wait() != 0 {
				p.WantSaid("may be lost")
				return
			}
			r.Once()
			r.WantText("out", "first\n")
		})
	}
}

package crash

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/test/rig"
)

// line returns line n of an input file, without its line end. It ends in a
// checksum, so that neither a part of a line nor two joined parts pass for one.
func line(file string, n int) string {
	text := fmt.Sprintf("%s %d %s", file, n, strings.Repeat("x", n*37%150))
	return fmt.Sprintf("%s %08x", text, crc32.ChecksumIEEE([]byte(text)))
}

// faults are the ways in which an output can be wrong.
type faults struct {
	lost, repeated, torn, outOfOrder, inUse int
}

func (f faults) String() string {
	return fmt.Sprintf("%d lost, %d repeated, %d torn, %d out of order, %d files in use", f.lost, f.repeated, f.torn, f.outOfOrder, f.inUse)
}

// A tally compares an output with what was written.
type tally struct {
	faults
	seen map[string][]bool
	// highest is the highest line so far of each input file in each lane.
	highest map[[2]string]int
}

// newTally takes the number of lines in each input file.
func newTally(written map[string]int) *tally {
	t := &tally{seen: map[string][]bool{}, highest: map[[2]string]int{}}
	for file, lines := range written {
		t.seen[file] = make([]bool, lines)
		t.lost += lines
	}
	return t
}

// add counts an event. A lane is a part of the output in which order is
// promised: a partition, or the files of one sink and bucket.
func (t *tally) add(lane, event string) {
	file, rest, _ := strings.Cut(event, " ")
	number, _, _ := strings.Cut(rest, " ")
	n, err := strconv.Atoi(number)
	switch key := [2]string{lane, file}; {
	case err != nil || n < 0 || n >= len(t.seen[file]) || event != line(file, n):
		t.torn++
	case t.seen[file][n]:
		t.repeated++
	default:
		t.seen[file][n] = true
		t.lost--
		if n < t.highest[key] {
			t.outOfOrder++
		}
		t.highest[key] = max(t.highest[key], n)
	}
}

// addText counts the lines of a file. A last one without its end is torn.
func (t *tally) addText(lane, text string) {
	for l := range strings.Lines(text) {
		if event, whole := strings.CutSuffix(l, "\n"); whole {
			t.add(lane, event)
		} else {
			t.torn++
		}
	}
}

// A count of zero proves something only if each fault, planted in real files, is counted.
func TestEachFaultIsCounted(t *testing.T) {
	a0, a1, a2 := line("a", 0)+"\n", line("a", 1)+"\n", line("a", 2)+"\n"
	type folder = map[string]string
	packed := gzipped(t, a0+a1+a2)
	for name, c := range map[string]struct {
		files folder
		want  faults
	}{
		"none":                    {folder{"f.9": a0 + a1, "f.10": a2}, faults{}},
		"none, in two lanes":      {folder{"f.1": a1, "g.1": a0 + a2}, faults{}},
		"no output":               {folder{}, faults{lost: 3}},
		"last line missing":       {folder{"f.1": a0 + a1}, faults{lost: 1}},
		"line in two files":       {folder{"f.1": a0 + a1, "g.1": a1 + a2}, faults{repeated: 1}},
		"line in two halves":      {folder{"f.1": a0 + a1[:9] + "\n" + a1[9:] + a2}, faults{lost: 1, torn: 2}},
		"half a line, then whole": {folder{"f.1": a0 + a1[:9], "f.2": a1 + a2}, faults{torn: 1}},
		"no line end":             {folder{"f.1": a0 + a1 + line("a", 2)}, faults{lost: 1, torn: 1}},
		"changed byte":            {folder{"f.1": a0 + strings.Replace(a1, "x", "y", 1) + a2}, faults{lost: 1, torn: 1}},
		"line never written":      {folder{"f.1": a0 + a1 + a2 + line("a", 3) + "\n"}, faults{torn: 1}},
		"empty file":              {folder{"f.1": a0 + a1 + a2, "f.2": ""}, faults{torn: 1}},
		"gzip without its end":    {folder{"f.1.gz": packed[:len(packed)-4]}, faults{torn: 1}},
		"SequenceFile cut short":  {folder{"f.1": a0 + a1 + a2, "f.2": "SEQ\x06\x21org"}, faults{torn: 1}},
		"lines swapped":           {folder{"f.1": a0 + a2 + a1}, faults{outOfOrder: 1}},
		"files swapped":           {folder{"f.1": a2, "f.2": a0 + a1}, faults{outOfOrder: 2}},
		"stranded file":           {folder{"f.1": a0 + a1, "f.2.tmp": a2}, faults{lost: 1, inUse: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			for name, content := range c.files {
				r.Write("out/"+name, content)
			}
			if got := count(localFolder{r, "out"}, map[string]int{"a": 3}); got != c.want {
				t.Errorf("counted %v; want %v", got, c.want)
			}
		})
	}
}

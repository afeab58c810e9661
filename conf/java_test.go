//go:build integration

package conf

import (
	"encoding/hex"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Text that needs none of the repairs for pasted files parses as in Java.
func TestParseAgreesWithJava(t *testing.T) {
	pieces := []string{
		"a", "key", "x.y", "t", "n", "中", " ", "  ", "\t", "\f", "=", ":", "#", "!", `"`, "\n", "\r", "\r\n",
		`\`, `\\`, "\\\n", "\\\r\n", `-\u0041`, `-\uD83D\uDE00`,
	}
	texts := slices.Sorted(maps.Keys(javaSyntax))
	random := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		var text strings.Builder
		for range random.IntN(25) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if !strings.Contains(text.String(), `:\`) { // which may be read as a Windows path
			texts = append(texts, text.String())
		}
	}
	var input strings.Builder
	for _, text := range texts {
		input.WriteString(hex.EncodeToString([]byte(text)) + "\n")
	}
	java := exec.CommandContext(t.Context(), "java", "testdata/DumpProperties.java")
	java.Stdin, java.Stderr = strings.NewReader(input.String()), os.Stderr
	output, err := java.Output()
	if err != nil {
		t.Fatalf("run java: %v", err)
	}
	lines := slices.Collect(strings.Lines(string(output)))
	if len(lines) != len(texts) {
		t.Fatalf("java answered %d of %d texts", len(lines), len(texts))
	}
	// Java makes an empty pair of a lone backslash at the end of the text.
	empty := func(pair string) bool { return pair == "=" }
	for i, text := range texts {
		var got []string
		for e := range parse("x.conf", text) {
			got = append(got, hex.EncodeToString([]byte(e.key))+"="+hex.EncodeToString([]byte(e.text)))
		}
		got, want := slices.DeleteFunc(got, empty), slices.DeleteFunc(strings.Fields(lines[i]), empty)
		if !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, Java gives %q", text, got, want)
		}
	}
}

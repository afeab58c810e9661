package exec

import (
	"io"
	"strings"
	"testing"
)

func FuzzLineFeeds(f *testing.F) {
	f.Add("a\r", "\nb\r\r\n\n", "c")
	f.Add("a\r", "\n", "\n")
	f.Add("\r", "b", "\n")
	f.Fuzz(func(t *testing.T, first, second, third string) {
		got, err := io.ReadAll(&lineFeeds{r: io.MultiReader(strings.NewReader(first), strings.NewReader(second), strings.NewReader(third))})
		if want := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(first + second + third); err != nil || string(got) != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

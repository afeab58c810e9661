package interceptor_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-agent/sluice/component"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/event"
	"github.com/sluice-agent/sluice/interceptor"
	_ "github.com/sluice-agent/sluice/interceptor/host"
	_ "github.com/sluice-agent/sluice/interceptor/static"
	_ "github.com/sluice-agent/sluice/interceptor/timestamp"
	"github.com/sluice-agent/sluice/internal/hostname"
)

// configure returns the interceptor with these keys, which blanks separate.
func configure(t *testing.T, keys string) interceptor.Interceptor {
	text := "a.sources = r\na.channels = c\na.channels.c.type = memory\na.sources.r.type = exec\na.sources.r.channels = c\na.sources.r.interceptors = i\n"
	for key := range strings.FieldsSeq(keys) {
		text += "a.sources.r.interceptors.i." + key + "\n"
	}
	path := filepath.Join(t.TempDir(), "a.conf")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	file, err := conf.Load([]string{path}, conf.Host{})
	if err != nil {
		t.Fatal(err)
	}
	intercept, ok := interceptor.Types.Configure(file.Agent("a").Sources[0].Interceptors[0])
	if !ok {
		t.Fatal("the keys were refused")
	}
	return intercept
}

func TestInterceptors(t *testing.T) {
	// Where this machine's name does not resolve, events keep what they had.
	found := func(value string, err error) []string {
		if err != nil {
			return []string{"old", ""}
		}
		return []string{value, value}
	}
	ip, name := found(hostname.IP()), found(hostname.FQDN())
	for keys, c := range map[string]struct {
		header string
		want   []string // for an event that has the header, and one that has not
	}{
		"type=timestamp": {"timestamp", []string{"1700000000123", "1700000000123"}},
		"type=timestamp headerName=t preserveExisting=true": {"t", []string{"old", "1700000000123"}},
		"type=static": {"key", []string{"old", "value"}},
		"type=static key=dc value=east preserveExisting=false":      {"dc", []string{"east", "east"}},
		"type=org.apache.flume.interceptor.HostInterceptor$Builder": {"host", ip},
		"type=host useIP=false hostHeader=h":                        {"h", name},
		"type=host preserveExisting=true":                           {"host", []string{"old", ip[1]}},
	} {
		t.Run(keys, func(t *testing.T) {
			b := event.Of("a", "b")
			b.Received = 1700000000123
			b.SetColumn(c.header, []event.Value{{Text: "old", Present: true}, {}})
			configure(t, keys)(&component.Env{Log: slog.New(slog.DiscardHandler)}, b)
			if got := []string{b.HeaderMap(0)[c.header], b.HeaderMap(1)[c.header]}; !slices.Equal(got, c.want) || len(b.HeaderMap(0)) != 1 {
				t.Errorf("got %v and %v, want %s to be %q", b.HeaderMap(0), b.HeaderMap(1), c.header, c.want)
			}
		})
	}
}

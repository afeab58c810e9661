package cli

import (
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/sluice-agent/sluice/agent"
	"github.com/sluice-agent/sluice/component"
)

// describe lists a component's counters, its main ones first.
func describe(s agent.Status) string {
	names := map[string][]string{
		"source":  {component.Received},
		"channel": {component.Received, component.Delivered},
		"sink":    {component.Delivered},
	}[s.Kind]
	for _, name := range slices.Sorted(maps.Keys(s.Counters)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	var parts []string
	for _, name := range names {
		parts = append(parts, fmt.Sprintf("%d %s", s.Counters[name], name))
	}
	if s.Waiting > 0 {
		parts = append(parts, fmt.Sprintf("%d undelivered", s.Waiting))
	}
	return strings.Join(parts, ", ")
}

func printSummary(out io.Writer, all []agent.Status, took time.Duration) error {
	var text strings.Builder
	for _, s := range all {
		fmt.Fprintf(&text, "%s %s: %s\n", s.Kind, s.Name, describe(s))
	}
	_, err := fmt.Fprintf(out, "%stook %v\n", &text, took.Round(time.Millisecond))
	return err
}

func logSummary(log *slog.Logger, all []agent.Status) {
	for _, s := range all {
		log.Info("stopped", s.Kind, s.Name, "events", describe(s))
	}
}

// A screen is where the log goes. On a terminal it keeps a line of progress below it.
type screen struct {
	file *os.File

	mu       sync.Mutex
	progress *time.Timer // nil while none is shown
}

const (
	clearLine        = "\r\x1b[K"
	progressInterval = 200 * time.Millisecond
)

func newScreen(file *os.File) *screen {
	return &screen{file: file}
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress != nil {
		s.draw("")
	}
	return s.file.Write(data)
}

func (s *screen) draw(line string) {
	if width, _, err := term.GetSize(int(s.file.Fd())); err == nil && width > 0 {
		line = line[:min(len(line), width-1)]
	}
	_, _ = s.file.WriteString(clearLine + line) // progress is not worth failing for
}

func (s *screen) showProgress(a *agent.Agent) {
	if !term.IsTerminal(int(s.file.Fd())) {
		return
	}
	began := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress = time.AfterFunc(0, func() {
		totals := map[string]int64{}
		for _, status := range a.Status() {
			totals["waiting"] += int64(status.Waiting)
			totals[status.Kind+component.Received] += status.Counters[component.Received]
			totals[status.Kind+component.Delivered] += status.Counters[component.Delivered]
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.progress != nil {
			s.draw(fmt.Sprintf("%d read, %d delivered, %d waiting, %v", totals["source"+component.Received],
				totals["sink"+component.Delivered], totals["waiting"], time.Since(began).Round(time.Second)))
			s.progress.Reset(progressInterval)
		}
	})
}

func (s *screen) hideProgress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress != nil {
		s.progress.Stop()
		s.progress = nil
		s.draw("")
	}
}

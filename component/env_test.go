package component

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-agent/sluice/reject"
)

func newEnv() (*Env, *strings.Builder) {
	log := &strings.Builder{}
	return &Env{Kind: "sink", Name: "k1", Log: slog.New(slog.NewTextHandler(log, nil))}, log
}

func TestWarningComesOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, log := newEnv()
		for n := range 150 {
			env.Warn("often", slog.Int("n", n))
			time.Sleep(time.Second)
		}
		env.Warn("other")
		if strings.Count(log.String(), "often") != 3 || !strings.Contains(log.String(), "other") {
			t.Fatal(log)
		}
	})
}

func TestRetryBacksOffAndLogsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, log := newEnv()
		const outage = 90 * time.Second
		began, tries := time.Now(), 0
		err := env.Retry(t.Context(), "work", func() error {
			if tries++; time.Since(began) < outage {
				return fmt.Errorf("cause %c", 'A'+tries)
			}
			return nil
		})
		if late := time.Since(began) - outage; err != nil || tries > 50 || late > longestWait {
			t.Errorf("error %v after %d tries, %v late", err, tries, late)
		}
		if strings.Count(log.String(), "cannot work") != 2*loggedCauses || !strings.Contains(log.String(), "able to work again") {
			t.Error(log)
		}
	})
}

func TestRetryTriesOnceAfterItsContextHasEnded(t *testing.T) {
	env, _ := newEnv()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	tries := 0
	if err := env.Retry(ctx, "work", func() error { tries++; return io.ErrClosedPipe }); tries != 1 || !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("%d tries, error %v", tries, err)
	}
}

func TestSetAsideCountsAllThatMayBeAcknowledged(t *testing.T) {
	env, _ := newEnv()
	env.Rejects = reject.NewStore(t.TempDir())
	add := func(id string) error {
		return env.SetAside(reject.Event{ID: id}, io.NewSectionReader(strings.NewReader("body"), 0, 4))
	}
	kept := add("a")
	env.Rejects.Limit = 1
	refused := add("b")
	env.Rejects.DropWhenFull = true
	if dropped := add("c"); kept != nil || refused == nil || dropped != nil {
		t.Fatalf("kept: %v; refused: %v; dropped: %v", kept, refused, dropped)
	}
	if got := env.Counters(); got[SetAside] != 1 || got["dropped as the set-aside store is full"] != 1 {
		t.Errorf("the counters are %v", got)
	}
	if events, err := env.Rejects.List(); err != nil || len(events) != 1 || events[0].Kind != "sink" || events[0].Component != "k1" {
		t.Errorf("the store has %v, %v", events, err)
	}
}

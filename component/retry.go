package component

import (
	"context"
	"regexp"
	"time"
)

const (
	firstWait   = 20 * time.Millisecond
	longestWait = 3 * time.Second
	// loggedCauses is how many different errors are logged in one quietPeriod.
	loggedCauses = 3
)

// numbers, as in the name of each try's new file, do not make an error a different one.
var numbers = regexp.MustCompile(`\d+`)

// Retry calls try until it succeeds, with growing waits in between. It logs
// failures without flooding, and the recovery. It tries at least once; when ctx
// ends it returns the last error. what is a phrase such as "deliver events".
func (e *Env) Retry(ctx context.Context, what string, try func() error) error {
	var (
		wait   = firstWait
		began  time.Time
		period time.Time
		logged map[string]bool
	)
	for tries := 1; ; tries++ {
		err := try()
		if err == nil {
			if tries > 1 {
				e.Log.Info("able to "+what+" again", "after", time.Since(began).Round(time.Millisecond))
			}
			return nil
		}
		if ctx.Err() != nil {
			return err
		}
		if tries == 1 {
			began = time.Now()
		}
		if time.Since(period) >= quietPeriod {
			period, logged = time.Now(), map[string]bool{}
		}
		if cause := numbers.ReplaceAllString(err.Error(), ""); !logged[cause] && len(logged) < loggedCauses {
			logged[cause] = true
			e.Log.Warn("cannot "+what+"; will keep trying", "error", err, "tries", tries)
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(wait):
		}
		wait = min(2*wait, longestWait)
	}
}

package hostname

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// records answers look-ups in both directions from one table.
type records map[string][]string

func (r records) LookupHost(_ context.Context, key string) ([]string, error) {
	if r[key] == nil {
		return nil, errors.New("no such host")
	}
	return r[key], nil
}

func (r records) LookupAddr(ctx context.Context, key string) ([]string, error) {
	return r.LookupHost(ctx, key)
}

func TestAddressPrefersIPv4(t *testing.T) {
	r := records{"both": {"fd00::1", "192.0.2.1", "192.0.2.2"}, "six": {"fd00::2"}}
	for host, want := range map[string]string{"both": "192.0.2.1", "six": "fd00::2"} {
		if got, err := address(t.Context(), r, host); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", host, got, err, want)
		}
	}
	if _, err := address(t.Context(), r, "other"); err == nil || !strings.Contains(err.Error(), "/etc/hosts") {
		t.Errorf("got %v", err)
	}
}

func TestCanonicalNameMustLeadBack(t *testing.T) {
	r := records{"192.0.2.1": {"a.example."}, "192.0.2.2": {"a.example."}, "a.example": {"192.0.2.1"}}
	for addr, want := range map[string]string{"192.0.2.1": "a.example", "192.0.2.2": "192.0.2.2", "192.0.2.3": "192.0.2.3"} {
		if got := canonical(t.Context(), r, addr); got != want {
			t.Errorf("%s: got %q, want %q", addr, got, want)
		}
	}
}

func TestOnlyFailureIsLookedUpAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		l := &lookup{find: func(context.Context) (string, error) {
			if calls++; calls == 1 {
				return "", errors.New("down")
			}
			return "found", nil
		}}
		for i, want := range []string{"", "", "found", "found", "found"} {
			if got, err := l.get(); got != want || (err == nil) != (want != "") {
				t.Errorf("call %d: got %q, %v", i, got, err)
			}
			time.Sleep(retryAfter * 2 / 3)
		}
		if calls != 2 {
			t.Errorf("%d look-ups, want 2", calls)
		}
	})
}

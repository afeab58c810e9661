package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-agent/sluice/test/services"
)

// usage is what a process has used so far. Memory is in MB of a million bytes.
type usage struct {
	wall, cpu     time.Duration
	rssMB, peakMB float64
}

// readUsage looks at a running process. Its rusage at exit would include the
// shutdown, and a peak inherited from this much larger process.
func readUsage(p *services.Process) (usage, error) {
	u := usage{wall: time.Since(p.Started())}
	// The clock that clock_getcpuclockid gives: every thread, user and system, in nanoseconds.
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^p.PID()<<3|2), &cpu); err != nil {
		return u, fmt.Errorf("read the CPU time of process %d: %w", p.PID(), err)
	}
	u.cpu = time.Duration(cpu.Nano())

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return u, err
	}
	if u.rssMB, err = statusMB(string(status), "VmRSS:"); err != nil {
		return u, err
	}
	u.peakMB, err = statusMB(string(status), "VmHWM:")
	return u, err
}

func statusMB(status, field string) (float64, error) {
	_, rest, _ := strings.Cut(status, field)
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("read %s in the process's status: %w", field, err)
	}
	return kib * 1024 / 1e6, nil
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-agent/sluice/agent"
	"github.com/sluice-agent/sluice/conf"
	"github.com/sluice-agent/sluice/reject"
)

type agentFlags struct {
	configFlags
	logFlags
	options      agent.Options
	dryRun       bool
	rejectsLimit int64
	rejectsDrop  bool
	cpuProfile   string
}

func agentCommand() *cobra.Command {
	var a agentFlags
	cmd := &cobra.Command{
		Use:   "agent -n AGENT -f FILE",
		Short: "Run an agent",
		Long: "Run an agent until SIGTERM or SIGINT; a second signal cuts the drain short.\n" +
			"The options of flume-ng are accepted too.",
		Example: "  sluice agent -n a1 -f flume.conf\n  sluice agent -n a1 -f flume.conf --once",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.run(cmd.OutOrStdout()) },
	}
	flags := cmd.Flags()
	a.configFlags.add(flags)
	a.logFlags.add(flags)
	flags.BoolVar(&a.options.Once, "once", false, "read what is there now, deliver it, print a summary and exit")
	flags.StringVar(&a.options.StateDir, "state-dir", "", "`folder` for set-aside events and the memory channels' positions")
	flags.BoolVar(&a.options.AdoptState, "adopt-state", false, "accept channel folders that were written on another machine")
	flags.DurationVar(&a.options.DrainTimeout, "drain-timeout", 30*time.Second, "how long a stop waits for delivery, and --once for a flow that is stuck")
	flags.Int64Var(&a.rejectsLimit, "rejects-limit", reject.DefaultLimit, "`bytes` of set-aside events at which the flow waits")
	flags.BoolVar(&a.rejectsDrop, "rejects-drop", false, "at that limit, drop and count such events and go on")
	flags.BoolVarP(&a.dryRun, "dryrun", "d", false, "check the config and exit")
	flags.StringVar(&a.cpuProfile, "cpu-profile", "", "write a CPU profile to this `file`")
	return cmd
}

func (a *agentFlags) run(out io.Writer) (err error) {
	if a.dryRun {
		return check(out, &a.configFlags)
	}
	// Signals are caught from the first moment, so that an early one is a clean stop too.
	stop, hurry := onSignals()
	screen := newScreen(os.Stderr)
	log, err := a.newLogger(screen, a.host().Properties)
	if err != nil {
		return err
	}
	if a.cpuProfile != "" {
		stopProfile, profileErr := startProfile(a.cpuProfile)
		if profileErr != nil {
			return profileErr
		}
		defer func() { err = errors.Join(err, stopProfile()) }()
	}
	running, err := a.open(log)
	if err == nil {
		limitMemory()
		began := time.Now()
		if a.options.Once {
			screen.showProgress(running)
		}
		err = running.Run(stop, hurry)
		screen.hideProgress()
		if a.options.Once {
			err = errors.Join(err, printSummary(out, running.Status(), time.Since(began)))
		} else {
			logSummary(log, running.Status())
		}
	}
	if err == nil || errors.As(err, &usageError{}) {
		return err
	}
	for line := range strings.Lines(err.Error()) {
		log.Error(strings.TrimSpace(line))
	}
	return errReported
}

func (a *agentFlags) open(log *slog.Logger) (_ *agent.Agent, err error) {
	o := a.options
	if o.StateDir != "" {
		if o.StateDir, err = filepath.Abs(o.StateDir); err != nil {
			return nil, err
		}
	}
	file, err := a.load(true)
	if err != nil {
		return nil, err
	}
	if names := file.Agents(); a.name == "" && len(names) == 1 {
		a.name = names[0]
	} else if a.name == "" && len(names) > 1 {
		return nil, usageError{fmt.Errorf("name the agent with -n; the config has %v", names)}
	}
	var graph *agent.Graph
	if described := file.Agent(a.name); described != nil {
		graph = agent.Configure(described)
	}
	problems := file.Problems()
	for _, p := range problems {
		level := slog.LevelWarn
		if p.Severity == conf.Error {
			level = slog.LevelError
		}
		log.Log(context.Background(), level, p.String())
	}
	if n := countErrors(problems); n > 0 {
		return nil, fmt.Errorf("not starting, as the config has %s", plural(n, "error"))
	}
	if a.loadedHost.Properties["flume.monitoring.type"] != "" {
		log.Warn("this version of sluice serves no metrics, so -Dflume.monitoring.type has no effect")
	}
	if o.StateDir == "" {
		o.StateDir = defaultStateDir(a.host(), a.name, a.firstFile)
		warnOfOtherStateDirs(log, o.StateDir)
	}
	o.Host, o.Log, o.Rejects = a.loadedHost, log, reject.NewStore(o.StateDir)
	o.Rejects.Limit, o.Rejects.DropWhenFull = a.rejectsLimit, a.rejectsDrop
	return agent.Open(graph, o)
}

// onSignals returns contexts that end at the first and at the second signal to stop.
func onSignals() (first, second context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A reader of the log that goes away must not kill the agent. Ignoring the
	// signal would pass that on to the commands of exec sources.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	go func() {
		<-signals
		endFirst()
		<-signals
		endSecond()
	}()
	return first, second
}

func startProfile(path string) (stop func() error, err error) {
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(f); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return func() error {
		pprof.StopCPUProfile()
		return f.Close()
	}, nil
}

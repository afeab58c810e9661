// Package cli is the sluice command line. A program that registers components
// of its own can call Main too.
package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	// The stock components register themselves.
	_ "github.com/sluice-agent/sluice/channel/file"
	_ "github.com/sluice-agent/sluice/channel/kafka"
	_ "github.com/sluice-agent/sluice/channel/memory"
	_ "github.com/sluice-agent/sluice/interceptor/host"
	_ "github.com/sluice-agent/sluice/interceptor/static"
	_ "github.com/sluice-agent/sluice/interceptor/timestamp"
	_ "github.com/sluice-agent/sluice/sink/fileroll"
	_ "github.com/sluice-agent/sluice/sink/hbase"
	_ "github.com/sluice-agent/sluice/sink/hdfs"
	_ "github.com/sluice-agent/sluice/sink/kafka"
	_ "github.com/sluice-agent/sluice/sink/logger"
	_ "github.com/sluice-agent/sluice/sink/null"
	_ "github.com/sluice-agent/sluice/source/exec"
	_ "github.com/sluice-agent/sluice/source/kafka"
	_ "github.com/sluice-agent/sluice/source/taildir"
)

// Exit statuses.
const (
	statusOK      = 0
	statusFailure = 1
	statusUsage   = 2
)

// errReported is a failure that the command has already explained.
var errReported = errors.New("reported")

// A usageError is a mistake in the command line.
type usageError struct{ error }

// Main runs a command line, without the program's name, and returns the exit status.
func Main(args []string) int {
	running := false
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Ship logs as Apache Flume does, from the same config files",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateRequiredFlags()
			running = err == nil
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return errors.Join(cmd.Help(), usageError{errors.New("name a command")})
		},
	}
	root.AddCommand(agentCommand(), checkCommand(), rejectsCommand(), versionCommand())
	root.SetArgs(rewriteArgs(args))
	cmd, err := root.ExecuteC()
	switch {
	case err == nil:
		return statusOK
	case errors.Is(err, errReported):
		return statusFailure
	case !running || errors.As(err, &usageError{}):
		fmt.Fprintf(os.Stderr, "sluice: %v\nSee `%s --help`.\n", err, cmd.CommandPath())
		return statusUsage
	}
	fmt.Fprintf(os.Stderr, "sluice: %v\n", err)
	return statusFailure
}

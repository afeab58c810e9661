package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-agent/sluice/agent"
)

func checkCommand() *cobra.Command {
	var config configFlags
	cmd := &cobra.Command{
		Use:   "check -f FILE [-n AGENT]",
		Short: "Report every mistake in a config, then draw its graph",
		Long: "Report every mistake in a config, then draw its graph. Without -n, all agents in the file are checked.\n" +
			"It opens no connection, runs no command and writes nothing. The exit status is 1 if there is an error.",
		Example: "  sluice check -f flume.conf",
		RunE: func(cmd *cobra.Command, files []string) error {
			config.files = append(config.files, files...)
			return check(cmd.OutOrStdout(), &config)
		},
	}
	config.add(cmd.Flags())
	return cmd
}

func check(out io.Writer, config *configFlags) error {
	file, err := config.load(false)
	if err != nil {
		return err
	}
	names := []string{config.name}
	if config.name == "" {
		names = file.Agents()
	}
	var graphs, report strings.Builder
	for _, name := range names {
		if a := file.Agent(name); a != nil {
			graphs.WriteString(agent.Configure(a).String())
		}
	}
	problems := file.Problems()
	for _, p := range problems {
		fmt.Fprintln(&report, p)
	}
	if len(problems) > 0 && graphs.Len() > 0 {
		report.WriteString("\n")
	}
	failures := countErrors(problems)
	fmt.Fprintf(&report, "%s%s, %s\n", &graphs, plural(failures, "error"), plural(len(problems)-failures, "warning"))
	if _, err := io.WriteString(out, report.String()); err != nil || failures == 0 {
		return err
	}
	return errReported
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

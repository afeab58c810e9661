package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/sluice-agent/sluice/reject"
)

type rejectsFlags struct {
	name, stateDir string
	all            bool
}

// A storedEvent is a set-aside event and the store that has it.
type storedEvent struct {
	reject.Event
	store *reject.Store
	dir   string
}

func rejectsCommand() *cobra.Command {
	var r rejectsFlags
	cmd := &cobra.Command{
		Use:   "rejects",
		Short: "Work on the events that an agent has set aside, whether or not it is running",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError{errors.New("name one of list, show, replay and purge")}
		},
	}
	cmd.PersistentFlags().StringVarP(&r.name, "name", "n", "", "name of the agent")
	cmd.PersistentFlags().StringVar(&r.stateDir, "state-dir", "", "the agent's state `folder`, if it was given one")
	cmd.AddCommand(
		&cobra.Command{Use: "list", Short: "List the events and why they were set aside", Args: cobra.NoArgs, RunE: r.list},
		&cobra.Command{Use: "show ID", Short: "Write an event's body to standard output, and the rest to standard error", Args: cobra.ExactArgs(1), RunE: r.show},
		r.change("replay", "Have the agent send events again, now or at its next start", "will be sent again by the agent",
			func(e storedEvent) error { return e.store.SetReplay(e.Event, true) }),
		r.change("purge", "Delete events for good", "deleted",
			func(e storedEvent) error { return e.store.Remove(e.Event) }),
	)
	return cmd
}

// find returns the events with the given ids, or all if there are none.
func (r *rejectsFlags) find(ids []string) (found []storedEvent, err error) {
	dirs := []string{r.stateDir}
	switch {
	case r.stateDir != "":
		_, err = os.Stat(r.stateDir)
	case r.name == "":
		err = usageError{errors.New("name the agent with -n, or its folder with --state-dir")}
	default:
		if dirs, err = stateDirs(r.name); err == nil && len(dirs) == 0 {
			err = fmt.Errorf("no agent called %s has run as this user; run this as the agent's user, or give its --state-dir", r.name)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		store := reject.NewStore(dir)
		events, err := store.List()
		if err != nil {
			fmt.Fprintf(os.Stderr, "sluice: %v\n", err)
		}
		for _, e := range events {
			if len(ids) == 0 || slices.Contains(ids, e.ID) {
				found = append(found, storedEvent{e, store, dir})
			}
		}
	}
	for _, id := range ids {
		if !slices.ContainsFunc(found, func(e storedEvent) bool { return e.ID == id }) {
			return nil, fmt.Errorf("there is no event %q; see `sluice rejects list`", id)
		}
	}
	return found, nil
}

func (r *rejectsFlags) list(cmd *cobra.Command, _ []string) error {
	events, err := r.find(nil)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	_, err = fmt.Fprintln(table, "ID\tSET ASIDE\tBY\tBYTES\tREASON")
	for i, e := range events {
		if events[0].dir != events[len(events)-1].dir && (i == 0 || e.dir != events[i-1].dir) {
			_, rowErr := fmt.Fprintf(table, "--state-dir %s\n", e.dir)
			err = cmp.Or(err, rowErr)
		}
		if e.Replay {
			e.Reason = "(to be replayed) " + e.Reason
		}
		// A reason may hold a file's name, and that anything.
		reason := strconv.Quote(e.Reason)
		if strings.IndexFunc(e.Reason, unicode.IsControl) < 0 {
			reason = e.Reason
		}
		_, rowErr := fmt.Fprintf(table, "%s\t%s\t%s %s\t%d\t%s\n", e.ID, e.Time.Format(time.RFC3339), e.Kind, e.Component, e.Size, reason)
		err = cmp.Or(err, rowErr)
	}
	return errors.Join(err, table.Flush())
}

func (r *rejectsFlags) show(cmd *cobra.Command, ids []string) error {
	events, err := r.find(ids)
	if err != nil {
		return err
	}
	e := events[0]
	return errors.Join(json.NewEncoder(cmd.ErrOrStderr()).Encode(e.Event), e.store.CopyBody(cmd.OutOrStdout(), e.Event))
}

func (r *rejectsFlags) change(name, help, outcome string, do func(storedEvent) error) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name + " ID... | --all",
		Short: help,
		RunE: func(cmd *cobra.Command, ids []string) error {
			if r.all == (len(ids) > 0) {
				return usageError{errors.New("name the events, or give --all")}
			}
			events, err := r.find(ids)
			if err != nil {
				return err
			}
			if last := len(events) - 1; r.all && last > 0 && events[0].dir != events[last].dir {
				return usageError{fmt.Errorf("several agents called %s have events; choose one with --state-dir, as `sluice rejects list` shows them", r.name)}
			}
			for _, e := range events {
				if err := do(e); err != nil {
					return err
				}
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), plural(len(events), "event"), outcome)
			return err
		},
	}
	cmd.Flags().BoolVar(&r.all, "all", false, "all events")
	return cmd
}

package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/links"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

type incidentsFlags struct {
	visitFlags
	source, key string
	since       timeFlag
}

func incidentsCommand() *cobra.Command {
	var f incidentsFlags
	cmd := &cobra.Command{
		Use:   "incidents --config FILE",
		Short: "List past and present incidents",
		Long:  "List the incidents of the last 30 days, the latest first, with their ids.",
		Example: `  keyheat incidents --config keyheat.yaml --since 12h
  keyheat incidents --config keyheat.yaml --key "product:*" --output json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.visit(cmd, f.list) },
	}
	f.register(cmd)
	cmd.Flags().Var(&f.since, "since", "only those that were going on at this time or later: RFC 3339, or an age such as 1h or 7d")
	cmd.Flags().StringVar(&f.key, "key", "", "only those of the keys of this `pattern`, in which * matches anything")
	cmd.Flags().StringVar(&f.source, "source", "", "only those of the source of this `name`")
	return cmd
}

func (f *incidentsFlags) list(v visit) error {
	keys, err := history.KeysOf(v.policy, f.source, f.key)
	if err != nil {
		return usageError{err}
	}
	incidents, err := v.incidents()
	if err != nil {
		return err
	}
	decisions, err := v.Decisions(v.cmd.Context())
	if err != nil {
		fmt.Fprintf(v.cmd.ErrOrStderr(), "Silences and acknowledgements are not shown: %v\n", err)
		decisions = oncall.NewDecisions()
	}
	found, _ := incidents.Find(history.Query{Since: f.since.Time, Keys: keys}, time.Now())
	found = decisions.AnnotateAll(found, time.Now())
	for i := range found {
		found[i].URL = links.Incident(v.policy.Notify.StatusURL, found[i].ID)
	}
	if len(found) == 0 {
		fmt.Fprintln(v.cmd.ErrOrStderr(), "No such incident is on record.")
	}
	if f.output.json() {
		return printJSONLines(v.cmd.OutOrStdout(), found)
	}
	return printIncidents(v.cmd.OutOrStdout(), found)
}

func printIncidents(out io.Writer, incidents []alert.Incident) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(incidents) > 0 {
		fmt.Fprintln(table, "ID\tBEGAN\tLASTED\tSEVERITY\tSTATE\tWHAT")
	}
	for _, in := range incidents {
		state, ended := string(in.State), alertinfo.LastedUntil(&in, time.Now())
		if !in.ReopenedAt.IsZero() {
			state += ", came back at " + phrase.Date(in.ReopenedAt)
		}
		if in.Acknowledged != nil {
			state += ", acknowledged by " + in.Acknowledged.By
		}
		if in.Silenced != nil {
			state += ", silenced by " + in.Silenced.By
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", phrase.Name(in.ID), phrase.Date(in.StartedAt), phrase.Duration(ended.Sub(in.StartedAt)),
			phrase.Name(string(in.Severity)), phrase.Line(state), phrase.Line(wording.Headline(&in)))
	}
	return table.Flush()
}

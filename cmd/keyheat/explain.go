package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/command/ask"
	"github.com/keyheat/keyheat/internal/explain/explanation"
	"github.com/keyheat/keyheat/internal/state/status"
)

type explainFlags struct {
	questionFlags
	at timeFlag
}

func explainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain --config FILE --source NAME",
		Short: "Say why a running keyheat paged, or did not",
		Long: "Show the spells of harm within 15 minutes of a time, each with the rule that held it back and its suspects, and what is usual.\n" +
			"It reads Kafka if the policy has kafka.brokers. Otherwise it asks the keyheat watch at the policy's listen, or at --url.\n" +
			"docs/verdicts.md has a line for each rule.",
		Example: `  keyheat explain --config keyheat.yaml --source shop
  keyheat explain --config keyheat.yaml --source shop --at 2026-05-04T14:03:00Z
  keyheat explain --url http://127.0.0.1:9477 --at 2h`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	f.register(cmd, "the `name` of the source, if there are several")
	cmd.Flags().Var(&f.at, "at", "RFC 3339, or an age such as 10m or 2d, within the last 7 days (default: now)")
	return cmd
}

func (f *explainFlags) run(cmd *cobra.Command, _ []string) error {
	if f.at.After(time.Now().Add(time.Minute)) {
		return usagef("--at %s %w", &f.at, explanation.ErrFuture)
	}
	return f.put(cmd, f.fromKafka, func(client *ask.Client) error {
		e, err := client.Explain(cmd.Context(), f.source, f.at.Time)
		if err != nil {
			return err
		}
		return f.output.print(cmd.OutOrStdout(), e, e.String())
	})
}

func (f *explainFlags) fromKafka(v visit) error {
	source, err := v.policy.Source(f.source)
	if err != nil {
		return usageError{err}
	}
	board, err := v.Board(v.cmd.Context(), source.Name)
	if err != nil {
		return orGiveURL(err)
	}
	past, historyErr := v.History(v.cmd.Context(), source.Name)
	if historyErr != nil && !f.at.IsZero() {
		return fmt.Errorf("past spells are not available: %w", historyErr)
	}
	sources := board.Sources(v.policy, time.Now())
	chosen := slices.IndexFunc(sources, func(s status.Source) bool { return s.Source == source.Name })
	e, err := explanation.Of(sources[chosen], past, f.at.Time, time.Now())
	if err != nil {
		return err
	}
	e.NoteMissingHistory(historyErr)
	return f.output.print(v.cmd.OutOrStdout(), e, e.String())
}

// An explainedLine is what replay --explain adds to the incidents. Its first field tells it from them.
type explainedLine struct {
	Spell  *explanation.Spell `json:"spell,omitempty"`
	Usual  *explanation.Usual `json:"usual,omitempty"`
	Source string             `json:"source,omitempty"` // where there are several
}

func (l explainedLine) print(out io.Writer, output outputFlag) error {
	var explained fmt.Stringer = l.Usual
	if l.Spell != nil {
		explained = l.Spell
	}
	return output.print(out, l, labelOf(l.Source)+explained.String()+"\n")
}

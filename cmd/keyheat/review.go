package main

import (
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/command/ask"
	"github.com/keyheat/keyheat/internal/explain/explanation"
	"github.com/keyheat/keyheat/internal/explain/review"
)

type reviewFlags struct {
	questionFlags
	since timeFlag
}

func reviewCommand() *cobra.Command {
	var f reviewFlags
	cmd := &cobra.Command{
		Use:   "review --config FILE",
		Short: "Say what is growing, what recurs, and how much headroom is left",
		Long: "Look back over each source's week: the keys and groups that are growing, the incidents that recur, each partition's headroom\n" +
			"at its peak, the harm that never paged, and the rules and silences that have expired or match nothing on record.\n" +
			"It reads Kafka if the policy has kafka.brokers. Otherwise it asks the keyheat watch at the policy's listen, or at --url.\n" +
			"docs/review.md says how each is found.",
		Example: `  keyheat review --config keyheat.yaml
  keyheat review --config keyheat.yaml --source shop --since 3d
  keyheat review --url http://127.0.0.1:9477 --output json`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	f.register(cmd, "only the source of this `name`")
	cmd.Flags().Var(&f.since, "since", "a date, a time, or an age such as 12h or 3d (default: 7d)")
	return cmd
}

func (f *reviewFlags) run(cmd *cobra.Command, _ []string) error {
	if f.since.After(time.Now()) {
		return usagef("--since %s %w", &f.since, explanation.ErrFuture)
	}
	return f.put(cmd, f.fromKafka, func(client *ask.Client) error {
		reviews, err := client.Review(cmd.Context(), f.source, f.since.Time)
		if err != nil {
			return err
		}
		return f.print(cmd.OutOrStdout(), reviews)
	})
}

func (f *reviewFlags) fromKafka(v visit) (err error) {
	ctx, records := v.cmd.Context(), review.Records{Policy: v.policy}
	if records.History, err = v.History(ctx, f.source); err != nil {
		return orGiveURL(err)
	}
	if records.History.Incidents, err = v.incidents(); err != nil {
		return err
	}
	if records.Decisions, err = v.Decisions(ctx); err != nil {
		return err
	}
	var reviews []review.Review
	for _, source := range v.policy.Sources {
		if f.source == "" || source.Name == f.source {
			reviews = append(reviews, review.Of(source, records, f.since.Time, time.Now()))
		}
	}
	return f.print(v.cmd.OutOrStdout(), reviews)
}

func (f *reviewFlags) print(out io.Writer, reviews []review.Review) error {
	var texts []string
	for _, r := range reviews {
		texts = append(texts, r.String())
	}
	return f.output.print(out, review.List{Reviews: reviews}, strings.Join(texts, "\n\n\n"))
}

package main

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/timetext"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

func silenceCommand() *cobra.Command {
	var (
		f      visitFlags
		wanted alert.Silence
		length string
	)
	cmd := &cobra.Command{
		Use:   "silence --config FILE --source NAME [--key PATTERN] --for 1h --reason TEXT",
		Short: "Keep incidents from the sinks for a while",
		Long:  "Keep a source's incidents, or those of some keys, from the sinks for a while.\nThey are still detected and shown. One that is still firing when the silence expires is posted.",
		Example: `  keyheat silence --config keyheat.yaml --source shop --key "product:42" --for 2h --reason "Flash sale"
  keyheat silence list --config keyheat.yaml
  keyheat silence expire --config keyheat.yaml k3v7q2m4xa`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			lasts, err := timetext.ParseDuration(length)
			if err != nil {
				return usagef("--for: %v", err)
			}
			for name, value := range map[string]string{"key": wanted.Key, "incident": wanted.Incident} {
				if cmd.Flags().Changed(name) && value == "" { // as from a variable that is not set
					return usagef("--%s is empty; to silence the whole source, leave it out", name)
				}
			}
			wanted.By = authorOf(wanted.By)
			return f.visit(cmd, func(v visit) error {
				actions, err := v.actions(wanted.Incident)
				if err != nil {
					return err
				}
				made, err := actions.Silence(cmd.Context(), wanted, lasts, time.Now())
				if err != nil {
					return err
				}
				if !v.HasRun(cmd.Context()) {
					fmt.Fprintf(cmd.ErrOrStderr(), "No replica has run with the kafka.group %s. If one is running, its policy is not this one.\n", v.policy.Kafka.Group)
				}
				return f.showSilence(cmd.OutOrStdout(), made, "Silence %s holds for %s until %s.")
			})
		},
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&wanted.Source, "source", "", "the `name` of the policy's source, if it has several")
	flags.StringVar(&wanted.Key, "key", "", "only the keys of this `pattern`, in which * matches anything")
	flags.StringVar(&wanted.Incident, "incident", "", "only the incident of this `id`")
	flags.StringVar(&length, "for", "", "for how `long`, such as 90m or 2d")
	flags.StringVar(&wanted.Reason, "reason", "", "why, for whoever wonders that it is quiet")
	byFlag(cmd, &wanted.By)
	cobra.CheckErr(cmd.MarkFlagRequired("for"))
	cobra.CheckErr(cmd.MarkFlagRequired("reason"))
	cmd.AddCommand(silenceListCommand(), silenceExpireCommand())
	return cmd
}

func (f *visitFlags) showSilence(out io.Writer, s alert.Silence, format string) error {
	return f.output.print(out, s, fmt.Sprintf(format, phrase.Name(s.ID), wording.Covers(&s), phrase.Date(s.ExpiresAt)))
}

func silenceListCommand() *cobra.Command {
	var (
		f   visitFlags
		all bool
	)
	cmd := &cobra.Command{
		Use:   "list --config FILE",
		Short: "List the silences that hold",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.visit(cmd, func(v visit) error {
				decisions, err := v.Decisions(cmd.Context())
				if err != nil {
					return err
				}
				silences := decisions.Silences(func(s *alert.Silence) bool { return all || oncall.Active(s, time.Now()) })
				if len(silences) == 0 {
					fmt.Fprintln(cmd.ErrOrStderr(), "No silence holds.")
				}
				if f.output.json() {
					return printJSONLines(cmd.OutOrStdout(), silences)
				}
				return printSilences(cmd.OutOrStdout(), silences)
			})
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "also those that have expired")
	return cmd
}

func printSilences(out io.Writer, silences []alert.Silence) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(silences) > 0 {
		fmt.Fprintln(table, "ID\tCOVERS\tFROM\tUNTIL\tBY\tREASON")
	}
	for _, s := range silences {
		until := phrase.Date(s.ExpiresAt)
		if s.ExpiredBy != "" {
			until += ", ended by " + phrase.Name(s.ExpiredBy)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", phrase.Name(s.ID), wording.Covers(&s), phrase.Date(s.CreatedAt), until, phrase.Name(s.By), phrase.Line(s.Reason))
	}
	return table.Flush()
}

func silenceExpireCommand() *cobra.Command {
	var (
		f  visitFlags
		by string
	)
	cmd := &cobra.Command{
		Use:   "expire --config FILE ID",
		Short: "End a silence now",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.visit(cmd, func(v visit) error {
				actions, err := v.actions("")
				if err != nil {
					return err
				}
				ended, err := actions.Expire(cmd.Context(), args[0], authorOf(by), time.Now())
				if err != nil {
					return err
				}
				return f.showSilence(cmd.OutOrStdout(), ended, "Silence %s, for %s, ended at %s.")
			})
		},
	}
	f.register(cmd)
	byFlag(cmd, &by)
	return cmd
}

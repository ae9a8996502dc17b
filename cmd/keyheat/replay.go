package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/command/replay"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/explain/explanation"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/web/page"
)

type replayFlags struct {
	input                    inputFlags
	output                   outputFlag
	metrics, changes, report string
	from, to                 timeFlag
	explain                  bool
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay FILE...",
		Short: "Find the incidents in logs",
		Long: "Find the incidents in logs, as keyheat run would have.\nSeveral files are merged by time. They may be gzip or zstd, and - is standard input.\n" +
			"With --from and no file, it reads the source's Kafka topics. It joins no group and sends nothing.",
		Example: `  keyheat replay access.log
  keyheat replay --config keyheat.yaml --metrics cpu.jsonl --changes deploys.jsonl access.jsonl
  keyheat replay --explain access.log
  keyheat replay --report postmortem.html access.log.gz
  keyheat replay --config new.yaml --from 12h --to 6h`,
		Args: f.checkArgs,
		RunE: f.run,
	}
	f.input.register(cmd)
	f.output.register(cmd)
	cmd.Flags().StringVar(&f.metrics, "metrics", "", "a `file` of partition metrics")
	cmd.Flags().StringVar(&f.changes, "changes", "", "a `file` of deploys, campaigns and invalidations")
	cmd.Flags().StringVar(&f.report, "report", "", "also write the status page to this HTML `file`")
	cmd.Flags().BoolVar(&f.explain, "explain", false, "also print each spell of harm, with the rule that held it back and its suspects, and what is usual")
	cmd.Flags().Var(&f.from, "from", "read Kafka from this time: RFC 3339, or an age such as 10m or 2d")
	cmd.Flags().Var(&f.to, "to", "read Kafka up to this time or age (default: now)")
	return cmd
}

func (f *replayFlags) checkArgs(_ *cobra.Command, files []string) error {
	if f.report != "" {
		if err := checkReportPath(f.report); err != nil {
			return err
		}
	}
	switch {
	case f.from.IsZero() && !f.to.IsZero():
		return usagef("--to needs --from")
	case f.from.IsZero() && len(files) == 0 && f.input.config != "":
		return usagef("name at least one file, or - for standard input; or read Kafka with --from")
	case f.from.IsZero():
		return needFiles(files)
	case len(files) > 0:
		return usagef("--from reads Kafka, so it takes no file")
	case f.input.config == "":
		return usagef("--from needs --config, to say where Kafka is")
	case !f.from.Before(f.end()):
		return usagef("--from must be earlier than --to, and than now")
	}
	return nil
}

func (f *replayFlags) end() time.Time {
	if f.to.IsZero() || f.to.After(time.Now()) {
		return time.Now()
	}
	return f.to.Time
}

func (f *replayFlags) run(cmd *cobra.Command, files []string) error {
	f.input.visits = len(files) == 0
	p, source, err := f.input.load()
	if err != nil {
		return err
	}
	if len(files) > 0 { // a longer window would understate a short burst, and few of a file's windows wait at once
		source.KeepWindow()
	}
	r := &recording{job: replay.Job{Policy: p, Source: source}}
	defer r.close()
	err = f.open(cmd, r, files)
	if err != nil {
		return err
	}
	show := f.output.printer(cmd.OutOrStdout())
	r.job.Emit = func(in alert.Incident) error {
		r.hideProgress()
		return show(in)
	}
	if f.report != "" {
		r.job.Board = status.NewReportBoard()
	}
	if f.explain {
		r.job.Spell = func(s decision.Spell) error {
			r.hideProgress()
			return explainedLine{Spell: new(explanation.SpellOf(s, source.Name, false))}.print(cmd.OutOrStdout(), f.output)
		}
	}

	result, err := replay.Run(r.job)
	if f.explain && !result.End.IsZero() {
		r.hideProgress()
		err = errors.Join(err, explainedLine{Usual: new(explanation.UsualOf(result.Usual, result.End))}.print(cmd.OutOrStdout(), f.output))
	}
	counts, stderr := r.job.Log.Counts(), cmd.ErrOrStderr()
	var losses strings.Builder
	said := io.MultiWriter(stderr, &losses)
	fmt.Fprint(said, r.report())
	if counts.Accepted == 0 && err != nil {
		return err
	}
	if err != nil {
		fmt.Fprintln(&losses, err)
	}
	err = errors.Join(err, r.samples.report(said), r.changes.report(said))
	reportLosses(said, result, p.DetectFor(source.ForFormat(counts.Format)).Window)
	fmt.Fprintf(stderr, "%s and %s in %s records.\n", english.Plural(result.Pages, "page", ""), english.Plural(result.Notices, "notice", ""), humanize.Comma(counts.Accepted))
	if result.Reopenings > 0 {
		fmt.Fprintf(stderr, "An incident came back %s, and would have alerted again.\n", english.Plural(result.Reopenings, "time", ""))
	}
	var blindSpots []string
	if counts.Accepted > 0 {
		blindSpots = evidence.BlindSpots(source, counts.Has, r.job.Samples != nil)
	}
	if counts.Accepted > 0 && !result.Usual.Known { // the report has its own warning
		printNotes(stderr, []string{wording.TooShort})
	}
	printNotes(stderr, blindSpots)
	if f.report != "" {
		input := page.Input{Files: r.names, Losses: slices.Collect(strings.Lines(losses.String())), Notes: blindSpots}
		err = errors.Join(err, writeReport(f.report, r.job.Board, input))
	}
	return err
}

func reportLosses(out io.Writer, result replay.Result, window time.Duration) {
	horizon, leastWindow := policy.HorizonFor(result.NeededHorizon)
	switch {
	case result.NeededHorizon == 0:
	case result.Limits["open_windows"] > 0:
		fmt.Fprintln(out, "The late records are for windows that were closed to save memory: sort the log by time, or lengthen the source's window.")
	case horizon == 0:
		fmt.Fprintf(out, "The late records are up to %v out of order, which no horizon covers: sort the log by time, or give each host's file apart.\n", result.NeededHorizon.Round(time.Minute))
	case leastWindow > window:
		fmt.Fprintf(out, "A horizon of %v and a window of %v in the policy would have kept the late records.\n", horizon, leastWindow)
	default:
		fmt.Fprintf(out, "A horizon of %v in the policy would have kept the late records.\n", horizon)
	}
	for _, name := range slices.Sorted(maps.Keys(result.Limits)) {
		fmt.Fprintf(out, "The limit on %s was reached %s times, and some detail is lost.\n", name, humanize.Comma(int64(result.Limits[name])))
	}
}

func printNotes(out io.Writer, blindSpots []string) {
	for _, spot := range blindSpots {
		fmt.Fprintf(out, "Note: %s.\n", spot)
	}
}

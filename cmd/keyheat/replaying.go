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
	"github.com/keyheat/keyheat/internal/state/grouping"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/web/page"
)

// A replaying is one run of the command, over one source or several.
type replaying struct {
	*replayFlags
	cmd     *cobra.Command
	policy  *policy.Policy
	show    func(alert.Incident) error
	relater grouping.Relater
	board   *status.Board
	read    page.Input
	total   tally
}

// A replayLine is one thing for standard output.
type replayLine struct {
	Update    *alert.Incident
	Explained explainedLine
}

type tally struct {
	pages, notices int
	records        int64
}

func (t tally) String() string {
	return fmt.Sprintf("%s and %s in %s records", english.Plural(t.pages, "page", ""), english.Plural(t.notices, "notice", ""), humanize.Comma(t.records))
}

func (r *replaying) print(line replayLine) error {
	if line.Update != nil {
		return r.show(r.relater.Relate(r.policy, *line.Update))
	}
	return line.Explained.print(r.cmd.OutOrStdout(), r.output)
}

func (r *replaying) one(files []string) error {
	source, err := r.input.choose(r.policy)
	if err != nil {
		return err
	}
	if len(files) > 0 { // a longer window would understate a short burst, and few of a file's windows wait at once
		source.KeepWindow()
	}
	recorded := &recording{job: replay.Job{Policy: r.policy, Source: source}}
	defer recorded.close()
	if err := r.open(r.cmd, recorded, files); err != nil {
		return err
	}
	return r.play(recorded, "", func(_ time.Time, line replayLine) error {
		recorded.hideProgress()
		return r.print(line)
	})
}

// play replays one source, and says how that went. The name is empty unless there are others to tell it from.
func (r *replaying) play(recorded *recording, name string, emit func(time.Time, replayLine) error) error {
	job, source := recorded.job, recorded.job.Source
	job.Board = r.board
	job.Emit = func(in alert.Incident) error { return emit(in.At, replayLine{Update: &in}) }
	if r.explain {
		job.Spell = func(s decision.Spell) error {
			return emit(s.Until, replayLine{Explained: explainedLine{Spell: new(explanation.SpellOf(s, source.Name, false)), Source: name}})
		}
	}
	result, err := replay.Run(job)
	if r.explain && !result.End.IsZero() {
		err = errors.Join(err, emit(replay.Last, replayLine{Explained: explainedLine{Usual: new(explanation.UsualOf(result.Usual, result.End)), Source: name}}))
	}

	var losses strings.Builder
	defer func() { r.read.Losses = slices.AppendSeq(r.read.Losses, strings.Lines(losses.String())) }()
	counts, stderr, lost := job.Log.Counts(), labelled(r.cmd.ErrOrStderr(), name), labelled(&losses, name)
	said := io.MultiWriter(stderr, lost)
	fmt.Fprint(said, recorded.report())
	if err != nil {
		fmt.Fprintln(lost, err)
	}
	if counts.Accepted == 0 && err != nil {
		return err
	}
	err = errors.Join(err, recorded.samples.report(said))
	if r.total.records == 0 { // every source has the same changes
		err = errors.Join(err, recorded.changes.report(io.MultiWriter(r.cmd.ErrOrStderr(), &losses)))
	}
	reportLosses(said, result, r.policy.DetectFor(source.ForFormat(counts.Format)).Window)
	fmt.Fprintf(stderr, "%v.\n", tally{result.Pages, result.Notices, counts.Accepted})
	r.total = tally{r.total.pages + result.Pages, r.total.notices + result.Notices, r.total.records + counts.Accepted}
	if result.Reopenings > 0 {
		fmt.Fprintf(stderr, "An incident came back %s, and would have alerted again.\n", english.Plural(result.Reopenings, "time", ""))
	}
	for _, input := range recorded.names {
		if name == "" || !slices.Contains(r.read.Files, input) { // sources may share a topic
			r.read.Files = append(r.read.Files, input)
		}
	}
	if counts.Accepted == 0 {
		return err
	}
	if !result.Usual.Known { // the report has its own warning
		printNotes(stderr, []string{wording.TooShort})
	}
	blindSpots := evidence.BlindSpots(source, counts.Has, job.Samples != nil)
	printNotes(stderr, blindSpots)
	for _, spot := range blindSpots {
		r.read.Notes = append(r.read.Notes, labelOf(name)+spot)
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

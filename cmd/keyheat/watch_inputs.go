package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/command/watch"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/policy"
)

// A watchInput feeds one source's watcher.
type watchInput struct {
	name string // for the start-up line
	run  func(context.Context) error
}

type watchInputs []watchInput

func (inputs watchInputs) String() string {
	var names []string
	for _, input := range inputs {
		names = append(names, input.name)
	}
	return english.WordSeries(names, "and")
}

// run returns when all have ended, or one has failed.
func (inputs watchInputs) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, input := range inputs {
		group.Go(func() error { return input.run(ctx) })
	}
	return group.Wait()
}

func (f *watchFlags) openInputs(ctx context.Context, p *policy.Policy, watchers *watch.Set, stdin io.Reader, messages io.Writer) (inputs watchInputs, err error) {
	for _, name := range f.plan.skipped {
		fmt.Fprintf(messages, "Skipping %s, which watches a Kafka topic itself: use run, or replay --from.\n", name)
	}
	if f.plan.several && f.plan.flagged == "" && !isDevice(stdin) {
		fmt.Fprintln(messages, "Standard input is not read, since every source is collected.")
	}
	for _, source := range p.Sources {
		s := watchedSource{source: source, watcher: watchers.Of(source.Name), stdin: stdin, messages: messages}
		flagged := source.Name == f.plan.flagged
		if f.plan.several {
			s.messages = labelled(messages, source.Name)
		}
		if !source.Collected() {
			s.watcher.Fields = func(has ingest.Field) {
				printNotes(s.messages, evidence.BlindSpots(source, has, flagged && f.metrics != "" || source.TakesPostedMetrics()))
			}
		} else if s.collector, err = collectorOf(source); err != nil {
			return nil, err
		}
		var input watchInput
		switch {
		case !f.plan.several && source.Collected():
			// With no policy file, a store that cannot be read is taken for a slip of the hand.
			if err := s.survey(ctx); err != nil && f.input.config == "" && ctx.Err() == nil {
				return nil, err
			}
			input = watchInput{source.Name, s.collect}
		case !f.plan.several && (f.input.config == "" || !isDevice(stdin)):
			input = watchInput{"standard input", s.readToEnd}
		case source.Collected():
			input = watchInput{source.Name + " (collected)", s.surveyAndCollect}
		case flagged && !isDevice(stdin):
			input = watchInput{source.Name + " (standard input)", s.readAndServe}
		default:
			input = watchInput{source.Name + " (posts)", s.watcher.Serve}
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

// isDevice reports a terminal or /dev/null. Neither holds a log, and reading a terminal stops a background job.
func isDevice(stdin io.Reader) bool {
	file, isFile := stdin.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0
}

type watchedSource struct {
	source    *policy.Source
	watcher   *watch.Watcher
	collector collect.Collector
	stdin     io.Reader
	messages  io.Writer
}

// survey says what a store lets keyheat see.
func (s watchedSource) survey(ctx context.Context) error {
	survey, err := s.collector.Survey(ctx)
	if err == nil {
		fmt.Fprint(s.messages, survey)
	}
	return err
}

func (s watchedSource) collect(ctx context.Context) error { return s.watcher.Collect(ctx, s.collector) }

func (s watchedSource) surveyAndCollect(ctx context.Context) error {
	_ = s.survey(ctx) // the first poll logs the same failure
	return s.collect(ctx)
}

func (s watchedSource) readToEnd(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return s.withLog(ctx, func(lines *logfile.Reader) error { return s.watcher.Run(ctx, lines, stop) })
}

// readAndServe outlasts standard input, since the other sources do.
func (s watchedSource) readAndServe(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.watcher.Serve(ctx) })
	err := s.withLog(ctx, s.watcher.Read)
	if ctx.Err() == nil {
		if err != nil {
			fmt.Fprintln(s.messages, err)
		}
		fmt.Fprintln(s.messages, "Standard input has ended. This source now takes only posts, and the others go on.")
	}
	return group.Wait()
}

func (s watchedSource) withLog(ctx context.Context, read func(*logfile.Reader) error) error {
	lines, err := logfile.Open(ctx, []string{"-"}, logfile.Options{Config: s.source.Access.Config, Stdin: s.stdin, Live: true})
	if err != nil {
		return err
	}
	err = read(lines)
	fmt.Fprint(s.messages, lines.Counts().Report())
	return errors.Join(err, lines.Close())
}

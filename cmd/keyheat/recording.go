package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/command/replay"
	"github.com/keyheat/keyheat/internal/input/feed"
	"github.com/keyheat/keyheat/internal/input/feed/event"
	"github.com/keyheat/keyheat/internal/input/feed/metric"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/playback"
)

// A recording is what a replay reads, from files or from Kafka.
type recording struct {
	job              replay.Job
	names            []string // of the access log's files or topics
	samples, changes feedInput
	report           func() string
	hideProgress     func()
	closers          []func()
}

func (r *recording) close() {
	for _, closeOne := range r.closers {
		closeOne()
	}
}

func (f *replayFlags) open(cmd *cobra.Command, r *recording, files []string) (err error) {
	parser := metric.NewParser(r.job.Source.Metrics)
	if len(files) > 0 {
		err = r.openLogs(cmd, files)
	} else {
		err = f.openTopics(cmd, r, parser)
	}
	if err == nil && f.metrics != "" {
		var file *os.File
		file, err = r.openFeed(&r.samples, f.metrics)
		r.job.Samples = metric.Read(file, parser, &r.samples.counts)
	}
	if err == nil && f.changes != "" {
		var file *os.File
		file, err = r.openFeed(&r.changes, f.changes)
		r.job.Changes = event.Read(file, r.job.Policy.Changes, &r.changes.counts)
	}
	return err
}

func (r *recording) openLogs(cmd *cobra.Command, files []string) error {
	source := r.job.Source
	log, err := logfile.Open(cmd.Context(), files, logfile.Options{
		Config: source.Access.Config, Stdin: cmd.InOrStdin(), Progress: os.Stderr, Horizon: source.Horizon, HorizonOf: source.HorizonOf,
	})
	if err != nil {
		return err
	}
	r.closers = append(r.closers, func() { _ = log.Close() }) // it was only read
	r.job.Log, r.names, r.hideProgress = log, log.Counts().Files(), log.HideProgress
	r.report = func() string { return log.Counts().Report() }
	return nil
}

func (f *replayFlags) openTopics(cmd *cobra.Command, r *recording, parser *metric.Parser) error {
	p, source := r.job.Policy, r.job.Source
	cluster, err := clusterOf(p)
	if err != nil {
		return err
	}
	topics, err := playback.Open(cmd.Context(), cluster, p, source, f.from.Time, f.until)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, topics.Close)
	r.job.Log, r.names, r.report, r.hideProgress = topics, admin.NamesOf(p.Kafka).TopicsOf(source), topics.Report, func() {}
	r.samples.topics = topics.SampleTopics()
	if len(r.samples.topics) > 0 {
		r.job.Samples = topics.Samples(parser, &r.samples.counts)
	}
	if len(p.Changes.Topics) > 0 {
		r.changes.topics = p.Changes.Topics
		r.job.Changes = topics.Changes(&r.changes.counts)
	}
	return nil
}

// openFeed opens a file, which stands in for any topics.
func (r *recording) openFeed(input *feedInput, path string) (*os.File, error) {
	file, err := os.Open(path)
	if err == nil {
		input.path, input.topics = path, nil
		r.closers = append(r.closers, func() { _ = file.Close() }) // it was only read
	}
	return file, err
}

// A feedInput is where partition metrics or changes come from.
type feedInput struct {
	path   string
	topics []string
	counts feed.Counts
}

// report words what was dropped. A file with nothing usable in it is an error.
func (in *feedInput) report(out io.Writer) error {
	for _, count := range in.counts.Rejected {
		if in.topics != nil {
			fmt.Fprintf(out, "%s: %s %s\n", strings.Join(in.topics, ", "), humanize.Comma(count.Records), count.Reason)
		} else {
			fmt.Fprintf(out, "%s: %v\n", in.path, count)
		}
	}
	switch {
	case in.counts.Items > 0, in.topics != nil:
	case len(in.counts.Rejected) > 0:
		return errors.New(in.path + " has no usable record")
	case in.counts.Ignored > 0:
		fmt.Fprintf(out, "%s: %s read, but nothing there counts: a metric must be in metrics.series, and an event must have changed something.\n",
			in.path, english.Plural(in.counts.Ignored, "record", ""))
	}
	return nil
}

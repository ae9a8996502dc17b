package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/command/reload"
	"github.com/keyheat/keyheat/internal/command/watch"
	"github.com/keyheat/keyheat/internal/detect/instrument"
	"github.com/keyheat/keyheat/internal/explain/evidence"
	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/telemetry"
	"github.com/keyheat/keyheat/internal/web"
)

type watchFlags struct {
	console console
	input   inputFlags
	output  outputFlag
	logs    logFlags
	listen  string
	metrics string
}

func watchCommand(console console) *cobra.Command {
	f := watchFlags{console: console}
	cmd := &cobra.Command{
		Use:   "watch [URL]",
		Short: "Detect, alert and serve HTTP from a live log, Redis or PostgreSQL, with no Kafka",
		Long: "Detect, alert and serve HTTP, with no Kafka. It watches the store at a URL, or the one in the policy's collect.\n" +
			"Otherwise it reads standard input until that ends, and meanwhile takes POST /api/v1/records.",
		Example: `  tail -F access.log | keyheat watch
  keyheat watch redis://127.0.0.1:6379
  keyheat watch postgres://keyheat@127.0.0.1/shop --config keyheat.yaml`,
		Args: noneOrURL,
		RunE: f.run,
	}
	f.input.register(cmd)
	f.input.store.register(cmd)
	f.output.register(cmd)
	f.logs.register(cmd, "warn", "text")
	listenFlag(cmd, &f.listen)
	cmd.Flags().StringVar(&f.metrics, "metrics", "", "a `file` or pipe of partition metrics, which is followed as it grows")
	return cmd
}

// noneOrURL never repeats an argument, which may hold a password.
func noneOrURL(_ *cobra.Command, arguments []string) error {
	if len(arguments) > 1 || (len(arguments) == 1 && !isURL(arguments[0])) {
		return usagef("watch takes one URL, such as redis://HOST, or reads standard input: tail -F FILE | keyheat watch")
	}
	return nil
}

func (f *watchFlags) run(cmd *cobra.Command, arguments []string) (err error) {
	f.input.store.url = cmp.Or(arguments...)
	var hangups <-chan os.Signal
	if f.input.config != "" { // with nothing to reload, a hangup is the terminal's
		hangups = catchHangups()
	}
	p, err := f.load()
	if err != nil {
		return err
	}
	source := p.Sources[0]
	f.input.source = source.Name // whatever sources a later policy has
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	metrics := telemetry.New()
	live := f.console.live(f.logs, metrics)
	defer func() { err = errors.Join(err, live.close(cmd.Context())) }()

	log, show := live.log, live.printer(f.output)
	options := newOptions(p, f.listen, metrics, log)
	var deliver func(alert.Incident) // once the page has an address for alerts to link to
	watcher := watch.New(p, source, watch.Setup{
		Board: options.Board, History: options.History, Reporter: instrument.NewSource(metrics, source.Name, log),
		Emit: func(in alert.Incident) error {
			deliver(in)
			return show(in)
		},
	})
	read := func() error { return readLog(ctx, stop, watcher, source, cmd.InOrStdin(), live.err) }
	watched := "standard input"
	if source.Collected() {
		collector, err := f.meetStore(ctx, source, live.err)
		if err != nil {
			return err
		}
		read, watched = func() error { return watcher.Collect(ctx, collector) }, source.Name
	} else {
		watcher.Fields = func(has ingest.Field) { printNotes(live.err, evidence.BlindSpots(source, has, f.metrics != "")) }
	}
	options.Post = watcher.Post
	options.Changes = changeHook(options.Policy, watcher.AddChange, log)
	if f.input.config != "" {
		reloader := f.followPolicy(ctx, options, watcher)
		options.Reload = reloader.Status
		go reloader.Run(ctx, hangups)
	}
	server, err := listen(options, f.input.config == "" && f.listen == "")
	if err != nil {
		return err
	}
	warnOfEachPolicy(ctx, options, server)
	deliver, finishDeliveries := startSinks(ctx, notify.Setup{Policy: options.Policy, Decisions: options.Decisions, Metrics: metrics, Log: log, StatusURL: server.SharedURL()})
	defer finishDeliveries()
	if f.metrics != "" {
		err := watcher.FollowMetrics(ctx, f.metrics)
		if err != nil {
			return err
		}
	}
	go func() {
		if err := server.Run(ctx); err != nil {
			log.Error("the HTTP server stopped", "error", err)
		}
	}()
	fmt.Fprintf(live.err, "Watching %s. Status page: %s\n", watched, server.URL())
	return read()
}

func readLog(ctx context.Context, stop context.CancelFunc, watcher *watch.Watcher, source *policy.Source, in io.Reader, messages io.Writer) error {
	lines, err := logfile.Open(ctx, []string{"-"}, logfile.Options{Config: source.Access.Config, Stdin: in, Live: true})
	if err != nil {
		return err
	}
	err = watcher.Run(ctx, lines, stop)
	fmt.Fprint(messages, lines.Counts().Report())
	return errors.Join(err, lines.Close())
}

// meetStore says what a store lets keyheat see. With no policy file, one that cannot be read is taken for a slip of the hand.
func (f *watchFlags) meetStore(ctx context.Context, source *policy.Source, messages io.Writer) (collect.Collector, error) {
	collector, err := collectorOf(source)
	if err != nil {
		return nil, err
	}
	survey, err := collector.Survey(ctx)
	switch {
	case err == nil:
		fmt.Fprint(messages, survey)
	case f.input.config == "" && ctx.Err() == nil:
		return nil, err
	}
	return collector, nil
}

// load returns the policy with only the source that is watched.
func (f *watchFlags) load() (*policy.Policy, error) {
	p, source, err := f.input.load()
	if err != nil {
		return nil, err
	}
	p.Sources = []*policy.Source{source}
	return p, nil
}

// followPolicy has the watcher and the on-call decisions take up each policy that the reloader accepts.
func (f *watchFlags) followPolicy(ctx context.Context, o web.Options, watcher *watch.Watcher) *reload.Reloader {
	record := func(p, before *policy.Policy) {
		entry, isNew := o.Decisions.Accept(p, before, time.Now())
		if !isNew {
			return
		}
		o.Decisions.Add(entry)
		if change, matters := entry.Policy.Change(); matters {
			_ = watcher.AddChange(ctx, change) // one among thousands at once would explain nothing
		}
	}
	record(o.Policy.Get(), nil)
	onReload(ctx, o.Policy, func(p, before *policy.Policy) {
		watcher.Retune(p, p.Sources[0])
		record(p, before)
	})
	source := policy.SourcePath(f.input.source)
	fixed := append(fixedForServing(f.listen), "detect.window", source+".window", source+".detect.window", source+".access", source+".collect", source+".metrics")
	return reload.New(reload.Options{Path: f.input.config, Policy: o.Policy, Load: f.load, Fixed: fixed, Metrics: o.Metrics, Log: o.Log})
}

// startSinks runs the dispatchers. finish lets them deliver what is pending.
func startSinks(ctx context.Context, setup notify.Setup) (deliver func(alert.Incident), finish func()) {
	var running sync.WaitGroup
	queues := make([]chan alert.Incident, len(sink.Names))
	for i, name := range sink.Names { // all of them, since a reload may turn one on
		dispatcher := notify.New(name, setup)
		queues[i] = make(chan alert.Incident)
		running.Go(func() { _ = dispatcher.Run(ctx, queues[i]) }) // it logs its own failures
	}
	deliver = func(in alert.Incident) {
		for _, queue := range queues {
			select {
			case queue <- in:
			case <-ctx.Done():
			}
		}
	}
	return deliver, func() {
		for _, queue := range queues {
			close(queue)
		}
		running.Wait()
	}
}

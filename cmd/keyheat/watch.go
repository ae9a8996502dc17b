package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/logfile"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/reload"
	"github.com/keyheat/keyheat/internal/replay"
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
		Use:   "watch",
		Short: "Detect, alert and serve HTTP from live standard input, with no Kafka",
		Example: `  tail -F access.log | keyheat watch
  redis-cli monitor | keyheat watch --config keyheat.yaml`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	f.input.register(cmd)
	f.output.register(cmd)
	f.logs.register(cmd, "warn", "text")
	listenFlag(cmd, &f.listen)
	cmd.Flags().StringVar(&f.metrics, "metrics", "", "a `file` or pipe of partition metrics, which is followed as it grows")
	return cmd
}

func (f *watchFlags) run(cmd *cobra.Command, _ []string) (err error) {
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
	watcher := replay.NewWatcher(p, source, replay.Setup{
		Board: options.Board, History: options.History, Reporter: metrics.Source(source.Name, log),
		Emit: func(in alert.Incident) error {
			deliver(in)
			return show(in)
		},
	})
	watcher.Fields = func(has ingest.Field) { printNotes(live.err, verdict.BlindSpots(source, has, f.metrics != "")) }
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
	deliver, finishDeliveries := startSinks(ctx, notify.Setup{Policy: options.Policy, Book: options.Book, Metrics: metrics, Log: log, StatusURL: server.SharedURL()})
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
	fmt.Fprintf(live.err, "Watching standard input. Status page: %s\n", server.URL())

	lines, err := logfile.Open(ctx, []string{"-"}, logfile.Options{Config: source.Access.Config, Stdin: cmd.InOrStdin(), Live: true})
	if err != nil {
		return err
	}
	err = watcher.Run(ctx, lines, stop)
	fmt.Fprint(live.err, lines.Counts().Report())
	return errors.Join(err, lines.Close())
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

// followPolicy has the watcher and the book take up each policy that the reloader accepts.
func (f *watchFlags) followPolicy(ctx context.Context, o web.Options, watcher *replay.Watcher) *reload.Reloader {
	record := func(p, before *policy.Policy) {
		entry, isNew := o.Book.Accept(p, before, time.Now())
		if !isNew {
			return
		}
		o.Book.Add(entry)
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
	fixed := append(fixedForServing(f.listen), "detect.window", source+".window", source+".access", source+".metrics")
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

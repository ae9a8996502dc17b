package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/logfile"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/oncall"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/replay"
	"github.com/keyheat/keyheat/internal/status"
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
	p, source, err := f.input.load()
	if err != nil {
		return err
	}
	p.Sources = []*policy.Source{source}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	metrics, board := telemetry.New(), status.NewBoard()
	live := f.console.live(f.logs, metrics)
	defer func() { err = errors.Join(err, live.close(cmd.Context())) }()

	log, show := live.log, live.printer(f.output)
	notify.WarnOfEmptySinks(p.Notify, log)
	deliver, finishDeliveries := startSinks(ctx, notify.Setup{Policy: policy.NewCurrent(p), Book: oncall.NewBook(), Metrics: metrics, Log: log})
	defer finishDeliveries()
	watcher := replay.NewWatcher(p, source, board, metrics.Source(source.Name, log), func(in alert.Incident) error {
		deliver(in)
		return show(in)
	})
	watcher.Fields = func(has ingest.Field) { printNotes(live.err, verdict.BlindSpots(source, has, f.metrics != "")) }
	if f.metrics != "" {
		err := watcher.FollowMetrics(ctx, f.metrics)
		if err != nil {
			return err
		}
	}
	server, err := listen(f.listen, f.input.config == "", web.Options{Policy: p, Board: board, Metrics: metrics, Log: log}, watcher.AddChange)
	if err != nil {
		return err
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

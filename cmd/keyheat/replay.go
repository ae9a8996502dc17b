package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/state/status"
)

type replayFlags struct {
	input                    inputFlags
	output                   outputFlag
	metrics, changes, report string
	from, to                 timeFlag
	until                    time.Time // the earlier of to and the start
	explain                  bool
}

func replayCommand() *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay FILE...",
		Short: "Find the incidents in logs",
		Long: "Find the incidents in logs, as keyheat run would have.\nSeveral files are merged by time. They may be gzip or zstd, and - is standard input.\n" +
			"With --from and no file, it reads the Kafka topics of each source, or of the one in --source, and prints their updates in order of time.\n" +
			"It joins no group and sends nothing.",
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
	f.until = time.Now()
	if !f.to.IsZero() && f.to.Before(f.until) {
		f.until = f.to.Time
	}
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
	case !f.from.Before(f.until):
		return usagef("--from must be earlier than --to, and than now")
	}
	return nil
}

func (f *replayFlags) run(cmd *cobra.Command, files []string) error {
	f.input.visits = len(files) == 0
	p, err := f.input.loadPolicy()
	if err != nil {
		return err
	}
	r := &replaying{replayFlags: f, cmd: cmd, policy: p, show: f.output.printer(cmd.OutOrStdout())}
	if f.report != "" {
		r.board = status.NewReportBoard()
	}
	if len(files) == 0 && f.input.source == "" && len(p.Sources) > 1 {
		err = r.all()
	} else {
		err = r.one(files)
	}
	if f.report != "" && (err == nil || r.total.records > 0) {
		err = errors.Join(err, writeReport(f.report, r.board, r.read))
	}
	return err
}

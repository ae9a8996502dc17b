package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/logfile"
	"github.com/keyheat/keyheat/internal/measure"
	"github.com/keyheat/keyheat/internal/top"
)

func topCommand() *cobra.Command {
	var (
		input   inputFlags
		output  outputFlag
		by      string
		options top.Options
	)
	cmd := &cobra.Command{
		Use:   "top FILE...",
		Short: "List the heaviest keys in logs",
		Long:  "List the heaviest keys in logs, of the whole input unless --window is given.\nFiles may be gzip or zstd, and - is standard input.",
		Example: `  keyheat top access.log
  keyheat top --by bytes -n 20 --window 10s access.log.1.gz access.log
  keyheat top --field key=request.uri --output json app.jsonl`,
		Args: needFiles,
		RunE: func(cmd *cobra.Command, files []string) error {
			_, source, err := input.load()
			if err != nil {
				return err
			}
			options.By, _ = measure.Parse(by)
			options.Horizon, options.JSON, options.Warnings = source.Horizon, output.json(), cmd.ErrOrStderr()
			if err := options.Validate(); err != nil {
				return usageError{err}
			}
			reading := logfile.Options{Config: source.Access.Config, Stdin: cmd.InOrStdin(), Progress: cmd.ErrOrStderr()}
			if options.Window > 0 {
				reading.Horizon = source.Horizon
			}
			log, err := logfile.Open(cmd.Context(), files, reading)
			if err != nil {
				return err
			}
			defer log.Close()
			err = top.Run(log, options, cmd.OutOrStdout())
			fmt.Fprint(cmd.ErrOrStderr(), log.Tally().Report())
			return err
		},
	}
	input.register(cmd)
	output.register(cmd)
	var measures []string
	for _, m := range measure.All {
		measures = append(measures, m.String())
	}
	choiceFlag(cmd, &by, "by", measure.Requests.String(), "what to rank by", measures...)
	cmd.Flags().IntVarP(&options.N, "number", "n", 10, "how many keys to list")
	cmd.Flags().DurationVar(&options.Window, "window", 0, "list each window of this length, such as 10s")
	return cmd
}

func needFiles(_ *cobra.Command, files []string) error {
	if len(files) == 0 {
		return usagef("name at least one file, or - for standard input")
	}
	return nil
}

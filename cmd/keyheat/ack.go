package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/explain/wording"
)

func ackCommand() *cobra.Command {
	var (
		f          visitFlags
		by, reason string
	)
	cmd := &cobra.Command{
		Use:     "ack --config FILE ID",
		Short:   "Say that someone is on an incident",
		Long:    "Say that someone is on a firing incident. Its Slack thread is told, and its PagerDuty alert is acknowledged.",
		Example: `  keyheat ack --config keyheat.yaml --reason "Rolling back cart v42" 5f3a9c1e7b2d`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return usagef("name an incident; keyheat incidents lists their ids")
			}
			return f.visit(cmd, func(v visit) error {
				actions, err := v.actions(args[0])
				if err != nil {
					return err
				}
				ack, err := actions.Acknowledge(cmd.Context(), args[0], authorOf(by), reason, time.Now())
				if err != nil {
					return err
				}
				return f.output.print(cmd.OutOrStdout(), ack, wording.Acknowledged(&ack))
			})
		},
	}
	f.register(cmd)
	byFlag(cmd, &by)
	cmd.Flags().StringVar(&reason, "reason", "", "what you are doing about it")
	return cmd
}

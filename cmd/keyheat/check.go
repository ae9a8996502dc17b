package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/command/check"
	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/policy"
)

func checkCommand() *cobra.Command {
	var (
		config    string
		sendAlert bool
	)
	cmd := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Validate a policy, and show what keyheat would make of its topics and stores",
		Long: "Validate a policy, reach Kafka and show how the latest records parse, which verdicts they cannot\n" +
			"support, the lateness and capacity that they suggest, and the topics and ACLs needed.\n" +
			"For a collected store, show what it lets keyheat see. It changes nothing.\n" +
			"It fails if most of a topic's records are rejected.",
		Example: `  keyheat check --config keyheat.yaml
  keyheat check --config keyheat.yaml --notify`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := loadPolicy(config)
			if err != nil {
				return err
			}
			if err := vetCollectors(p); err != nil {
				return err
			}
			if err = checkKafka(cmd, config, p); !sendAlert || errors.As(err, new(usageError)) {
				return err
			}
			lines, sendErr := notify.SendTest(cmd.Context(), p)
			fmt.Fprintln(cmd.OutOrStdout(), "\nTest alert")
			for _, line := range lines {
				fmt.Fprintln(cmd.OutOrStdout(), " ", line)
			}
			return errors.Join(err, sendErr)
		},
	}
	configFlag(cmd, &config, true)
	cmd.Flags().BoolVar(&sendAlert, "notify", false, "also send a test alert to every destination")
	return cmd
}

func checkKafka(cmd *cobra.Command, config string, p *policy.Policy) error {
	if len(p.Kafka.Brokers) == 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "%s is valid for replay and watch. To use it with run, add kafka.brokers.\n", config)
		return check.Stores(cmd.Context(), p, cmd.OutOrStdout())
	}
	cluster, err := clusterOf(p)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s is valid.\n", config)
	return check.Run(cmd.Context(), p, cluster, cmd.OutOrStdout())
}

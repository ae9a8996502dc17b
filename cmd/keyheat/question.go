package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/internal/command/ask"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/policy"
)

// questionFlags are those of a command that reads Kafka, or else asks a running keyheat.
type questionFlags struct {
	visitFlags
	source, url string
}

func (f *questionFlags) register(cmd *cobra.Command, sourceUsage string) {
	configFlag(cmd, &f.config, false)
	f.output.register(cmd)
	cmd.Flags().StringVar(&f.source, "source", "", sourceUsage)
	cmd.Flags().StringVar(&f.url, "url", "", "ask the keyheat whose status page is at this `address`, with the policy's first http.tokens")
	cmd.MarkFlagsOneRequired("config", "url")
}

// put takes the question to Kafka if the policy has brokers and no address is given.
func (f *questionFlags) put(cmd *cobra.Command, fromKafka func(visit) error, overHTTP func(*ask.Client) error) (err error) {
	p := policy.Default("")
	if f.config != "" {
		if p, err = policy.LoadToVisit(f.config); err != nil {
			return usageError{err}
		}
		if _, err := p.Source(f.source); err != nil && f.source != "" {
			return usageError{err}
		}
		if f.url == "" && len(p.Kafka.Brokers) > 0 {
			return f.visit(cmd, fromKafka)
		}
		if p, err = policy.LoadToAsk(f.config); err != nil { // only now are its tokens needed
			return usageError{err}
		}
	}
	client, err := ask.New(cmp.Or(f.url, ask.AddressOf(p)), p.HTTP)
	if err != nil {
		return usageError{err}
	}
	return overHTTP(client)
}

// orGiveURL explains a topic that is missing.
func orGiveURL(err error) error {
	if errors.Is(err, admin.ErrNoTopic) {
		return fmt.Errorf("%w, so no replica has run with this kafka.group; for keyheat watch, give --url", err)
	}
	return err
}

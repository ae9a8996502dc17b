package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
)

// visitFlags are those of every command that goes to keyheat's own topics.
type visitFlags struct {
	config string
	output outputFlag
}

func (f *visitFlags) register(cmd *cobra.Command) {
	configFlag(cmd, &f.config, true)
	f.output.register(cmd)
}

// A visit is one command's connection to Kafka.
type visit struct {
	*admin.StateClient
	cmd    *cobra.Command
	policy *policy.Policy
}

func (f *visitFlags) visit(cmd *cobra.Command, work func(visit) error) error {
	p, err := policy.LoadToVisit(f.config)
	if err != nil {
		return usageError{err}
	}
	if len(p.Kafka.Brokers) == 0 {
		return usagef("%s has no kafka.brokers; with keyheat watch, use its status page or API", f.config)
	}
	cluster, err := clusterOf(p)
	if err != nil {
		return err
	}
	client, err := admin.ConnectState(cmd.Context(), cluster)
	if err != nil {
		return err
	}
	defer client.Close()
	err = work(visit{client, cmd, p})
	if client.Unreadable > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "Passed over %s, corrupt or from a newer release.\n", english.Plural(client.Unreadable, "stored record", ""))
	}
	if errors.Is(err, oncall.ErrInvalid) {
		return usageError{err}
	}
	return err
}

func clusterOf(p *policy.Policy) (*conn.Cluster, error) {
	if err := p.ValidateForKafka(); err != nil {
		return nil, usageError{err}
	}
	cluster, err := conn.NewCluster(p.Kafka, nil)
	if err != nil {
		return nil, usageError{err}
	}
	return cluster, nil
}

func (v visit) incidents() (*history.Incidents, error) {
	incidents, err := v.Incidents(v.cmd.Context())
	if errors.Is(err, admin.ErrNoTopic) {
		err = fmt.Errorf("%w, so no replica has run with this kafka.group", err)
	}
	return incidents, err
}

// actions reads the incidents only if one is named.
func (v visit) actions(incident string) (oncall.Actions, error) {
	actions := oncall.Actions{Policy: policy.NewCurrent(v.policy), Store: v.Store}
	var err error
	actions.Decisions, err = v.Decisions(v.cmd.Context())
	if err != nil || incident == "" {
		return actions, err
	}
	incidents, err := v.incidents()
	actions.Find = func(id string) (alert.Incident, bool) { return incidents.Latest(id, time.Now()) }
	actions.Firing = func() []alert.Incident { return incidents.Firing(time.Now()) }
	return actions, err
}

func byFlag(cmd *cobra.Command, by *string) {
	cmd.Flags().StringVar(by, "by", "", "the `name` to record (default: your user name)")
}

func authorOf(by string) string {
	login := fmt.Sprint("user ", os.Getuid()) // a container's user may have no name
	if me, err := user.Current(); err == nil {
		login = me.Username
	}
	return cmp.Or(by, os.Getenv("SUDO_USER"), login)
}

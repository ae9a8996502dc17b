// Package check shows what keyheat would make of a policy and its topics, before it runs.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/input/feed/event"
	"github.com/keyheat/keyheat/internal/input/feed/metric"
	"github.com/keyheat/keyheat/internal/input/registry"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/conn"
	"github.com/keyheat/keyheat/internal/policy"
)

// How many of each topic's latest records are read.
const accessRecords, feedRecords = 100_000, 2000

type checker struct {
	policy    *policy.Policy
	cluster   *conn.Cluster
	inspector *admin.Inspector
	out       io.Writer
	missing   map[string]error
	standings admin.Standings
}

// Run writes the report. It changes nothing in Kafka. Its error is whatever would stop keyheat from working.
func Run(ctx context.Context, p *policy.Policy, cluster *conn.Cluster, out io.Writer) error {
	c := &checker{policy: p, cluster: cluster, out: out}
	var err error
	if c.inspector, err = admin.Inspect(ctx, cluster); err != nil {
		c.needs(nil)
		return err
	}
	defer c.inspector.Close()
	names := admin.NamesOf(p.Kafka)
	found, missing, err := c.inspector.Topics(ctx, names.AllTopics(p))
	if err != nil {
		return err
	}
	c.missing = missing
	fmt.Fprintf(out, "Reached Kafka at %s.\n", strings.Join(p.Kafka.Brokers, ", "))

	c.standings, err = c.inspector.ACLs(ctx, p)
	problems := append(c.inspector.Misconfigured(ctx, p), err)
	for _, acl := range c.standings.Missing(admin.ACLs(p.Kafka, p)) {
		problems = append(problems, fmt.Errorf("missing ACL: %s", acl))
	}
	for _, topic := range names.Topics(p) {
		runCreatesIt := errors.Is(missing[topic], admin.ErrNoTopic) && !slices.Contains(admin.InputTopics(p), topic)
		if !runCreatesIt && !errors.Is(missing[topic], admin.ErrNotAllowed) {
			problems = append(problems, missing[topic])
		}
	}
	for _, source := range p.Sources {
		problems = append(problems, c.source(ctx, source))
	}
	if len(p.Changes.Topics) > 0 {
		fmt.Fprintf(out, "\nChanges\n")
		problems = append(problems, c.feed(ctx, "change", p.Changes.Topics, func(value []byte) (int, error) {
			changes, err := event.Parse(value, p.Changes, time.Now())
			return len(changes), err
		}))
	}
	c.needs(found)
	return errors.Join(problems...)
}

// latest reads those of the topics that can be read, and returns their names.
func (c *checker) latest(ctx context.Context, topics []string, count int64, unframer *registry.Unframer, each func(*kgo.Record, bool)) (read []string, err error) {
	for _, topic := range topics {
		if c.missing[topic] != nil || c.standings[admin.ReadACL(topic)] == admin.Denied {
			fmt.Fprintf(c.out, "  %s cannot be read.\n", topic)
			continue
		}
		if err := c.inspector.Latest(ctx, topic, count, unframer, each); err != nil {
			return nil, fmt.Errorf("reading %s: %w", topic, err)
		}
		read = append(read, topic)
	}
	return read, nil
}

func (c *checker) source(ctx context.Context, source *policy.Source) error {
	err := c.records(ctx, source)
	if len(source.Metrics.Topics) == 0 {
		return err
	}
	parser := metric.NewParser(source.Metrics)
	return errors.Join(err, c.feed(ctx, "metric sample", source.Metrics.Topics, func(value []byte) (int, error) {
		samples, err := parser.Parse(value, nil)
		return len(samples), err
	}))
}

func (c *checker) records(ctx context.Context, source *policy.Source) error {
	if source.Collected() {
		return survey(ctx, source, c.out)
	}
	fmt.Fprintf(c.out, "\nSource %s\n", source.Name)
	if !source.Logged() {
		fmt.Fprintln(c.out, "  It has no access.topics and no collect, so its records must come by POST /api/v1/records or OTLP/HTTP.")
		return nil
	}
	sample := newSample(c.policy, source, c.cluster)
	read, err := c.latest(ctx, source.Access.Topics, accessRecords, sample.parser.Unframer(), sample.add)
	if len(read) > 0 {
		err = sample.report(c.out, strings.Join(read, ", "))
	}
	return err
}

func (c *checker) feed(ctx context.Context, what string, topics []string, parse func([]byte) (int, error)) error {
	var records, items, rejected int
	var firstErr error
	unframer, byTopic := c.cluster.Unframer(), map[string]*outcomes{}
	read, err := c.latest(ctx, topics, feedRecords, unframer, func(record *kgo.Record, _ bool) {
		count := 0
		value, err := unframer.Unframe(record)
		if err == nil {
			count, err = parse(value)
		}
		records++
		items += count
		topic := outcomesOf(byTopic, record.Topic)
		if err != nil {
			rejected++
			firstErr = cmp.Or(firstErr, err)
		}
		if err != nil && count == 0 {
			topic.rejected++
		} else {
			topic.accepted++
		}
	})
	if len(read) > 0 {
		fmt.Fprintf(c.out, "  %s: %s in the latest %s.\n", strings.Join(read, ", "), phrase.Count(items, what), phrase.Count(records, "record"))
	}
	if rejected > 0 {
		fmt.Fprintf(c.out, "  Rejected: %d, the first as %v.\n", rejected, firstErr)
	}
	return errors.Join(err, mostlyRejected(byTopic, firstErr))
}

// needs lists the topics and the ACLs. found is nil when Kafka could not be asked.
func (c *checker) needs(found map[string]int32) {
	state := func(topic string, own bool) string {
		switch count, exists := found[topic]; {
		case found == nil:
			return "unknown"
		case exists:
			return phrase.Count(int(count), "Kafka partition")
		case !errors.Is(c.missing[topic], admin.ErrNoTopic):
			return "NOT USABLE"
		case own:
			return "run will create it"
		}
		return "MISSING"
	}
	topics := [][]string{{"TOPIC", "STATE", "CREATE WITH"}}
	for _, topic := range admin.InputTopics(c.policy) {
		topics = append(topics, []string{topic, state(topic, false), "-"})
	}
	names := admin.NamesOf(c.policy.Kafka)
	for _, topic := range append(names.OwnTopics(c.policy), names.OptionalTopics(c.policy)...) {
		settings := []string{fmt.Sprint("partitions=", topic.Partitions)}
		for _, name := range slices.Sorted(maps.Keys(topic.Settings)) {
			settings = append(settings, name+"="+topic.Settings[name])
		}
		topics = append(topics, []string{topic.Name, state(topic.Name, true), strings.Join(settings, " ")})
	}
	fmt.Fprintf(c.out, "\nTopics\n")
	table(c.out, topics)
	fmt.Fprintf(c.out, "\nACLs\n")
	table(c.out, c.aclRows())
}

func (c *checker) aclRows() [][]string {
	states := map[admin.Standing]string{
		admin.Unknown: "unknown", admin.Granted: "granted", admin.Denied: "MISSING", admin.Unneeded: "not needed: the topic exists",
	}
	rows := [][]string{{"RESOURCE", "NAME", "OPERATION", "STATE"}}
	for _, acl := range admin.ACLs(c.policy.Kafka, c.policy) {
		state := states[c.standings[acl]]
		if acl.OnlyFor != "" {
			state = strings.ToLower(state) + "; optional, for " + acl.OnlyFor
		}
		rows = append(rows, []string{string(acl.Resource), acl.Pattern(), string(acl.Operation), state})
	}
	return rows
}

func table(out io.Writer, rows [][]string) {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintf(columns, "  %s\n", strings.Join(row, "\t"))
	}
	columns.Flush()
}

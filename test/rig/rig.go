// Package rig runs real keyheat processes between a broker, some traffic and a
// Slack stand-in, for the end-to-end and chaos tests.
package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/pagerdutytest"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

// The one source of every policy, and the requests a second that one of its partitions serves.
const (
	Source   = "shop"
	Capacity = 1000
)

// A Site is a broker and a binary, which several rigs can share.
type Site struct {
	Addr    string
	Binary  string
	Options []kgo.Opt // what the tests' own clients need to be let in
	// Copies is the replication factor of the topics that a rig makes; 1 if 0.
	Copies int16
	// Brokers is the list in a policy, if that is not just Addr.
	Brokers []string
	rigs    atomic.Int32
}

// NewSite builds keyheat for the broker at addr.
func NewSite(t *testing.T, addr string, options ...kgo.Opt) *Site {
	t.Helper()
	return &Site{Addr: addr, Binary: testkit.Binary(t), Options: options}
}

// A Policy holds what a test changes in the policy file, as entries of YAML's flow style.
type Policy struct {
	Kafka, Access, Changes string // are added to their sections
	Source, Detect         string // take the place of short timings
	Slack                  string // takes the place of a webhook
	Notify                 string // is added to its section
	Top                    string // is more lines
	Name                   string // takes the place of the source's
	Sources                string // takes the place of the source
	MoreSources            string
	NoCapacity             bool
}

// A Rig is one consumer group with its own topics and its own Slack.
type Rig struct {
	Policy Policy
	Binary string // what Command runs; the site's at first
	Slack  *slacktest.Server
	Admin  *kadm.Client

	Group                    string
	Access, Metrics, Changes string // the input topics

	t        *testing.T
	site     *Site
	producer *kgo.Client
}

// Bare returns a rig that has no topics yet.
func (s *Site) Bare(t *testing.T) *Rig {
	t.Helper()
	name := fmt.Sprint("rig", s.rigs.Add(1))
	r := &Rig{t: t, site: s, Binary: s.Binary, Slack: slacktest.Start(t), Group: name, Access: name + "-access", Metrics: name + "-metrics", Changes: name + "-changes"}
	r.producer = r.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	r.Admin = kadm.NewClient(r.producer)
	return r
}

// Rig returns a rig whose access topic has that many Kafka partitions.
func (s *Site) Rig(t *testing.T, partitions int32) *Rig {
	t.Helper()
	r := s.Bare(t)
	r.CreateTopics(partitions, nil, r.Access)
	r.CreateTopics(1, nil, r.Metrics, r.Changes)
	return r
}

// Own returns the full name of one of keyheat's own topics.
func (r *Rig) Own(topic string) string { return r.Group + "." + topic }

// Client returns a client that is closed when the test ends.
func (r *Rig) Client(options ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	client := r.newClient(options...)
	r.t.Cleanup(client.Close)
	return client
}

func (r *Rig) newClient(options ...kgo.Opt) *kgo.Client {
	r.t.Helper()
	all := append([]kgo.Opt{kgo.SeedBrokers(r.site.Addr), kgo.MetadataMinAge(100 * time.Millisecond)}, r.site.Options...)
	client, err := kgo.NewClient(append(all, options...)...)
	testkit.Must(r.t, err)
	return client
}

// Context ends when a test has run out of patience with one step.
func (r *Rig) Context() context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), testkit.Patience)
	r.t.Cleanup(cancel)
	return ctx
}

// CreateTopics returns once the topics can be used.
func (r *Rig) CreateTopics(partitions int32, settings map[string]*string, topics ...string) {
	r.t.Helper()
	ctx := r.Context()
	created, err := r.Admin.CreateTopics(ctx, partitions, cmp.Or(r.site.Copies, 1), settings, topics...)
	testkit.Must(r.t, cmp.Or(err, created.Error()))
	r.Eventually(func() error {
		ends, err := r.Admin.ListEndOffsets(ctx, topics...)
		return cmp.Or(err, ends.Error())
	})
}

// Produce writes records, each to the Kafka partition that it names.
func (r *Rig) Produce(records ...*kgo.Record) {
	r.t.Helper()
	testkit.Must(r.t, r.producer.ProduceSync(r.Context(), records...).FirstErr())
}

// Send writes each value to a topic's first Kafka partition.
func (r *Rig) Send(topic string, values ...string) {
	r.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Value: []byte(value)})
	}
	r.Produce(records...)
}

// Eventually waits until check passes.
func (r *Rig) Eventually(check func() error) {
	r.t.Helper()
	testkit.Eventually(r.t, testkit.Patience, check)
}

// BotToken is a Policy.Slack that posts with a token.
func (r *Rig) BotToken() string {
	return fmt.Sprintf("token: %s, channel: oncall, api_url: %q", slacktest.Token, r.Slack.APIURL())
}

// PagerDuty starts a stand-in, and puts it in the policy.
func (r *Rig) PagerDuty() *pagerdutytest.Server {
	pager := pagerdutytest.Start(r.t)
	r.Policy.Notify = fmt.Sprintf("pagerduty: {routing_key: %s, api_url: %q}", pagerdutytest.RoutingKey, pager.URL)
	return pager
}

// AwaitEvents waits until PagerDuty has accepted exactly these.
func (r *Rig) AwaitEvents(pager *pagerdutytest.Server, want ...string) {
	r.t.Helper()
	r.Eventually(func() error {
		if got := pager.Accepted(); !slices.Equal(got, want) {
			return fmt.Errorf("PagerDuty has %q, want %q", got, want)
		}
		return nil
	})
}

// Run runs a command that must succeed, and returns its standard output.
func (r *Rig) Run(args ...string) string {
	r.t.Helper()
	return testkit.Run(r.t, r.Command(args...))
}

// List is Run for a command that can print incidents.
func (r *Rig) List(args ...string) (incidents []alert.Incident) {
	r.t.Helper()
	for line := range strings.Lines(r.Run(append(args, "--output", "json")...)) {
		var in alert.Incident
		testkit.Must(r.t, json.Unmarshal([]byte(line), &in))
		incidents = append(incidents, in)
	}
	return incidents
}

// Command returns a keyheat command with the policy as it now stands.
func (r *Rig) Command(args ...string) *exec.Cmd {
	r.t.Helper()
	return exec.Command(r.Binary, append(args, "--config", testkit.WriteFile(r.t, "policy.yaml", r.policyText()))...)
}

func (r *Rig) policyText() string {
	p, capacity := r.Policy, fmt.Sprint("requests: ", Capacity)
	if p.NoCapacity {
		capacity = ""
	}
	brokers := cmp.Or(strings.Join(r.site.Brokers, `", "`), r.site.Addr)
	source := fmt.Sprintf("{name: %s, access: {topics: [%s], %s}, metrics: {topics: [%s]}, capacity: {%s}, %s}",
		cmp.Or(p.Name, Source), r.Access, p.Access, r.Metrics, capacity, cmp.Or(p.Source, "lateness: 1s"))
	return strings.Join([]string{
		fmt.Sprintf(`kafka: {brokers: ["%s"], group: %s, %s}`, brokers, r.Group, p.Kafka),
		fmt.Sprintf("sources: [%s, %s]", cmp.Or(p.Sources, source), p.MoreSources),
		fmt.Sprintf("changes: {topics: [%s], %s}", r.Changes, p.Changes),
		fmt.Sprintf("detect: {%s}", cmp.Or(p.Detect, "fire_after: 1s, resolve_after: 4s")),
		fmt.Sprintf("notify: {slack: {%s}, %s}", cmp.Or(p.Slack, fmt.Sprintf("webhook_url: %q", r.Slack.WebhookURL("oncall"))), p.Notify),
		p.Top,
	}, "\n")
}

// Messages returns what Slack shows, replies included, but for the advice that follows a bot's page.
func (r *Rig) Messages() []slacktest.Message {
	return slices.DeleteFunc(r.Slack.Messages(), func(m slacktest.Message) bool { return strings.HasPrefix(m.Text, "Evidence and advice") })
}

// AwaitMessages waits until there are that many Messages.
func (r *Rig) AwaitMessages(count int) (messages []slacktest.Message) {
	r.t.Helper()
	r.Eventually(func() error {
		if messages = r.Messages(); len(messages) < count {
			return fmt.Errorf("the stand-in has %d messages, want %d", len(messages), count)
		}
		return nil
	})
	return messages
}

package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/links"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const (
	alertsPath = "/api/v2/alerts"
	// Lease is how long an alert lasts after its last renewal. It outlasts a restart of every replica.
	Lease = 15 * time.Minute
	// A test alert ends by itself, and late enough for Alertmanager's default group_wait to let it out.
	testLease = time.Minute
)

type labels map[string]string

// A postableAlert is one of Alertmanager's API v2.
type postableAlert struct {
	Labels       labels    `json:"labels"`
	Annotations  labels    `json:"annotations,omitempty"`
	StartsAt     time.Time `json:"startsAt"`
	EndsAt       time.Time `json:"endsAt"`
	GeneratorURL string    `json:"generatorURL,omitempty"`
}

type alertmanager struct {
	router
	notify    policy.Notify
	transport http.RoundTripper
	peers     map[string]string // by destination key
}

func newAlertmanager(n policy.Notify, transport http.RoundTripper) Sink {
	s := &alertmanager{notify: n, transport: transport, peers: map[string]string{}}
	if n.Alertmanager == nil {
		return s
	}
	const section = "notify.alertmanager"
	for i, r := range n.Alertmanager.Routes {
		if len(r.URLs) == 0 {
			s.addCluster(r.Conditions, n.Alertmanager.URLs, section)
		} else {
			s.addCluster(r.Conditions, r.URLs, fmt.Sprintf("%s.routes.%d", section, i))
		}
	}
	s.addCluster(policy.Conditions{}, n.Alertmanager.URLs, section)
	return s
}

func (s *alertmanager) addCluster(when policy.Conditions, urls []string, path string) {
	var peers []Destination
	for i, address := range urls {
		peer := Destination{Key: keyFor("peer", address), Label: fmt.Sprintf("%s.urls.%d", path, i), Manner: Leased}
		u, _ := url.Parse(address) // the policy has checked it
		u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), alertsPath) + alertsPath
		s.peers[peer.Key] = u.String()
		peers = append(peers, peer)
	}
	s.add(when.Pages, peers...)
}

func (s *alertmanager) Lapses() bool { return true }

// Send keeps each alert's labels as its Ref. They are its identity, so when they change the old alert must be ended.
func (s *alertmanager) Send(ctx context.Context, to string, call Call) ([]Ref, error) {
	var alerts []postableAlert
	var refs []Ref
	for _, item := range call.Items {
		current := s.alertOf(item.Lead(), call.Now)
		if call.Act == Test {
			current.Annotations["summary"], current.EndsAt = item.Lead().Summary, call.Now.Add(testLease)
		}
		if call.Act == Move {
			current.Annotations["summary"], current.Annotations["description"] = "Moved: "+wording.Headline(item.Lead()), wording.Moved("another Alertmanager")
			current.EndsAt = call.Now
		}
		var sent labels
		if json.Unmarshal(item.Ref, &sent) == nil && !maps.Equal(sent, current.Labels) {
			former := current
			former.Labels, former.EndsAt = sent, call.Now
			alerts = append(alerts, former)
		}
		ref, _ := json.Marshal(current.Labels) // they are strings
		alerts, refs = append(alerts, current), append(refs, ref)
	}
	return refs, postJSON(ctx, s.transport, s.peers[to], alerts)
}

// alertOf leaves the kind and the key out of the labels, since a verdict may sharpen.
func (s *alertmanager) alertOf(in *alert.Incident, now time.Time) postableAlert {
	reasoning, _ := wording.Reasoning(in)
	a := postableAlert{
		Labels: labels{"alertname": "KeyheatIncident", "source": phrase.Name(in.Source), "id": in.ID, "severity": string(in.Severity), "owner": phrase.Name(alertinfo.RuleInForce(in).Owner)},
		Annotations: labels{
			"summary":     phrase.Line(wording.Again(in, wording.Summary(in))),
			"description": strings.Join(phrase.Lines(slices.Concat(wording.Handling(in), reasoning, []string{wording.Onset(in)}, wording.Advice(in))), "\n"),
			"kind":        string(in.Kind), "key": phrase.Line(in.Key), "partition": phrase.Name(in.Partition),
			"incident_url": in.URL, "runbook_url": links.Runbook(s.notify.RunbookURL, in),
			"dashboard_url": links.Dashboard(s.notify.GrafanaURL, in, links.AnyLength),
		},
		StartsAt: earliest(alertinfo.LastOpened(in), now), EndsAt: now.Add(Lease), GeneratorURL: in.URL, // a log's clock may be ahead
	}
	if !in.ReopenedAt.IsZero() { // with the same labels, an alert that returns within a group_interval notifies nobody
		a.Labels["reopened_at"] = in.ReopenedAt.UTC().Format(time.RFC3339)
	}
	if in.State == alert.Resolved {
		a.EndsAt = earliest(alertinfo.Ended(in), now)
		a.StartsAt = earliest(a.StartsAt, a.EndsAt)
		a.Annotations["summary"], a.Annotations["description"] = wording.Headline(in), wording.Lasted(in)
	}
	for _, set := range []labels{a.Labels, a.Annotations} {
		maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	}
	return a
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

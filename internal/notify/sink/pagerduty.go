package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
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
	pagerDutyURL     = "https://events.pagerduty.com"
	enqueuePath      = "/v2/enqueue"
	pagerDutySpacing = 600 * time.Millisecond // it takes about 120 events a minute on a key
	maxSummaryRunes  = 256                    // it takes 1,024 characters, and does not say that those are not bytes
)

// An event is one of PagerDuty's Events API v2.
type event struct {
	RoutingKey string        `json:"routing_key"`
	Action     Act           `json:"event_action"`
	DedupKey   string        `json:"dedup_key"`
	Payload    *eventPayload `json:"payload,omitempty"`
	Client     string        `json:"client,omitempty"`
	ClientURL  string        `json:"client_url,omitempty"`
	Links      []eventLink   `json:"links,omitempty"`
}

type eventPayload struct {
	Summary   string          `json:"summary"`
	Source    string          `json:"source"`
	Severity  string          `json:"severity"`
	Timestamp time.Time       `json:"timestamp"`
	Component string          `json:"component,omitempty"`
	Group     string          `json:"group,omitempty"`
	Class     string          `json:"class"`
	Details   *alert.Incident `json:"custom_details,omitempty"`
}

type eventLink struct {
	Href string `json:"href"`
	Text string `json:"text"`
}

type pagerDuty struct {
	router
	notify      policy.Notify
	transport   http.RoundTripper
	routingKeys map[string]string // by destination key
}

func newPagerDuty(n policy.Notify, transport http.RoundTripper) Sink {
	s := &pagerDuty{notify: n, transport: transport, routingKeys: map[string]string{}}
	if !n.PagerDuty.Configured() {
		return s
	}
	const section = "notify.pagerduty"
	for i, r := range n.PagerDuty.Routes {
		if r.RoutingKey == "" {
			s.addService(r.Conditions, n.PagerDuty.RoutingKey, section)
		} else {
			s.addService(r.Conditions, r.RoutingKey, fmt.Sprintf("%s.routes.%d", section, i))
		}
	}
	if n.PagerDuty.RoutingKey != "" {
		s.addService(policy.Conditions{}, n.PagerDuty.RoutingKey, section)
	}
	return s
}

func (s *pagerDuty) addService(when policy.Conditions, routingKey, path string) {
	to := Destination{Key: keyFor("service", routingKey), Label: path + ".routing_key", Manner: Pager, PostSpacing: pagerDutySpacing}
	s.routingKeys[to.Key] = routingKey
	s.add(when.Pages, to)
}

func (s *pagerDuty) Send(ctx context.Context, to string, call Call) ([]Ref, error) {
	in := &call.Items[0].Incident
	e := event{RoutingKey: s.routingKeys[to], Action: call.Act, DedupKey: in.ID}
	switch call.Act {
	case Trigger:
		e = s.trigger(e, in, call.Plain)
		if call.Items[0].Strands {
			e.Payload.Summary = phrase.Printable(e.Payload.Summary, maxSummaryRunes-len(wording.CloseByHand)-2) + ". " + wording.CloseByHand
		}
	case Move:
		e = s.trigger(e, in, true)
		e.Action, e.Payload.Summary = Resolve, phrase.Printable("Moved: "+wording.Headline(in)+". "+wording.Moved("another service"), maxSummaryRunes)
		if call.Plain {
			e.Payload = nil
		}
	case Test:
		test := s.trigger(e, in, false)
		test.Payload.Severity, test.Payload.Summary = "info", in.Summary
		e.Action = Resolve
		if err := s.enqueue(ctx, test); err != nil {
			return nil, err
		}
	default:
	}
	return nil, s.enqueue(ctx, e)
}

func (s *pagerDuty) trigger(e event, in *alert.Incident, plain bool) event {
	e.Action, e.Client, e.ClientURL = Trigger, "keyheat", in.URL
	e.Payload = &eventPayload{
		Summary: phrase.Printable(wording.Again(in, wording.Summary(in)), maxSummaryRunes), Source: phrase.Name(in.Source), Severity: "warning",
		Timestamp: alertinfo.LastOpened(in), Component: phrase.Name(in.Partition), Group: phrase.Name(alertinfo.RuleInForce(in).Owner), Class: string(in.Kind),
	}
	if in.Severity == alert.Page {
		e.Payload.Severity = "critical"
	}
	if plain {
		return e
	}
	e.Payload.Details = in
	for _, link := range []eventLink{
		{in.URL, "Incident"},
		{links.Dashboard(s.notify.GrafanaURL, in, links.AnyLength), "Dashboard"},
		{links.Runbook(s.notify.RunbookURL, in), "Runbook"},
	} {
		if link.Href != "" {
			e.Links = append(e.Links, link)
		}
	}
	return e
}

func (s *pagerDuty) enqueue(ctx context.Context, e event) error {
	base := strings.TrimRight(cmp.Or(s.notify.PagerDuty.APIURL, pagerDutyURL), "/")
	err := postJSON(ctx, s.transport, strings.TrimSuffix(base, enqueuePath)+enqueuePath, e)
	failed, _ := errors.AsType[*alert.DeliveryError](err)
	switch {
	case failed == nil || failed.Failure != alert.Refused:
	case len(e.RoutingKey) != policy.RoutingKeyBytes:
		failed.Failure = alert.Denied
		failed.Reason += fmt.Sprintf(": the routing key has %d characters, and an integration's has %d", len(e.RoutingKey), policy.RoutingKeyBytes)
	default:
		failed.Reason += ": check that the routing key is that of an Events API v2 integration"
	}
	return err
}

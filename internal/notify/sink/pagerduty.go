package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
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
	pagerDutyURL     = "https://events.pagerduty.com"
	enqueuePath      = "/v2/enqueue"
	pagerDutySpacing = 600 * time.Millisecond // it takes about 120 events a minute on a key
	maxSummaryBytes  = 1024                   // it takes 1,024 characters, and does not say that those are not bytes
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

func (s *pagerDuty) Groups() bool { return true }

func (s *pagerDuty) Send(ctx context.Context, to string, call Call) ([]Ref, error) {
	item := call.Items[0]
	in := item.Lead()
	e := event{RoutingKey: s.routingKeys[to], Action: call.Act, DedupKey: item.AlertID}
	switch call.Act {
	case Trigger, Rewrite: // a trigger for an open alert replaces its text
		e = s.trigger(e, item.Page, call.Plain)
		if item.Strands {
			e.Payload.Summary = within(e.Payload.Summary, maxSummaryBytes-len(wording.CloseByHand)-1) + " " + wording.CloseByHand
		}
	case Move:
		where := "another service"
		if call.Joins {
			where = wording.SharedPage
		}
		e = s.trigger(e, item.Page, true)
		e.Action, e.Payload.Summary = Resolve, within("Moved: "+wording.Headline(in)+". "+wording.Moved(where), maxSummaryBytes)
		if call.Plain {
			e.Payload = nil
		}
	case Test:
		test := s.trigger(e, item.Page, false)
		test.Payload.Severity, test.Payload.Summary = "info", in.Summary
		e.Action = Resolve
		if err := s.enqueue(ctx, test); err != nil {
			return nil, err
		}
	default:
	}
	return nil, s.enqueue(ctx, e)
}

// within cuts printable text to so many bytes.
func within(text string, bytes int) string {
	const cut = "…"
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes-len(cut)], "") + cut
}

func (s *pagerDuty) trigger(e event, page wording.Page, plain bool) event {
	in := page.Lead()
	e.Action, e.Client, e.ClientURL = Trigger, "keyheat", in.URL
	e.Payload = &eventPayload{
		Summary: within(page.Line(maxSummaryBytes), maxSummaryBytes), Source: phrase.Name(in.Source), Severity: "warning",
		Timestamp: alertinfo.LastOpened(in), Component: phrase.Name(in.Partition), Group: phrase.Name(alertinfo.RuleInForce(in).Owner), Class: string(in.Kind),
	}
	if in.Severity == alert.Page {
		e.Payload.Severity = "critical"
	}
	if plain {
		return e
	}
	e.Payload.Details = in
	all := []eventLink{{in.URL, "Incident"}}
	if change := page.Change(); change != nil {
		all = append(all, eventLink{links.Web(change.URL), phrase.Name(change.Kind + " " + change.Title)})
	}
	others := page.Others()
	if page.Cause != nil {
		others = append([]*alert.Incident{page.Cause}, others...)
	}
	for _, other := range others {
		all = append(all, eventLink{other.URL, phrase.Name(wording.Headline(other))})
	}
	all = append(all,
		eventLink{links.Dashboard(s.notify.GrafanaURL, in, links.AnyLength), "Dashboard"},
		eventLink{links.Runbook(s.notify.RunbookURL, in), "Runbook"})
	e.Links = slices.DeleteFunc(all, func(link eventLink) bool { return link.Href == "" })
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

package policy

import (
	"cmp"

	"github.com/keyheat/keyheat/alert"
)

// SendsAlike reports that two pages go to the same Slack channel, and to the same PagerDuty service.
func (n *Notify) SendsAlike(a, b *alert.Incident) bool {
	return n.Slack.channelFor(a) == n.Slack.channelFor(b) && n.PagerDuty.serviceFor(a) == n.PagerDuty.serviceFor(b)
}

func (s *Slack) channelFor(in *alert.Incident) string {
	if s == nil {
		return ""
	}
	for _, r := range s.Routes {
		if r.Matches(in) {
			return cmp.Or(r.Channel, r.WebhookURL)
		}
	}
	return cmp.Or(s.Channel, s.WebhookURL)
}

func (p *PagerDuty) serviceFor(in *alert.Incident) string {
	if p == nil {
		return ""
	}
	for _, r := range p.Routes {
		if r.Pages(in) {
			return cmp.Or(r.RoutingKey, p.RoutingKey)
		}
	}
	return p.RoutingKey
}

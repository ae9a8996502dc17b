package slacklayout

import (
	"cmp"
	"fmt"
	"strings"

	api "github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/explain/links"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

func (l Layout) links(p wording.Page) []api.Block {
	var elements []api.MixedElement
	add := func(text string) {
		if text != "" {
			elements = append(elements, markup(text))
		}
	}
	in := *p.Lead()
	add(l.page(in))
	add(l.dashboard(in))
	if change := p.Change(); change != nil && (change.Link == correlate.Evidence || change.Coincides) {
		add(link(change.URL, "Change"))
	} else if change != nil {
		add(link(change.URL, "Nearby change"))
	}
	return []api.Block{api.NewContextBlock("", append(elements, l.runbook(in))...)}
}

func (l Layout) dashboard(in alert.Incident) string {
	const label = "Dashboard"
	return link(links.Dashboard(l.GrafanaURL, &in, func(address string) bool { return link(address, label) != "" }), label)
}

func (l Layout) page(in alert.Incident) string {
	if in.State == alert.Firing && !l.Buttons {
		return link(in.URL, "Acknowledge or silence")
	}
	return link(in.URL, "Incident")
}

func (l Layout) runbook(in alert.Incident) *api.TextBlockObject {
	if text := link(links.Runbook(l.RunbookURL, &in), "Runbook"); text != "" {
		return markup(text)
	}
	return plain(maxText, "Runbook: "+cmp.Or(alertinfo.RuleInForce(&in).Runbook, "docs/runbook.md, section "+string(in.Kind)))
}

// link returns mrkdwn for an http(s) address, or nothing if it is anything else or too long.
func link(address, label string) string {
	address = links.Web(address)
	if address == "" {
		return ""
	}
	var safe strings.Builder
	for _, b := range []byte(address) { // whose query is as it came
		if b <= ' ' || b > '~' || strings.IndexByte("<>|`\"\\", b) >= 0 {
			fmt.Fprintf(&safe, "%%%02X", b)
		} else {
			safe.WriteByte(b)
		}
	}
	text := "<" + slackutilsx.EscapeMessage(safe.String()) + "|" + label + ">"
	if len(text) > maxText {
		return ""
	}
	return text
}

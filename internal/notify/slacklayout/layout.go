// Package slacklayout lays incidents out as Block Kit messages, within Slack's limits.
// Text from logs only ever travels as plain text.
package slacklayout

import (
	"fmt"
	"slices"
	"strings"

	api "github.com/slack-go/slack"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A Layout turns incidents into messages. Either address may be empty.
type Layout struct {
	GrafanaURL string // Grafana's base address
	RunbookURL string // a page with an anchor for each verdict
}

// Incident is the whole of an incident, in the order that someone just woken
// needs it: who is hurt, who is to blame, since when, what changed and what to do.
func (l Layout) Incident(in alert.Incident) slack.Message {
	if in.State == alert.Resolved {
		return slack.Message{
			Text:   fallback(title(in), wording.Lasted(&in)),
			Blocks: fitting(header(title(in)), paragraph(wording.Lasted(&in), wording.Onset(&in)), paragraph(longName(in)), l.links(in), footer(in)),
		}
	}
	var applied, now, then, wontHelp []string
	for _, remedy := range in.Remedies {
		switch {
		case alertinfo.Applied(&in, remedy.Action):
			applied = append(applied, remedy.Text)
		case remedy.Now:
			now = append(now, remedy.Text)
		default:
			then = append(then, remedy.Text)
		}
	}
	if offer := wording.Offer(&in); offer != "" {
		then = append(then, offer)
	}
	for _, remedy := range in.WontHelp {
		wontHelp = append(wontHelp, remedy.Text)
	}
	offered := labelled("Offered", []string{wording.Unreported(&in)})
	reasoning, evidence := wording.Reasoning(&in)
	if in.Mitigated {
		return slack.Message{
			Text: fallback(oneLine(in)),
			Blocks: fitting(
				header(title(in)), paragraph(wording.Handling(&in)...), paragraph(wording.Mitigation(&in)), labelled("Applied", bullets(applied)),
				offered, paragraph(wording.Onset(&in), wording.Recurs(&in)), l.links(in), labelled("Before the remedy", bullets(in.Details)),
				labelled("Then", bullets(then)), labelled("Won't help", bullets(wontHelp)), paragraph(longName(in)), footer(in)),
		}
	}
	return slack.Message{
		Text: fallback(oneLine(in), strings.Join(reasoning, " "), wording.Onset(&in), strings.Join(now, " ")),
		Blocks: fitting(
			header(title(in)), paragraph(wording.Handling(&in)...), paragraph(reasoning...), loads(in), paragraph(wording.Onset(&in), wording.Recurs(&in)),
			labelled("Applied", bullets(applied)), paragraph(wording.Mitigation(&in)), labelled("Now", bullets(now)), offered, l.links(in),
			labelled("Evidence", bullets(evidence)), labelled("Then", bullets(then)), labelled("Won't help", bullets(wontHelp)),
			paragraph(longName(in)), footer(in)),
	}
}

// Reply is a short note for the incident's thread. News says what is new, as in "Now a page".
func (l Layout) Reply(in alert.Incident, news string) slack.Message {
	lines := []string{mark(in) + " " + news + ": " + wording.Headline(&in), wording.Lasted(&in)}
	switch {
	case in.State == alert.Resolved:
	case wording.Outcome(&in) != "":
		lines = []string{mark(in) + " " + wording.Headline(&in), wording.Mitigation(&in)}
		if !in.ReopenedAt.IsZero() {
			lines = append(lines, wording.Onset(&in))
		}
	default:
		reasoning, _ := wording.Reasoning(&in)
		lines = slices.Concat([]string{mark(in) + " " + news + ": " + wording.Summary(&in)}, reasoning, []string{wording.Onset(&in)})
		for _, remedy := range in.Remedies {
			if remedy.Now && !alertinfo.Applied(&in, remedy.Action) {
				lines = append(lines, "Now: "+remedy.Text)
			}
		}
	}
	return slack.Message{Text: fallback(lines...), Blocks: paragraph(lines...)}
}

// Handling is a short note of who has acknowledged or silenced the incident.
func (l Layout) Handling(in alert.Incident) slack.Message {
	lines := append([]string{"🔕 " + wording.Headline(&in)}, wording.Handling(&in)...)
	return slack.Message{Text: fallback(lines...), Blocks: paragraph(lines...)}
}

// Moved closes an incident's message in a channel that it has left. To names the one where it goes on.
func (l Layout) Moved(in alert.Incident, to string) slack.Message {
	heading, where := "➡️ Moved: "+wording.Headline(&in), wording.Moved(to)
	return slack.Message{Text: fallback(heading, where), Blocks: fitting(header(heading), paragraph(where), l.links(in), footer(in))}
}

// Test shows the summary of a made-up incident under a test's heading, with links to try.
func (l Layout) Test(in alert.Incident) slack.Message {
	in.Kind = alert.HotKey
	return slack.Message{Text: fallback(in.Summary), Blocks: fitting(header("🧪 Test alert"), paragraph(in.Summary), l.links(in))}
}

func mark(in alert.Incident) string {
	switch {
	case in.State == alert.Resolved:
		return "✅"
	case in.Mitigated:
		return "🟢"
	case in.Severity == alert.Page:
		return "🔴"
	}
	return "🟡"
}

func title(in alert.Incident) string {
	switch {
	case in.State == alert.Resolved:
		return mark(in) + " Resolved: " + wording.Headline(&in)
	case in.Mitigated:
		return mark(in) + " Mitigated: " + wording.Headline(&in)
	}
	return mark(in) + " " + wording.Again(&in, wording.Headline(&in))
}

func oneLine(in alert.Incident) string {
	if in.State == alert.Resolved {
		return title(in)
	}
	return mark(in) + " " + wording.Again(&in, wording.Summary(&in))
}

func loads(in alert.Incident) []api.Block {
	var fields []*api.TextBlockObject
	for _, load := range wording.Loads(&in) {
		fields = append(fields, plain(maxField, load.Name, load.Value))
	}
	if len(fields) == 0 {
		return nil
	}
	return []api.Block{api.NewSectionBlock(nil, fields, nil)}
}

func bullets(lines []string) []string {
	marked := make([]string, len(lines))
	for i, line := range lines {
		marked[i] = "• " + line
	}
	return marked
}

// longName shows more of the chief culprit's name than the header has room for.
func longName(in alert.Incident) string {
	culprits := in.Culprits()
	if len(culprits) == 0 || strings.Contains(cut(title(in), maxHeader), phrase.Printable(culprits[0].Name, maxLine)) {
		return ""
	}
	noun, name := wording.NounAndName(culprits[0])
	return phrase.Capital(noun) + ": " + name
}

func footer(in alert.Incident) []api.Block {
	parts := []string{fmt.Sprintf("keyheat %s %s", in.Severity, phrase.Printable(in.ID, maxName)), "as of " + in.At.UTC().Format("2006-01-02 15:04:05 MST")}
	if in.Partial {
		parts = append(parts, "some logs are still to come")
	}
	if rule := in.Rule; rule != nil {
		name := "rule " + phrase.Printable(rule.Match, maxName)
		if rule.Expired {
			name += " has expired"
		}
		parts = append(parts, name)
		if rule.Owner != "" {
			parts = append(parts, "owner "+phrase.Printable(rule.Owner, maxName))
		}
	}
	return []api.Block{api.NewContextBlock("", plain(maxText, strings.Join(parts, " · ")))}
}

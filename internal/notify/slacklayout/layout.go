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
	Buttons    bool   // to acknowledge and silence
}

// Page is what someone who has just been woken needs: who is hurt, what is to blame, what changed and one thing to do.
func (l Layout) Page(page wording.Page) slack.Message {
	in := page.Lead()
	if in.State == alert.Resolved {
		return slack.Message{
			Text: fallback(title(*in), page.Lasted()),
			Blocks: fitting(header(title(*in)), paragraph(page.Lasted(), page.Onset()), paragraph(page.Also()...),
				paragraph(longName(*in)), l.links(page), footer(*in)),
		}
	}
	return l.firing(page, title(*in), page.Brief())
}

// News is a Page under the heading of what is new about one of its incidents, for a channel where there are no threads.
func (l Layout) News(page wording.Page, news string, about *alert.Incident) slack.Message {
	brief := page.BriefOf(about)
	if alertinfo.NamesCause(about) {
		page = page.LedBy(about)
	}
	return l.firing(page, mark(*about)+" "+news+": "+wording.Headline(about), brief)
}

func (l Layout) firing(page wording.Page, heading string, brief wording.Brief) slack.Message {
	in := page.Lead()
	var actions []api.Block
	if l.Buttons {
		actions = buttons(page)
	}
	return slack.Message{
		Text: fallback(slices.Concat([]string{heading}, brief.Lines(), page.Also())...),
		Blocks: fitting(slices.Concat([][]api.Block{header(heading)}, briefBlocks(brief), [][]api.Block{
			paragraph(page.Also()...), paragraph(wording.Handling(in)...), actions, l.links(page), paragraph(longName(*in)), footer(*in),
		})...),
	}
}

func briefBlocks(brief wording.Brief) [][]api.Block {
	return [][]api.Block{paragraph(brief.Lines()...), code(brief.Command), paragraph(brief.Rest...)}
}

// Advice is the rest of the lead's story, for the thread: the other steps, the evidence, and what would mend it for good.
func (l Layout) Advice(page wording.Page) slack.Message {
	in := page.Lead()
	var applied, then, wontHelp []string
	var now []api.Block
	for i, remedy := range in.Remedies {
		switch {
		case alertinfo.Applied(in, remedy.Action):
			applied = append(applied, remedy.Text)
		case &in.Remedies[i] == page.Step():
		case remedy.Now:
			now = slices.Concat(now, labelled("Now", []string{remedy.Text}), code(remedy.Command))
		default:
			then = append(then, remedy.Text)
		}
	}
	if offer := wording.Offer(in); offer != "" {
		then = append(then, offer)
	}
	for _, remedy := range in.WontHelp {
		wontHelp = append(wontHelp, remedy.Text)
	}
	heading, evidence := "Evidence and advice: "+wording.Headline(in), "Evidence"
	if in.Mitigated {
		evidence = "Before the remedy"
	}
	details := slices.Clone(in.Details)
	if alertinfo.BlamedChange(in) != nil {
		details = append(details, wording.Onset(in))
	}
	if in.Previous != nil {
		details = append(details, wording.Recurs(in))
	}
	return slack.Message{
		Text: fallback(heading),
		Blocks: fitting(paragraph(heading), labelled(evidence, bullets(details)), loads(*in), labelled("Applied", bullets(applied)), now,
			labelled("Offered", []string{wording.Unreported(in)}), labelled("Then", bullets(then)), labelled("Won't help", bullets(wontHelp))),
	}
}

// Reply is a short note for the thread. News says what is new about one of the page's incidents, as in "Now a page".
func (l Layout) Reply(page wording.Page, news string, about *alert.Incident) slack.Message {
	in := page.Lead()
	if in.State == alert.Resolved {
		lines := []string{mark(*in) + " " + news + ": " + wording.Headline(in), page.Lasted()}
		return slack.Message{Text: fallback(lines...), Blocks: paragraph(lines...)}
	}
	heading, brief := mark(*about)+" "+news+": "+wording.Summary(about), page.BriefOf(about)
	if wording.Outcome(about) != "" {
		heading = mark(*about) + " " + wording.Headline(about)
	}
	return slack.Message{
		Text:   fallback(append([]string{heading}, brief.Lines()...)...),
		Blocks: fitting(append([][]api.Block{paragraph(heading)}, briefBlocks(brief)...)...),
	}
}

// Handling is a short note of who has acknowledged or silenced the incident.
func (l Layout) Handling(in alert.Incident) slack.Message {
	lines := append([]string{"🔕 " + wording.Headline(&in)}, wording.Handling(&in)...)
	return slack.Message{Text: fallback(lines...), Blocks: paragraph(lines...)}
}

// Moved closes an incident's message in a channel that it has left. To names the one where it goes on.
func (l Layout) Moved(in alert.Incident, to string) slack.Message {
	heading, where := "➡️ Moved: "+wording.Headline(&in), wording.Moved(to)
	return slack.Message{Text: fallback(heading, where), Blocks: fitting(header(heading), paragraph(where), l.links(wording.Alone(&in)), footer(in))}
}

// Test shows the summary of a made-up incident under a test's heading, with links to try.
func (l Layout) Test(in alert.Incident) slack.Message {
	in.Kind = alert.HotKey
	return slack.Message{Text: fallback(in.Summary), Blocks: fitting(header("🧪 Test alert"), paragraph(in.Summary), l.links(wording.Alone(&in)))}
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
	parts := []string{fmt.Sprintf("keyheat %s %s", in.Severity, phrase.Name(in.ID)), "as of " + in.At.UTC().Format("2006-01-02 15:04:05 MST")}
	if in.Partial {
		parts = append(parts, "some data is still to come")
	}
	if rule := in.Rule; rule != nil {
		name := "rule " + phrase.Name(rule.Match)
		if rule.Expired {
			name += " has expired"
		}
		parts = append(parts, name)
		if rule.Owner != "" {
			parts = append(parts, "owner "+phrase.Name(rule.Owner))
		}
	}
	return []api.Block{api.NewContextBlock("", plain(maxText, strings.Join(parts, " · ")))}
}

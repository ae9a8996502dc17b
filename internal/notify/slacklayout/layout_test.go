package slacklayout_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/notify/slacklayout"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
	"github.com/keyheat/keyheat/internal/testkit/property"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

func linked() slacklayout.Layout {
	return slacklayout.Layout{GrafanaURL: "https://grafana.example.com/sub/", RunbookURL: "https://wiki.example.com/runbook"}
}

func incident() alert.Incident {
	began := time.Date(2026, 5, 4, 3, 10, 0, 0, time.UTC)
	return alert.Incident{
		ID: "5be1", Seq: 1, State: alert.Firing, Severity: alert.Page, Source: "carts", Kind: alert.HotKey,
		Key: "stock:100:eu", Partition: "p7", Measure: "writes", Rate: alert.Rate{Low: 4100, High: new(4200.0)},
		StartedAt: began, At: began.Add(3 * time.Second),
		Details:  []string{"The key is 95% of its partition's load."},
		Evidence: alert.Evidence{Capacity: 1000, PartitionRate: 4400, MedianRate: new(180.0), ThrottledShare: 0.62},
		Rule:     &alert.Rule{Match: "stock:*", Owner: "inventory"},
		Changes: []correlate.Suspect{{
			ID: "d1", Kind: "deploy", Title: "till v9", At: began.Add(-30 * time.Second), Link: correlate.Evidence,
			URL: "https://ci.example.com/9", Why: "v9 sends nearly all of this key's traffic.",
		}},
		Remedies: []alert.Remedy{{Now: true, Text: "Roll back till v9."}, {Text: "Split the key into 6."}},
		WontHelp: []alert.Remedy{{Text: "Adding shards."}},
	}
}

func alone(in alert.Incident) wording.Page { return wording.Alone(&in) }

type fataler interface {
	Fatalf(format string, args ...any)
}

// received sends m in each way there is, and returns it as Slack got it.
func received(t fataler, m slack.Message) slacktest.Message {
	s, ctx := slacktest.New(), context.Background()
	bot := slack.Bot{Token: slacktest.Token, APIURL: s.APIURL(), Transport: s}
	ref, err := bot.Post(ctx, "#ops", m)
	err = errors.Join(err, bot.Edit(ctx, ref, m), bot.Reply(ctx, ref, m, false),
		slack.Webhook{URL: s.WebhookURL("ops"), Transport: s}.Post(ctx, m))
	if err != nil {
		t.Fatalf("%v", err)
	}
	all := s.Messages()
	for _, got := range all {
		if got.Body() != all[0].Body() || got.Markdown || got.Unfurls {
			t.Fatalf("a message differs, or allows markup or unfurling: %+v", got)
		}
	}
	return all[0]
}

func TestPage(t *testing.T) {
	want := `🔴 Hot key stock:100:eu on carts
The load is 4,100-4,200 writes/s.
The key is 95% of its partition's load.
Began 03:10:00 UTC, 30 s after deploy "till v9".
Roll back till v9.
<https://grafana.example.com/sub/d/keyheat-hot-keys?from=1777863300000&amp;to=1777864443000&amp;var-key=stock%3A100%3Aeu&amp;var-partition=p7&amp;var-source=carts|Dashboard> | <https://ci.example.com/9|Change> | <https://wiki.example.com/runbook#hot_key|Runbook>
keyheat page 5be1 · as of 2026-05-04 03:10:03 UTC · rule stock:* · owner inventory`
	got := received(t, linked().Page(alone(incident())))
	if got.Body() != want {
		t.Errorf("got\n%s\nwant\n%s", got.Body(), want)
	}
	if notification, _, _ := strings.Cut(want, "\n<"); got.Text != notification {
		t.Errorf("the notification reads %q", got.Text)
	}
}

func TestAdvice(t *testing.T) {
	want := `Evidence and advice: Hot key stock:100:eu on carts
*Evidence*
• The key is 95% of its partition's load.
• Began 03:10:00 UTC, 30 s after deploy "till v9". v9 sends nearly all of this key's traffic.
This key
4,100-4,200 writes/s | Partition p7
4,400 writes/s, 4.4 times capacity | Median partition
180 writes/s, 18% of capacity | Throttled
62% of requests
*Then*
• Split the key into 6.
*Won't help*
• Adding shards.`
	if got := received(t, linked().Advice(alone(incident()))).Body(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestEveryExampleIsToldInSixtyWords(t *testing.T) {
	deploy := correlate.Suspect{Kind: "deploy", Title: "shop v42", Link: correlate.Timing, Coincides: true}
	for _, in := range alerttest.Examples() {
		for _, deployed := range []bool{false, in.Evidence.Blame != nil} {
			if deploy.At = in.StartedAt.Add(-5 * time.Second); deployed {
				in.Changes = []correlate.Suspect{deploy}
			}
			page := alone(alerttest.Worded(in))
			brief, text := page.Brief(), received(t, linked().Page(page)).Text
			if words := len(strings.Fields(text)) - 1; words > 60 || strings.Contains(text, "ms/s") {
				t.Errorf("%s has %d words after its mark:\n%s", in.ID, words, text)
			}
			if in.Severity == alert.Page && !in.Mitigated && len(brief.Lines()) != 4 {
				t.Errorf("%s lacks a part:\n%s", in.ID, text)
			}
		}
	}
}

func TestButtonsAreOnlyOnWhatFires(t *testing.T) {
	in, layout := incident(), slacklayout.Layout{Buttons: true}
	if got := received(t, layout.Page(alone(in))).Buttons(); len(got) != 2 {
		t.Errorf("a page has the buttons %q", got)
	}
	in.State = alert.Resolved
	if got := received(t, layout.Page(alone(in))).Buttons(); len(got) != 0 {
		t.Errorf("a resolution has the buttons %q", got)
	}
}

func TestAMitigatedPageLeadsWithTheProof(t *testing.T) {
	in := incident()
	in.Apply, in.Remedies = []string{"batch_writes"}, []alert.Remedy{{Action: "batch_writes", Text: "Clients add up its writes."}}
	in.Mitigated, in.Mitigation = true, &alert.Mitigation{
		Demand: 48_000, Of: "writes", Absorbed: []alert.Absorption{{Action: "batch_writes", Rate: 47_808}},
		Harm: &alert.Harm{Signal: alert.SignalCapacity, Now: 0.22},
	}
	want := `🟢 Mitigated: Hot key stock:100:eu on carts
Mitigated: batch_writes merges 99.6% of 48,000 writes/s; p7 is back to 22% of capacity.
Began`
	if got := received(t, linked().Page(alone(in))).Body(); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s\nwant it to begin\n%s", got, want)
	}
	got := received(t, linked().Advice(alone(in))).Body()
	if !strings.Contains(got, "*Before the remedy*\n• The key is 95%") || !strings.Contains(got, "*Applied*\n• Clients add up its writes.") {
		t.Errorf("the thread has\n%s", got)
	}
}

func TestAnOfferedRemedyKeepsItsNow(t *testing.T) {
	in := incident()
	in.Apply, in.Remedies = []string{"limit_key"}, []alert.Remedy{{Action: "limit_key", Now: true, Text: "Limit this key."}}
	const want = "*Offered*\nNo client has reported applying limit_key.\n"
	if got := received(t, linked().Advice(alone(in))).Body(); !strings.Contains(got, want) || strings.Contains(got, "Applied") {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := received(t, linked().Reply(alone(in), "Now a page", &in)).Body(); !strings.Contains(got, "\nLimit this key.") {
		t.Errorf("the reply reads\n%s", got)
	}
}

func TestANoteAndAMoveStayTextAndWithinTheLimits(t *testing.T) {
	in := incident()
	in.Key = "<!channel>" + strings.Repeat("&", 5000)
	for range 30 {
		in.Details = append(in.Details, in.Key)
		in.Remedies = append(in.Remedies, alert.Remedy{Now: true, Text: in.Key})
	}
	const note = "Tell <!here>."
	noted := slacklayout.WithNote(linked().Page(alone(in)), note)
	if got := received(t, noted); strings.Split(got.Body(), "\n")[1] != note || !strings.HasSuffix(got.Text, "Tell &lt;!here&gt;.") {
		t.Errorf("got\n%s\nand the notification\n%s", got.Body(), got.Text)
	}
	if got := received(t, linked().Moved(in, "<!here>")); !strings.Contains(got.Body(), "goes on in <!here>.") || strings.Contains(got.Text, "<!") {
		t.Errorf("got\n%s\nand the notification\n%s", got.Body(), got.Text)
	}
}

func TestADiagnosisLeadsWithItsReasoning(t *testing.T) {
	in := alerttest.Example("tenant")
	in.Details = wording.Details(&in)
	want := `🔴 Hot partition p2 on shop, from tenant umbra on key family invoice:*
Others on p2 wait 1.9 s, usually 4.1 ms. That is 12% of traffic.
That traffic is 88% of the requests: 1,500 requests/s, usually 40.
Began`
	got := received(t, linked().Page(alone(in)))
	if !strings.HasPrefix(got.Body(), want) || strings.Count(got.Body(), "Others on p2") != 1 {
		t.Errorf("got\n%s\nwant it to begin\n%s", got.Body(), want)
	}
	if !strings.Contains(got.Text, "wait 1.9 s") {
		t.Errorf("the notification reads %q", got.Text)
	}
}

func TestAGroupsNameStaysText(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		in := alerttest.Any(t)
		hostile := strings.Repeat("<!channel> *😀* \x1b", rapid.SampledFrom([]int{1, 8, 400}).Draw(t, "times"))
		alerttest.Rename(&in, hostile)
		in.Details = wording.Details(&in)
		remedy.Advise(&in, remedy.Context{Store: alerttest.StoreOf(&in), Headroom: 0.7})
		for _, m := range []slack.Message{linked().Page(alone(in)), linked().Advice(alone(in)), linked().Reply(alone(in), "New verdict", &in), linked().Digest("Digest", slices.Repeat([]alert.Incident{in}, 15))} {
			got := received(t, m)
			for _, control := range got.Controls() {
				if !strings.HasPrefix(control, "<https://") {
					t.Fatalf("Slack would act on %s", control)
				}
			}
			if strings.Contains(got.Body(), "\x1b") {
				t.Fatalf("unprintable text in %q", got.Body())
			}
		}
	})
}

func TestOneRatioIsRoundedOneWay(t *testing.T) {
	in := alerttest.Example("full-partition")
	in.Details = wording.Details(&in)
	if body := received(t, linked().Advice(alone(in))).Body(); strings.Count(body, "13 times") != 2 || strings.Contains(body, "12.5") {
		t.Errorf("want 13 times in the sentence and the field of\n%s", body)
	}
}

func TestVariants(t *testing.T) {
	for name, tc := range map[string]struct {
		change     func(*alert.Incident, *slacklayout.Layout)
		has, lacks string
	}{
		"resolved": {func(in *alert.Incident, _ *slacklayout.Layout) {
			in.State, in.EndedAt = alert.Resolved, in.StartedAt.Add(90*time.Second)
		}, "✅ Resolved: Hot key stock:100:eu on carts\nLasted 1m30s, until 03:11:30 UTC.", "Roll back"},
		"partial":           {func(in *alert.Incident, _ *slacklayout.Layout) { in.Partial, in.Rate.High = true, nil }, "at least 4,400 writes/s", "4,200"},
		"no partition":      {func(in *alert.Incident, _ *slacklayout.Layout) { in.Evidence = alert.Evidence{Capacity: 1000} }, "writes/s, 4.1 times capacity", "Median"},
		"no data":           {func(in *alert.Incident, _ *slacklayout.Layout) { in.Kind, in.Key = alert.NoData, "" }, "#no_data|Runbook", "writes/s"},
		"no addresses":      {func(_ *alert.Incident, l *slacklayout.Layout) { *l = slacklayout.Layout{} }, "Runbook: docs/runbook.md, section hot_key", "Dashboard"},
		"rule's runbook":    {func(in *alert.Incident, _ *slacklayout.Layout) { in.Rule.Runbook = "https://x.example/stock" }, "<https://x.example/stock|Runbook>", "wiki"},
		"runbook as text":   {func(in *alert.Incident, _ *slacklayout.Layout) { in.Rule.Runbook = "ask the till team" }, "Runbook: ask the till team", "wiki"},
		"expired rule":      {func(in *alert.Incident, _ *slacklayout.Layout) { in.Rule.Runbook, in.Rule.Expired = "old advice", true }, "has expired", "old advice"},
		"timing only":       {func(in *alert.Incident, _ *slacklayout.Layout) { in.Changes[0].Link = correlate.Timing }, "|Nearby change>", "|Change>"},
		"script as a link":  {func(in *alert.Incident, _ *slacklayout.Layout) { in.Changes[0].URL = "javascript:alert(1)" }, "|Runbook>", "javascript"},
		"markup in a link":  {func(in *alert.Incident, _ *slacklayout.Layout) { in.Changes[0].URL = "https://x.example/?a|b> <!here" }, "?a%7Cb%3E%20%3C!here|Change>", "<!"},
		"longest label":     {func(in *alert.Incident, _ *slacklayout.Layout) { in.Key = strings.Repeat("k", 200) }, "var-key=" + strings.Repeat("k", 200) + "&", "%E2%80%A6"},
		"binary key":        {func(in *alert.Incident, _ *slacklayout.Layout) { in.Key, in.KeyBase64 = phrase.SpellKey("k\xff") }, `Hot key k\xff on`, "var-key"},
		"too long to label": {func(in *alert.Incident, _ *slacklayout.Layout) { in.Key = strings.Repeat("k", 201) }, "Key: " + strings.Repeat("k", 201), "var-key"},
	} {
		in, layout := incident(), linked()
		tc.change(&in, &layout)
		body := received(t, layout.Page(alone(in))).Body()
		if in.State == alert.Firing {
			body += received(t, layout.Advice(alone(in))).Body()
		}
		if !strings.Contains(body, tc.has) || strings.Contains(body, tc.lacks) {
			t.Errorf("%s: want %q and no %q in\n%s", name, tc.has, tc.lacks, body)
		}
	}
}

func TestStrangersTextStaysText(t *testing.T) {
	piece := rapid.SampledFrom([]string{
		"<!channel>", "<@U1>", "<https://evil.example|click>", "```", "*", "<script>", "&amp;", "&", "\x1b[2J", "\xff\xfe",
		"\u202e", "\n", ":100:", "😀", "k", "",
	})
	hostile := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(strings.Join(rapid.SliceOfN(piece, 1, 3).Draw(t, "pieces"), ""), rapid.SampledFrom([]int{1, 1, 15, 200, 1400}).Draw(t, "times"))
	})
	property.Check(t, func(t *rapid.T) {
		text, in := hostile.Draw(t, "text"), incident()
		in.Key = hostile.Draw(t, "key")
		if rapid.Bool().Draw(t, "everywhere") {
			in.ID, in.Source, in.Partition, in.Unit = text, text, text, text
			in.Rule = &alert.Rule{Match: text, Owner: text, Runbook: text}
			in.Changes[0] = correlate.Suspect{Kind: text, Title: text, Why: text, Link: correlate.Evidence, URL: "https://ci.example.com/?" + text}
			in.Details = slices.Repeat([]string{text}, 8)
			in.Remedies = slices.Repeat([]alert.Remedy{{Text: text}, {Text: text, Command: text, Now: true}}, 4)
			in.WontHelp = in.Remedies
		}
		in.State = rapid.SampledFrom([]alert.State{alert.Firing, alert.Resolved}).Draw(t, "state")
		var m slack.Message
		switch rapid.IntRange(0, 4).Draw(t, "kind") {
		case 0:
			m = linked().Page(alone(in))
		case 3:
			m = linked().Advice(alone(in))
		case 4:
			m = linked().Page(wording.Page{Incidents: slices.Repeat([]*alert.Incident{&in}, 8), Outermost: &in})
		case 1:
			m = linked().Reply(alone(in), "New verdict", &in)
		default:
			m = linked().Digest("Digest", slices.Repeat([]alert.Incident{in}, 15))
		}
		got := received(t, m)
		if !strings.Contains(got.Body(), "Hot key") {
			t.Fatalf("the headline is lost: %s", got.Body())
		}
		for _, control := range got.Controls() {
			if !strings.HasPrefix(control, "<https://") || strings.HasPrefix(control, "<https://evil") || strings.Count(control, "|") != 1 {
				t.Fatalf("Slack would act on %s", control)
			}
		}
		for _, text := range got.Texts() {
			if text.Type == "plain_text" && (text.Emoji == nil || *text.Emoji) {
				t.Fatalf("emoji are on in %q", text.Text)
			}
		}
		if strings.ContainsFunc(got.Body()+got.Text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
			t.Fatalf("unprintable text in %q", got.Body())
		}
	})
}

func TestDigestNamesOrCountsEveryIncident(t *testing.T) {
	for _, n := range []int{1, 11, 50, 2000} {
		body := received(t, linked().Digest("Digest", slices.Repeat([]alert.Incident{incident()}, n))).Body()
		named := strings.Count(body, "Hot key stock")
		if named < min(n, 50) || named < n && !strings.Contains(body, fmt.Sprintf("And %d more", n-named)) {
			t.Errorf("of %d incidents, %d are named in\n%s", n, named, body)
		}
	}
}

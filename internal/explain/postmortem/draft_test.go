package postmortem

import (
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func second(n int) time.Time { return time.Date(2026, 5, 4, 3, 10, n, 0, time.UTC) }

func recordOf(decisions *oncall.Decisions, updates ...alert.Incident) Record {
	var story history.Story
	for i := range updates {
		updates[i].Seq, updates[i].Summary = i+1, wording.Summary(&updates[i])
		story.Add(updates[i])
	}
	return Of(updates[len(updates)-1], story, decisions, second(600))
}

func TestADraftTellsOfTheGravestVerdictAndNotTheLast(t *testing.T) {
	outage := statustest.Hot("shop", second(0), second(9), "votes:*", 900).Incidents[0]
	outage.ID, outage.Harm, outage.Apply = "a1", &alert.Harm{Signal: alert.SignalErrors, Now: 0.97, Share: 0.97}, []string{"split_key"}
	outage.Remedies[0].Command = "kubectl rollout undo deployment/polls"
	tail := outage
	tail.At, tail.Kind, tail.Key, tail.Apply, tail.Changes, tail.Remedies = second(120), alert.Overload, "", nil, nil, nil
	tail.Harm = &alert.Harm{Signal: alert.SignalLatency, Now: 40, Share: 1}
	over := tail
	over.At, over.EndedAt, over.State, over.Impact = second(180), second(150), alert.Resolved, &alert.Impact{Hurt: 13414, Failed: 13200, Of: 13782}
	decisions := oncall.NewDecisions()
	decisions.Add(oncall.Entry{Ack: &alert.Acknowledgement{Incident: "a1", By: "ana", At: second(40), Reason: "asking @here"}})
	decisions.Add(oncall.Entry{Ack: &alert.Acknowledgement{Incident: "a1", By: "ben", At: second(70)}})
	decisions.Add(oncall.Entry{Silence: &alert.Silence{ID: "s", Source: "shop", By: "ben", Reason: "known", CreatedAt: second(80), ExpiresAt: second(3680)}})

	rest := recordOf(decisions, outage, tail, over).Draft("https://keyheat.example")
	for _, want := range []string{
		"# Post-mortem: Hot key `votes:*` on shop\n", "4 May 2026", "<https://keyheat.example/incidents/a1>",
		"- It paged at 03:10:09, 9s after it began.\n- It was first acknowledged at 03:10:40, 40s after it began.\n- It ended at 03:12:30",
		"- At its worst (03:10:09): 97% of requests fail.\n- About 13,200 of 13,782 requests on shop failed, and 214 more were slow.",
		"- What changed: deploy polls v7, linked by evidence.",
		"- 03:09:40 **Change.** deploy polls v7", "<https://ci.example.com/7>", "- 03:10:00 **Began.**", "- 03:10:09 **Page.** Hot key",
		"**Remedy.** Offered to clients: split_key.", "**Acknowledged.** By ana: asking `@here`", "**Acknowledged.** By ben.", "**Silenced.** By ben, for all of shop",
		"- 03:12:00 **Update.** Overload", "Withdrawn from clients: split_key.", "- 03:13:00 **Resolved.**",
		"- Roll back polls v7.\n  ```\n  kubectl rollout undo deployment/polls\n  ```\n", "- [ ] Split it into 9 sub-keys.", "## Lessons",
	} {
		_, after, found := strings.Cut(rest, want)
		if !found {
			t.Fatalf("want %q next, in:\n%s", want, rest)
		}
		rest = after
	}
}

func TestAChangeThatIsBlamedLateIsStillTheCause(t *testing.T) {
	later := statustest.Hot("shop", second(0), second(70), "votes:1", 500).Incidents[0]
	gravest := statustest.Hot("shop", second(0), second(9), "votes:1", 900).Incidents[0]
	gravest.Changes, gravest.Remedies = nil, nil
	if in := recordOf(oncall.NewDecisions(), gravest, later).Gravest(); in.Rate.Low != 900 || len(in.Changes) != 1 || len(in.Remedies) == 0 {
		t.Errorf("got %+v", in)
	}
}

func TestAnIncidentOfWhichOnlyTheEndIsKnownSaysSo(t *testing.T) {
	for _, in := range alerttest.Examples() {
		in.Seq, in.State = 7, alert.Resolved
		var story history.Story
		story.Add(in)
		draft := Of(in, story, oncall.NewDecisions(), in.At).Draft("")
		if !strings.Contains(draft, "first updates are no longer on record") || strings.Contains(draft, "It paged") || (in.Harm != nil) != strings.Contains(draft, "At its worst") {
			t.Errorf("%s:\n%s", in.ID, draft)
		}
	}
}

func TestAStrangersTextIsNoMarkup(t *testing.T) {
	for text, want := range map[string]string{
		"Hot key cart_total:7 on shop.":  "Hot key cart_total:7 on shop.",
		"keys cart:*, and _x_.":          "keys `cart:*`, and `_x_`.",
		"<img src=x> ![a](b) &amp;":      "`<img` `src=x>` `![a](b)` `&amp`;",
		"see HTTP://a.example www.b.com": "see `HTTP://a.example` `www.b.com`",
		"`a`` b` \\ # ~~c~~ | $1$":       "``` `a`` ``` `` b` `` `\\` `#` `~~c~~` `|` `$1$`",
	} {
		if got := plain(text); got != want {
			t.Errorf("%q is written as %q, want %q", text, got, want)
		}
	}
}

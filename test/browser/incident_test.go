//go:build integration

package browser

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/policytest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
	"github.com/keyheat/keyheat/internal/web/page"
)

// A toldOutage reaches a site as a detector would tell it: a reading each second, and now and then an update.
type toldOutage struct {
	*site
	recorder *history.StoryRecorder
	in       alert.Incident
	changes  []correlate.Change
	now      time.Time
}

// beginOutage has a costly key fail a third of the requests, after five changes.
func beginOutage(s *site, began time.Time) *toldOutage {
	o := &toldOutage{site: s, recorder: history.NewStoryRecorder("shop", s.History), in: statustest.Costly("shop", began, began).Incidents[0], now: began}
	in := &o.in
	in.ID, in.Seq, in.Key, in.Evidence.Scope = "night", 0, "recs:global", alert.ScopeSource
	in.Changes = []correlate.Suspect{{ID: "d", Kind: "deploy", Title: "ranks v2", At: began.Add(-20 * time.Second), Link: correlate.Evidence, Why: "v2 sends all of this key's traffic."}}
	for i := range 4 {
		in.Changes = append(in.Changes, correlate.Suspect{
			ID: fmt.Sprint(i), Kind: "flag", Title: fmt.Sprint("checkout-experiment-", i, " to 50% of users"), At: began.Add(-time.Duration(1+3*i) * time.Minute), Link: correlate.Timing,
		})
	}
	in.Remedies = append([]alert.Remedy{{Action: "roll_back", Now: true, Text: "Roll back ranks v2."}}, in.Remedies[1:]...)
	o.goOn(10, alert.SignalErrors, 0.33, 8)
	o.update(&alert.Impact{Hurt: 1100, Failed: 1100, Of: 3400})
	return o
}

func (o *toldOutage) goOn(seconds int, signal alert.Signal, harm, load float64) {
	o.in.Harm = &alert.Harm{Signal: signal, Now: harm, Share: 1}
	for range seconds {
		o.now = o.now.Add(time.Second)
		o.in.At = o.now
		reading := status.ReadingOf(&o.in, o.now.Add(-time.Second))
		reading.Load = load
		o.recorder.Add(&status.Snapshot{Incidents: []alert.Incident{o.in}, Readings: map[string]status.Reading{o.in.ID: reading}, Changes: o.changes})
	}
}

func (o *toldOutage) update(impact *alert.Impact) {
	in := &o.in
	if in.Harm.Signal == alert.SignalErrors {
		in.Worst = wording.AsWorst(in)
	}
	in.Seq, in.Impact, in.Summary, in.Details = in.Seq+1, impact, wording.Summary(in), wording.Details(in)
	if in.State == alert.Resolved {
		in.Summary = wording.Over(in, in.EndedAt.Sub(in.StartedAt))
	}
	o.put(calmWith("shop", *in))
	o.store(o.recorder.Rest(time.Now()))
}

// runItsCourse fails 97% until a roll-back, and leaves a store that is slow for no culprit's sake.
func (o *toldOutage) runItsCourse() {
	all := &alert.Impact{Hurt: 13414, Failed: 13200, Of: 13782}
	o.goOn(20, alert.SignalErrors, 0.6, 14)
	o.goOn(20, alert.SignalErrors, 0.97, 20)
	o.in.Apply = []string{"local_cache"}
	o.update(all)
	o.Decisions.Add(oncall.Entry{Ack: &alert.Acknowledgement{Incident: "night", By: "maria", Reason: "Rolling back", At: o.now.Add(30 * time.Second), Severity: alert.Page}})
	o.goOn(90, alert.SignalErrors, 0.95, 19)
	o.changes = []correlate.Change{{ID: "r", Kind: "deploy", Title: "ranks v1", At: o.now}}
	o.goOn(30, alert.SignalErrors, 0.4, 6)
	o.goOn(30, alert.SignalLatency, 80, 0)
	o.in.Kind, o.in.Key, o.in.Client, o.in.Version, o.in.Apply, o.in.Changes, o.in.Remedies = alert.Overload, "", "", "", nil, nil, nil
	o.in.Evidence = alert.Evidence{Scope: alert.ScopeSource, Hurts: alert.HurtsOthers, Fault: alert.FaultNode, ScopeRate: 230}
	o.update(all)
	o.goOn(30, alert.SignalLatency, 40, 230)
	o.in.State, o.in.EndedAt = alert.Resolved, o.now
	o.goOn(30, alert.SignalLatency, 1, 230)
	o.update(all)
}

func TestTheFirstScreenSaysWhatIsWrongWhoIsHurtAndWhatToDo(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		beginOutage(s, time.Now().Add(-15*time.Second))
		for _, path := range []string{"/", "/incidents/night"} {
			b.open(s.URL + path)
			b.wantText(".hurt", "33% of other requests on shop fail", "About 1,100 of 3,400 requests on shop failed.")
			b.wantText(".now", "Roll back ranks v2.")
			const browserBars = 180
			if hurt, now := b.box(".hurt"), b.box(".now"); now.Bottom > float64(b.height-browserBars) || b.touch && hurt.Bottom > now.Top {
				t.Errorf("on %s, who is hurt is at %+v and what to do at %+v", path, hurt, now)
			}
		}
		if title := b.title(); title != "Firing: Hot key recs:global on shop · keyheat" || !b.onScreen("#story-chart") || !b.onScreen("#jump") {
			t.Errorf("the title is %q, and the chart is at %+v", title, b.box("#story-chart"))
		}
		b.wantText("h1", "Firing: Hot key recs:global", "on shop")
		b.wantSound()
		b.screenshot("incident-firing")
	})
}

func TestTheMorningAfterAnIncidentIsToldAtItsWorst(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		beginOutage(s, time.Now().Add(-8*time.Hour)).runItsCourse()
		b.open(s.URL + "/incidents/night")
		b.wantText("h1", "Resolved: Hot key recs:global")
		b.wantText(".card", "At its worst", "97% of other requests fail", "About 13,200 of 13,782 requests on shop failed", "At the time Roll back ranks v2.")
		b.wantText("#story-chart", "Requests that fail peak 97%", "Latency peak 80 ms", "Load of recs:global peak 20 requests/s", "Changes: deploy ranks v2, deploy ranks v1, and 4 more", "On call: maria", "Remedies: local_cache")
		b.wantText("#updates", "deploy ranks v2, linked by evidence", "33% of other requests fail", "deploy ranks v1", "Slow requests on shop", "Withdrawn from clients: local_cache")
		acked, offered, plot := b.box("#marks-handled a"), b.box("#marks-remedied a"), b.box("#harm-errors path")
		if !b.onScreen("#story-chart") || plot.Left > offered.Left || offered.Left > acked.Left || acked.Right > plot.Right || b.count("#marks-changed a") != 6 {
			t.Errorf("the failures are at %+v, the remedy at %+v and the acknowledgement at %+v", plot, offered, acked)
		}
		b.wantSound()
		b.screenshot("incident-resolved")

		b.click("#marks-handled a")
		b.await(element("#updates :target"))
		if b.wantText("#updates :target", "By maria: Rolling back"); !b.onScreen("#updates :target") {
			t.Error("a mark does not lead to its line")
		}
		b.follow("#onward a[href$='.md']")
		b.wantText("body", "# Post-mortem: Hot key recs:global on shop", "97% of other requests fail", "**Acknowledged.** By maria: Rolling back")
	})
}

func TestAnOldAlertsPageLeadsToWhatIsFiringNow(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		s.Policy.Set(policytest.Parse(t, "sources: [{name: shop}, {name: edge, depends_on: [shop]}, {name: billing}]"))
		beginOutage(s, time.Now().Add(-time.Hour)).runItsCourse()
		s.put(firing("billing", "apart", "invoice:1", time.Now().Add(-time.Minute)))
		b.open(s.URL + "/incidents/night")
		if b.count("#pointers") > 0 {
			t.Errorf("it points to %q", b.text("#pointers"))
		}
		s.put(firing("edge", "effect", "/home", time.Now().Add(-time.Minute)))
		s.put(firing("shop", "again", "recs:global", time.Now().Add(-time.Minute)))
		b.update()
		if b.wantText("#pointers", "Firing now, with the same culprit: Hot key recs:global on shop"); !b.onScreen("#pointers") {
			t.Error("the pointer is not on the first screen")
		}
		b.click("#more-firing summary")
		b.awaitText("#pointers", "on a source that depends on shop: Hot key /home on edge")
		b.screenshot("incident-pointers")
		b.follow("#firing-again")
		b.wantText("h1", "Firing: Hot key recs:global")
	})
}

func TestTheListSaysResolvedAndMitigated(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := newSite(t, "shop")
		beginOutage(s, time.Now().Add(-time.Hour)).runItsCourse()
		held := firing("shop", "held", "votes:1", time.Now().Add(-time.Minute))
		held.Incidents[0].Mitigated = true
		s.put(held)
		b.open(s.URL + "/incidents/held")
		b.wantText("h1", "Mitigated: ")
		b.follow("header a[href$=incidents]")
		b.wantText("#found-held", "MITIGATED")
		b.wantText("#found-night", "RESOLVED", "Hot key recs:global on shop: 97% of other requests fail")
		b.wantSound()
		b.screenshot("incident-list")
	})
}

func TestAReportAsksForNothingNowOfWhatIsOver(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		began, board := time.Now().Add(-time.Hour), status.NewReportBoard()
		first := statustest.Hot("shop", began, began.Add(10*time.Second), "votes:1", 900)
		first.Incidents[0].ID = "over"
		last := statustest.Hot("shop", began.Add(time.Minute), began.Add(2*time.Minute), "votes:2", 900)
		last.Incidents[0].ID = "open"
		last.Incidents = append(last.Incidents, ended(first.Incidents[0], began.Add(30*time.Second)))
		board.Put(first)
		board.Put(last)
		var report strings.Builder
		path := filepath.Join(t.TempDir(), "report.html")
		testkit.Must(t, page.WriteReport(&report, board, page.Input{}))
		testkit.Must(t, os.WriteFile(path, []byte(report.String()), 0o600))

		b.open((&url.URL{Scheme: "file", Path: path}).String())
		b.wantText("#incident-over", "RESOLVED", "At the time Roll back polls v7.")
		b.wantNoText("#incident-over", "Now")
		b.click("#incident-over > summary .badge")
		b.wantText("#incident-open", "Now Roll back polls v7.")
		b.wantSound()
	})
}

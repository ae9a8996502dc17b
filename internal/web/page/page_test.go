package page

import (
	"crypto/sha256"
	"encoding/base64"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/history"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

var markup = regexp.MustCompile(`(?s)<style>.*?</style>|<script.*?</script>|<[^>]*>`)

func second(n int) time.Time { return time.Date(2026, 5, 4, 12, 0, n, 0, time.UTC) }

func live(t *testing.T, now time.Time, chosen string, snapshots ...status.Snapshot) string {
	t.Helper()
	board := status.NewBoard()
	for _, s := range snapshots {
		board.Put(s)
	}
	return overview(t, liveOver(board, policy.Default("shop"), now), Overview{Source: chosen})
}

// liveOver has an empty history.
func liveOver(board *status.Board, p *policy.Policy, now time.Time) Live {
	return Live{Board: board, Sources: board.Sources(p, now), Policy: p, Decisions: oncall.NewDecisions(), History: history.New(), Now: now}
}

func overview(t *testing.T, l Live, asked Overview) string {
	t.Helper()
	var out strings.Builder
	if err := WriteLive(&out, l, asked); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func report(t *testing.T, snapshots ...status.Snapshot) string {
	t.Helper()
	board := status.NewReportBoard()
	for _, s := range snapshots {
		board.Put(s)
	}
	var out strings.Builder
	if err := WriteReport(&out, board, Input{}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// reads checks a document's text for phrases, and against those that begin with "!".
func reads(t *testing.T, document string, phrases ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(document, " "))), " ")
	for _, phrase := range phrases {
		if phrase, unwanted := strings.CutPrefix(phrase, "!"); strings.Contains(text, phrase) == unwanted {
			t.Errorf("want %q to be there: %t, in: %s", phrase, !unwanted, text)
		}
	}
}

func TestLivePage(t *testing.T) {
	hot := statustest.Hot("shop", second(30), second(60), "votes:1", 2000)
	over := statustest.Hot("shop", second(10), second(60), "votes:1", 3)
	over.Incidents[0].State, over.Incidents[0].EndedAt, over.Incidents[0].Evidence.PeakRate = alert.Resolved, second(40), 2000
	behind := statustest.Calm("shop", second(60))
	behind.At = second(-240)
	silent := behind
	behind.OpenWindows, behind.WaitingFor = 300, []string{"logs/4"}
	for name, c := range map[string]struct {
		now       int
		snapshots []status.Snapshot
		want      []string
	}{
		"calm":     {61, []status.Snapshot{statustest.Calm("shop", second(60))}, []string{"Nothing is firing", "item:7 p7 58–64"}},
		"waiting":  {61, nil, []string{"1 source waiting", "!Nothing is firing"}},
		"behind":   {61, []status.Snapshot{behind}, []string{"is 5 min behind", "waiting for logs/4", "!Nothing is firing"}},
		"silent":   {61, []status.Snapshot{silent}, []string{"No traffic of shop has reached the detector since 11:56:00", "!Nothing is firing"}},
		"resolved": {61, []status.Snapshot{over}, []string{"Nothing is firing Last resolved: Hot key votes:1", "peaked at 2,000 writes/s 12:00:10 to 12:00:40", "!This key"}},
		"hot": {62, []status.Snapshot{statustest.Calm("shop", second(1)), hot}, []string{
			"1 incident", "Hot key votes:1 on shop", "2,000-2,020 writes/s", "since 12:00:30, 32 s ago",
			"This key 4× of capacity", "Median partition 18% of capacity", "deploy polls v7 , 20 s before linked by evidence",
			"Now Roll back polls v7.", "Won't help Adding shards.", "p3 strained 4.2×", "docs/runbook.md#hot_key",
		}},
		"expired while calm": {200, []status.Snapshot{statustest.Calm("shop", second(60))}, []string{"Nobody is known to be watching shop", "!Nothing is firing"}},
		"expired while hot":  {200, []status.Snapshot{hot}, []string{"stale Hot key votes:1", "last seen firing at 12:01:00"}},
	} {
		t.Run(name, func(t *testing.T) { reads(t, live(t, second(c.now), "", c.snapshots...), c.want...) })
	}
}

func TestWorstSourceIsChartedUnlessOneIsChosen(t *testing.T) {
	snapshots := []status.Snapshot{statustest.Calm("shop", second(9)), statustest.Hot("polls", second(1), second(9), "votes:1", 900)}
	for chosen, want := range map[string]string{"": "polls", "gone": "polls", "shop": "shop"} {
		document := live(t, second(10), chosen, snapshots...)
		reads(t, document, "Hot key votes:1 on polls")
		if !strings.Contains(document, `data-source="`+want+`"`) {
			t.Errorf("with %q chosen, %s is not charted", chosen, want)
		}
	}
}

func TestReportShowsAnIncidentThatIsLongOver(t *testing.T) {
	over := statustest.Hot("shop", second(100), second(200), "votes:1", 3)
	over.Incidents[0].State, over.Incidents[0].EndedAt = alert.Resolved, second(140)
	over.Incidents[0].Evidence.PeakRate = 2500
	document := report(t, statustest.Calm("shop", second(1)), statustest.Calm("shop", second(2)),
		statustest.Hot("shop", second(100), second(110), "votes:1", 2000), over, statustest.Calm("shop", second(7200)))
	reads(t, document, "4 May 2026 12:00:00 to 14:00:00 UTC", "1 incident", "peaked at 2,500 writes/s", "12:01:40 to 12:02:20, 40 s", "votes:1 p3 2,000–2,020", "12:01:20 deploy polls v7")
	if strings.Contains(document, "<script") || !strings.Contains(document, `<rect class="h5"`) {
		t.Error("want no script, and a cell over capacity")
	}
}

func TestEmptyReportDoesNotLookHealthy(t *testing.T) {
	reads(t, report(t), "Nothing was judged", "!No incident")
	reads(t, report(t, statustest.Calm("shop", second(1))), "No incident found")
}

func TestStrangersTextStaysText(t *testing.T) {
	for _, text := range statustest.AwkwardKeys() {
		s := statustest.Hot("shop", second(1), second(9), text, 900)
		in := &s.Incidents[0]
		in.Partition, in.Details[0], in.Remedies[0].Text, in.Evidence.Tenant = text, text, text, &alert.Share{Name: text}
		in.Changes[0].Title, in.Changes[0].URL, in.Rule.Runbook = text, "javascript:alert(1)", "javascript:alert(1)"
		in.Op, in.Evidence.Value, in.Evidence.Lock = text, &alert.Value{Type: text}, &alert.Lock{Blocker: &alert.Session{Application: text, State: text, Statement: text}}
		s.BlindSpots, s.Unreachable = []string{text}, []status.Unreachable{{Node: text, Problem: text}}
		s.Partitions[3].Name, s.Changes[0].Title, s.Changes[0].Keys = text, text, []string{text}
		for _, document := range []string{live(t, second(10), text, s), report(t, s)} {
			reads(t, document, "Hot key "+phrase.Ends(text))
			for _, raw := range []string{"<img", "<script>alert", "<!channel", "\x1b", "\u202e", `href="javascript`, "ZgotmplZ"} {
				if strings.Contains(document, raw) || !utf8.ValidString(document) {
					t.Errorf("with %.30q, the document has %q or is not UTF-8", text, raw)
				}
			}
		}
	}
}

func TestPolicyAllowsExactlyWhatIsInline(t *testing.T) {
	document := live(t, second(10), "", statustest.Hot("shop", second(1), second(9), "k", 900))
	inline := regexp.MustCompile(`(?s)<(?:style|script)[^>]*>(.*?)</(?:style|script)>`).FindAllStringSubmatch(document, -1)
	for _, match := range inline {
		if sum := sha256.Sum256([]byte(match[1])); !strings.Contains(html.UnescapeString(document), "'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"'") {
			t.Errorf("the policy would block %.40q", match[1])
		}
	}
	if blocked := regexp.MustCompile(` (style|src|on\w+)=|NaN`).FindString(document); len(inline) != 2 || blocked != "" {
		t.Errorf("%d inline parts, and %q", len(inline), blocked)
	}
}

func TestHeatmapShowsGapsButNotSkippedWindows(t *testing.T) {
	for name, c := range map[string]struct {
		seconds []int
		cells   int
	}{
		"skipped window": {[]int{1, 2, 4, 5}, 1},
		"long windows":   {[]int{10, 20, 30}, 1},
		"outage":         {[]int{1, 2, 40, 41}, 2},
	} {
		board := status.NewBoard()
		for _, n := range c.seconds {
			board.Put(statustest.Calm("shop", second(n)))
		}
		if got := presentTimelineOf(liveOver(board, policy.Default("shop"), second(60)), 0).Heatmap[0].Cells; len(got) != c.cells {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestTicksAreRoundAndFew(t *testing.T) {
	for length, want := range map[time.Duration]string{
		time.Minute:      "12:00:15 12:00:30 12:00:45",
		16 * time.Minute: "12:05 12:10 12:15",
		30 * time.Hour:   "18:00 5 May 06:00 12:00",
		90 * time.Hour:   "5 May 6 May 7 May 8 May",
	} {
		var labels []string
		for _, tick := range (axis{second(0), second(0).Add(length)}).ticks() {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%v: got %s, want %s", length, got, want)
		}
	}
}

package demo

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/command/replay"
	"github.com/keyheat/keyheat/internal/input/feed"
	"github.com/keyheat/keyheat/internal/input/feed/event"
	"github.com/keyheat/keyheat/internal/input/feed/metric"
	"github.com/keyheat/keyheat/internal/input/logfile"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

// The catalog's scenario is left out, since its client needs a keyheat to post to.
func TestEveryRoundTellsTheRightStory(t *testing.T) {
	if testkit.UnderRace() {
		t.Skip("over a million records take minutes under the race detector")
	}
	rounds := testkit.ShortOrLong(2, 5)
	var shop, ranks []string
	for round := range rounds {
		shop = append(shop,
			fmt.Sprintf("page hot_key product:%d, after Flash sale e-mail by evidence", 90210+round),
			fmt.Sprintf("page hot_key likes:post:123, after web v%d by evidence", 42+round),
			"page stampede page:home, after Purge the home page by evidence",
			"page hot_partition megamart, after Order import for megamart by evidence",
			fmt.Sprintf("page mass_expiry nobody, after search v%d by timing", 7+round))
		ranks = append(ranks, "page hot_key leaderboard, after Show the full leaderboard by evidence")
	}
	topics := record(t, "", len(shop)+len(ranks))
	for source, want := range map[string][]string{"shop": shop, "ranks": ranks} {
		if got := verdicts(t, judge(t, topics, source)); !slices.Equal(got, want) {
			t.Errorf("%s gave\n%s\nwant\n%s", source, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

func TestTheCostlyKeyPagesWhenPlayedAlone(t *testing.T) {
	want := slices.Repeat([]string{"page hot_key leaderboard, after Show the full leaderboard by evidence"}, 3)
	if got := verdicts(t, judge(t, record(t, "costly-key", len(want)), "ranks")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

// record plays that many failures on virtual time, and returns the lines of each topic.
func record(t *testing.T, scenario string, failures int) map[string]*bytes.Buffer {
	topics := map[string]*bytes.Buffer{accessTopic: {}, ranksTopic: {}, metricsTopic: {}, changesTopic: {}}
	virtualtime.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		deliver := func(_ context.Context, records []*kgo.Record) error {
			for _, r := range records {
				if r.Topic == changesTopic {
					if failures--; failures < 0 {
						stop()
						break
					}
				}
				topics[r.Topic].Write(append(r.Value, '\n'))
			}
			return nil
		}
		time.Sleep(time.Until(time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)))
		played := &traffic{deliver: deliver, shop: newShop(), ranks: NewRanks(1), say: func(string) {}}
		testkit.Must(t, played.play(ctx, scenario))
	})
	return topics
}

func judge(t *testing.T, topics map[string]*bytes.Buffer, name string) (updates []alert.Incident) {
	p, err := policy.Parse("policy.yaml", policyText, func(string) (string, bool) { return "127.0.0.1:9092", true })
	testkit.Must(t, err)
	source, err := p.Source(name)
	testkit.Must(t, err)
	options := logfile.Options{Config: source.Access.Config, Stdin: topics[source.Access.Topics[0]], Horizon: source.Horizon}
	log, err := logfile.Open(t.Context(), []string{"-"}, options)
	testkit.Must(t, err)
	defer log.Close()
	job := replay.Job{
		Policy: p, Source: source, Log: log, Changes: event.Read(bytes.NewReader(topics[changesTopic].Bytes()), p.Changes, new(feed.Counts)),
		Emit: func(in alert.Incident) error {
			updates = append(updates, in)
			return nil
		},
	}
	if len(source.Metrics.Topics) > 0 {
		job.Samples = metric.Read(topics[metricsTopic], metric.NewParser(source.Metrics), new(feed.Counts))
	}
	_, err = replay.Run(job)
	testkit.Must(t, err)
	return updates
}

// verdicts has a line for each incident, and one more whenever it changes its story. Each must end before the next begins.
func verdicts(t *testing.T, updates []alert.Incident) (lines []string) {
	var last alert.Incident
	for _, in := range updates {
		t.Log(in.At.Format(time.TimeOnly), in.ID, in.State, in.Summary)
		if (in.Seq == 1) != (last.State != alert.Firing) {
			t.Errorf("%q follows %q", in.Summary, last.Summary)
		}
		if in.Seq == 1 || verdict(&in) != verdict(&last) {
			lines = append(lines, verdict(&in))
		}
		last = in
	}
	if last.State == alert.Firing {
		t.Errorf("it never ends: %s", last.Summary)
	}
	return lines
}

func verdict(in *alert.Incident) string {
	culprit := "nobody"
	if culprits := in.Culprits(); len(culprits) > 0 {
		culprit = culprits[0].Name
	}
	text := fmt.Sprint(in.Severity, " ", in.Kind, " ", culprit)
	if len(in.Changes) > 0 {
		text += fmt.Sprint(", after ", in.Changes[0].Title, " by ", in.Changes[0].Link)
	}
	return text
}

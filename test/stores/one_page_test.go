//go:build integration

package stores

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/explanation"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/pagerdutytest"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
)

const (
	shopPolicy = `
sources:
  - {name: edge, depends_on: [cache], access: {log_format: '` + shopLogFormat + `'}}
  - {name: cache, collect: {url: %q}}
changes: {secret: %s}
detect: {resolve_after: 8s}
notify:
  slack: {token: %s, channel: oncall, api_url: %q}
  pagerduty: {routing_key: %s, api_url: %q}
`
	changesSecret = "a-secret-of-some-length"
	deploy        = "shop v42"
)

// A page tells the whole story if it has each of these.
var wholeStory = []string{recommendations, `\bSORT\b`, `\d+% of [^.]*edge[^.]* fail`, deploy, `Roll back`}

func lacking(text string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
	return nil
}

func TestOneBadDeployIsOnePage(t *testing.T) {
	t.Parallel()
	testkit.Binary(t) // before the visitors come, since nobody reads nginx's log until it runs
	takeCores(t, 2)
	shop, slack, pager, address := startShop(t), slacktest.Start(t), pagerdutytest.Start(t), testkit.FreeAddr(t)
	policy := fmt.Sprintf(shopPolicy, shop.cache.url(), changesSecret, slacktest.Token, slack.APIURL(), pagerdutytest.RoutingKey, pager.URL)
	cmd := keyheat(t, "watch", "--output", "json", "--listen", address, "--config", testkit.WriteFile(t, "keyheat.yaml", policy))
	cmd.Stdin = shop.log
	w := &watcher{testkit.Start(t, cmd), t}
	t.Cleanup(func() { logAlerts(t, slack, pager) })
	w.AwaitOutput("Watching edge (standard input) and cache (collected).")
	w.awaitBaselines(address, "edge", "cache")

	postChange(t, address, fmt.Sprintf(`{"kind":"deploy","title":%q,"client":"shop","version":"v42"}`, deploy))
	shop.recommends.Store(true)
	w.Await(func() error {
		events, posts := pager.Events(), threadsOf(slack)
		if len(events) == 0 || len(posts) == 0 {
			return fmt.Errorf("PagerDuty has %d events, and Slack %d threads", len(events), len(posts))
		}
		return errors.Join(lacking(events[len(events)-1].Payload.Summary, wholeStory...), lacking(posts[0].Body(), wholeStory...))
	})

	testkit.ExpectParts(t, threadsOf(slack)[0].Body(), "!before deploy")

	shop.recommends.Store(false)
	ended := func(source string) alert.Incident {
		return w.await("resolves "+source, func(in alert.Incident) bool {
			return in.Source == source && in.Severity == alert.Page && in.State == alert.Resolved
		})
	}
	edge, cache := ended("edge"), ended("cache")
	if edge.Impact == nil || edge.Impact.Failed == 0 || edge.Impact.Failed > edge.Impact.Of {
		t.Fatalf("edge's impact is %+v", edge.Impact)
	}
	if !slices.ContainsFunc(edge.Related, func(r alert.Related) bool { return r.ID == cache.ID && r.Relation == alert.Cause }) {
		t.Errorf("edge is related to %+v, want its cause %s", edge.Related, cache.ID)
	}
	w.Await(func() error {
		if resolves, endings := resolvesOf(pager), endingsOf(slack); len(resolves) == 0 || len(endings) == 0 {
			return fmt.Errorf("PagerDuty has %d resolutions, and Slack %d", len(resolves), len(endings))
		}
		return nil
	})
	if code := w.Stop(); code != 0 {
		t.Errorf("watch exited with %d", code)
	}

	events := pager.Events()
	for i, e := range events {
		if e.Status != http.StatusAccepted || e.DedupKey != events[0].DedupKey || e.Wakes != (i == 0) || (e.Action == "resolve") != (i == len(events)-1) {
			t.Errorf("PagerDuty's event %d of %d is not part of one alert that ends once: %s %s", i+1, len(events), e.Action, e.DedupKey)
		}
	}
	threads, endings := threadsOf(slack), endingsOf(slack)
	if len(threads) != 1 || len(endings) != 1 {
		t.Fatalf("Slack has %d threads and %d resolutions, want one of each", len(threads), len(endings))
	}
	testkit.ExpectParts(t, endings[0].Body(), humanize.Comma(int64(edge.Impact.Failed)))
}

func (w *watcher) awaitBaselines(address string, sources ...string) {
	w.t.Helper()
	for _, source := range sources {
		w.Await(func() error {
			response, err := http.Get("http://" + address + "/api/v1/explain?source=" + source)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			var e explanation.Explanation
			if err := json.NewDecoder(response.Body).Decode(&e); err != nil || e.Usual == nil || !e.Usual.Known {
				return errors.Join(err, fmt.Errorf("%s has no baseline", source))
			}
			return nil
		})
	}
}

func postChange(t *testing.T, address, change string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, "http://"+address+"/api/v1/changes", strings.NewReader(change))
	testkit.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+changesSecret)
	response, err := http.DefaultClient.Do(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		t.Fatalf("the change got %s", response.Status)
	}
}

func threadsOf(slack *slacktest.Server) []slacktest.Message {
	return slices.DeleteFunc(slack.Messages(), func(m slacktest.Message) bool { return m.Thread != "" })
}

func endingsOf(slack *slacktest.Server) []slacktest.Message {
	return slices.DeleteFunc(slack.Messages(), func(m slacktest.Message) bool { return m.Thread == "" || !strings.Contains(m.Text, "Resolved") })
}

func resolvesOf(pager *pagerdutytest.Server) []pagerdutytest.Event {
	return slices.DeleteFunc(pager.Events(), func(e pagerdutytest.Event) bool { return e.Action != "resolve" })
}

func logAlerts(t *testing.T, slack *slacktest.Server, pager *pagerdutytest.Server) {
	for _, r := range slack.Requests() {
		t.Logf("%s Slack %s, thread %q:\n%s", r.At.Format(time.TimeOnly), r.Method, r.Thread, r.Body())
	}
	for _, e := range pager.Events() {
		t.Logf("%s PagerDuty %s %s, wakes %v: %s", e.At.Format(time.TimeOnly), e.Action, e.DedupKey, e.Wakes, e.Payload.Summary)
	}
}

//go:build integration

package browser

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func withGroups(s status.Snapshot) status.Snapshot {
	s.Groups = []status.Group{
		{Of: status.OfFamily, Name: "Votes:*", Rates: measure.Rates{measure.Requests: 900}},
		{Of: status.OfTenant, Name: "Acme Corp", Rates: measure.Rates{measure.Requests: 1200}},
	}
	return s
}

// aKeyWithAPast stages a key that is hot now, as it was for 10 minutes 3 hours ago.
func aKeyWithAPast(t *testing.T) *site {
	s, now := newSite(t, "shop", "edge"), time.Now()
	s.changePolicy(func(p *policy.Policy) {
		p.Sources[0].Window = time.Minute
		p.Sources[0].Keys = []policy.Rule{{Match: "Votes:*", Data: policy.Counter, Owner: "polls-team", Apply: []string{"split_key"}}}
	})
	then, began := now.Add(-3*time.Hour), now.Add(-4*time.Minute)
	s.record(now.Add(-5*time.Hour), now, time.Minute, func(at time.Time) status.Snapshot {
		window := statustest.Calm("shop", at)
		if at.After(began) {
			window = statustest.Hot("shop", began, at, "Votes:77", 900)
		} else if at.After(then) && at.Sub(then) <= 10*time.Minute {
			window = statustest.Hot("shop", then, at, "Votes:77", 1500)
		}
		window.Incidents, window.Unlisted = nil, measure.Rates{measure.Requests: 30, measure.Writes: 60}
		return withGroups(window)
	})
	earlier := ended(firing("shop", "5be1c07a", "Votes:77", then).Incidents[0], then.Add(10*time.Minute))
	s.History.Incidents.Add(earlier, earlier.At)
	present := withGroups(firing("shop", "9d04f3e2", "Votes:77", began))
	present.Incidents[0].Tenant = "Acme Corp"
	s.put(present)
	s.put(statustest.Hot("edge", began, now, hostileKey, 40))
	return s
}

func TestAKeysPageHasItsRateItsRuleAndItsIncidents(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := aKeyWithAPast(t)
		b.open(s.URL + "/incidents")
		b.wantText("#found-5be1c07a .badge", "RESOLVED")
		b.open(s.URL + "/?source=shop")
		b.follow("#incident-9d04f3e2 h2 a.name")
		b.wantText("h1", "Key Votes:77")
		b.wantText("#its-firing", "Incident 9d04f3e2 is firing")
		b.wantText("#now", "900–920", "180%")
		b.wantText("#rule", "Votes:*", "counter", "polls-team", "split_key")
		b.wantText("#chart-0", "peak 900-920 writes/s")
		b.wantText("#chart-1", "The last 5 h", "peak 1,500-1,520 writes/s", "at most this", "capacity, 500 writes/s")
		if b.count("#found li") != 2 || b.count("#chart-1 .bars a") != 2 || !b.onScreen("#now") {
			t.Errorf("it lists %q, or its rate is off the first screen", b.texts("#found li"))
		}
		b.wantSound()
		b.screenshot("key")

		b.follow(`#measures a[href*="by=requests"]`)
		b.wantText("#chart-1", "requests/s")
		b.fill("#find input", "half typed")
		s.put(withGroups(statustest.Hot("shop", time.Now(), time.Now(), "Votes:77", 1234)))
		b.update()
		b.wantText("#now", "1,234")
		if b.press("!"); eval[string](b, element("#find input")+".value") != "half typed!" {
			t.Error("a refresh has taken the search box from under the reader")
		}

		b.follow(`#whereabouts a[href*="of=family"]`)
		b.wantText("h1", "Key family Votes:*")
		b.wantText("#members", "Votes:77")
		b.wantSound()
		b.screenshot("group")
		b.follow("#members a")
		b.follow("#found-5be1c07a a")
		if b.url().Path != "/incidents/5be1c07a" {
			t.Errorf("its incident leads to %s", b.url())
		}
	})
}

func (b *tab) search(text string) {
	b.t.Helper()
	b.fill("#find input", text)
	b.navigates(func() { b.press(kb.Enter) })
}

func TestOneBoxOnEveryPageFindsAnything(t *testing.T) {
	atBothWidths(t, func(t *testing.T, b *tab) {
		s := aKeyWithAPast(t)
		b.open(s.URL)
		for _, c := range []struct{ typed, address string }{ // each is typed on the page that the last one led to
			{" 5BE1C07A ", "/incidents/5be1c07a"}, {"acmecorp", "/groups?source=shop&of=tenant&name=Acme+Corp"}, {"votes : 77", "/keys?source=shop&key=Votes%3A77"},
		} {
			if b.search(c.typed); b.url().RequestURI() != c.address {
				t.Errorf("%q leads to %s", c.typed, b.url())
			}
		}
		b.search("OTES")
		b.wantText("#matches", "Votes:77", "Votes:*", "2 incidents")
		b.wantSound()
		b.screenshot("search")
		b.search("P3")
		b.follow(`#matches a[href*="source=shop"]`)
		b.wantText("h1", "Partition p3")
		b.screenshot("partition")

		b.search("IMG SRC")
		b.wantSound()
		b.follow("#matches a")
		b.wantText("#now", "40–60")
		b.wantSound()

		b.search("cart:9")
		b.wantText("h1", "Nothing on record matches")
		b.follow("#anyway a")
		b.wantText("#chart-0", "never among the heaviest", "at most 30 requests/s")
		b.wantSound()
		b.screenshot("cold-key")
	})
}

//go:build integration

package browser

import (
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

// unlinked lists each mention of a name that no link to its page stands beside, in the same card or row.
const unlinked = `((names) => {
	const missing = [];
	const texts = document.createTreeWalker(document.getElementById("view"), NodeFilter.SHOW_TEXT);
	while (texts.nextNode()) {
		const at = texts.currentNode.parentElement;
		if (at.closest("h1, svg, option, #rule, .heat")) continue;
		const around = at.closest(".card, tr, .rows > li, .keys > li, .findings > li, .changes li, header") ?? document;
		const linked = [...around.querySelectorAll("a.name")].flatMap((a) => [...new URL(a.href).searchParams.values()]);
		for (const name of names) {
			if (texts.currentNode.data.includes(name) && !linked.includes(name) && ![...new URL(location).searchParams.values()].includes(name)) {
				missing.push(name + " in " + (around.id || around.nodeName) + ": " + texts.currentNode.data);
			}
		}
	}
	return missing;
})`

func TestEveryKeyAndGroupOnEveryPageHasItsLink(t *testing.T) {
	b, s, now := newTab(t, desktop), aKeyWithAPast(t), time.Now()
	present := withGroups(firing("shop", "9d04f3e2", "Votes:77", now.Add(-4*time.Minute)))
	group := statustest.Costly("shop", now.Add(-time.Minute), now).Incidents[0]
	group.ID, group.Key, group.Kind, group.Family, group.Evidence.Blame.Field = "c0ffee01", "", alert.Overload, "board:*", "family"
	group.Evidence.Tenant = &alert.Share{Name: "Acme Corp", Share: 0.6}
	present.Incidents, present.Spells = append(present.Incidents, group), append(present.Spells, statustest.Blip(now))
	present.Changes[0].Keys, present.Changes[0].Tenant = []string{"item:3"}, "Acme Corp"
	s.put(present)
	s.recordSpells("shop", statustest.Blip(now.Add(-time.Hour)))
	_, err := s.Actions().Silence(t.Context(), alert.Silence{Source: "shop", Key: "Votes:*", By: "maria", Reason: "Known"}, time.Hour, now)
	testkit.Must(t, err)

	check := func(addresses ...string) {
		for _, address := range addresses {
			b.open(s.URL + address)
			for _, mention := range eval[[]string](b, unlinked+`(["Votes:77", "Votes:*", "item:3", "Acme Corp", "board:*", "ranks v2", "cron"])`) {
				t.Errorf("%s: no link for %s", address, mention)
			}
		}
	}
	check("/", "/?at=175m", "/incidents", "/incidents/9d04f3e2", "/incidents/5be1c07a", "/incidents/c0ffee01", "/review", "/search?q=o",
		"/keys?source=shop&key=Votes:77", "/groups?source=shop&of=partition&name=p3")
	s.put(calmWith("edge"))
	s.put(calmWith("shop", ended(present.Incidents[0], now)))
	check("/")
}

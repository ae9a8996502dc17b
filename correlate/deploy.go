package correlate

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Deploy is the Kind of a release of code.
const Deploy = "deploy"

// A deploy coincides with a culprit that began this near to its rollout.
const coincidence = 90 * time.Second

// coincides reports a deploy that a new culprit came with, and that the traffic does not clear.
func (s Subject) coincides(c Change, limits Thresholds) bool {
	ended := c.At
	if c.EndsAt.After(ended) {
		ended = c.EndsAt
	}
	near := !s.Began.Before(c.At.Add(-coincidence)) && !s.Began.After(ended.Add(coincidence))
	answers := !s.Found.IsZero() && c.At.After(s.Found.Add(limits.Skew)) // as a revert does
	return c.Kind == Deploy && s.New && near && !answers && !s.clearsVersion(c)
}

// clearsVersion reports that the log has other versions to compare, and that they send about their usual share of the culprit's traffic.
func (s Subject) clearsVersion(c Change) bool {
	const straggler = 0.02
	var others, usual float64
	logged := false
	for _, v := range s.Versions {
		switch {
		case c.hasVersion(v):
			logged = true
		case c.Client == "" || v.Client == "" || alike(c.Client, v.Client):
			others, usual = others+v.Share, usual+v.OfRest
		}
	}
	return logged && others >= max(straggler, usual/2)
}

// fromAnotherClient reports that the log names the clients of nearly all of the traffic, and that the deploy's sends next to none.
func (s Subject) fromAnotherClient(c Change) bool {
	var others float64
	for name, share := range s.Clients {
		if !alike(c.Client, name) {
			others += share
		}
	}
	return c.Kind == Deploy && c.Client != "" && others > 1-negligibleShare
}

func (s Subject) hasClient(client string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.Clients)), func(name string) bool { return alike(client, name) })
}

// alike takes "shop-worker" for a part of "shop", since ruling a deploy out wrongly costs more than listing it.
func alike(a, b string) bool {
	a, b = foldName(a), foldName(b)
	return strings.Contains(a, b) || strings.Contains(b, a)
}

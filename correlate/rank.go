package correlate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/keyheat/keyheat/internal/base/glob"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// A Subject is what is in trouble, described by its traffic. Shares run from 0
// to 1. What the logs cannot show is left empty, and rules no change out.
type Subject struct {
	Source string    `json:"source"`
	Began  time.Time `json:"began"`
	// Found is when the trouble was first reported. Began is an estimate, so a change between the two is listed too.
	Found time.Time `json:"found,omitzero"`
	// New says that the subject is a culprit that was not there before, or did not cost as much.
	New bool `json:"new,omitempty"`
	// Key is set when the subject is one key. Otherwise Prefixes, and a sample
	// of Keys, say how its traffic divides.
	Key      string             `json:"key,omitempty"`
	Keys     map[string]float64 `json:"keys,omitempty"`
	Prefixes map[string]float64 `json:"prefixes,omitempty"` // key prefixes and hash tags
	Tenants  map[string]float64 `json:"tenants,omitempty"`  // the leading ones
	Clients  map[string]float64 `json:"clients,omitempty"`  // the leading ones, and with 0 some that send only other traffic
	Versions []VersionShare     `json:"versions,omitempty"`
	// Sites says that Tenants are the hosts that were asked, and so tell nothing of a tenant that is not among them.
	Sites bool `json:"sites,omitempty"`
	// Misses says that the trouble is cache misses, which a change to every key can explain.
	Misses bool `json:"misses,omitempty"`
}

// A VersionShare is one client version's part of a subject's traffic, and of all other traffic.
type VersionShare struct {
	Client  string  `json:"client,omitempty"`
	Version string  `json:"version"`
	Share   float64 `json:"share"`
	OfRest  float64 `json:"of_rest"`
}

// Thresholds say how near in time, and how strong in evidence, a change must be.
type Thresholds struct {
	Lookback    time.Duration // how long before the subject began it may have ended
	Skew        time.Duration // how long after it may have begun, as clocks differ
	Majority    float64       // the share of the subject that its keys or tenant must hold
	VersionLead float64       // how far its version's Share must exceed OfRest
}

// Rank returns the changes that could lie behind a subject's trouble: those
// linked by evidence first, then the deploys that coincide, and the most recent first among equals.
func Rank(changes []Change, subject Subject, limits Thresholds) []Suspect {
	var suspects []Suspect
	latest := subject.Began.Add(limits.Skew)
	for _, c := range changes {
		if !c.near(subject, limits) {
			continue
		}
		keys, tenant := subject.byKeys(c, limits), subject.byTenant(c, limits)
		if keys.excluded || tenant.excluded {
			continue
		}
		if c.At.After(latest) { // it may be someone's answer to the trouble, and so name its keys
			keys, tenant = match{}, match{}
		}
		suspect := Suspect{ID: c.ID, Kind: c.Kind, Title: c.Title, At: c.At, URL: c.URL, Link: Timing}
		reasons := slices.DeleteFunc([]string{keys.why, tenant.why, subject.byVersion(c, limits)}, func(why string) bool { return why == "" })
		switch {
		case len(reasons) > 0:
			suspect.Link, suspect.Why = Evidence, strings.Join(reasons, " ")
		case subject.fromAnotherClient(c) && subject.hasClient(c.Client):
			continue
		case subject.fromAnotherClient(c): // or the log may only have another name for it
			suspect.Why = c.timing(subject.Began, limits) + " The culprit comes from a client of another name."
		case subject.coincides(c, limits):
			suspect.Coincides, suspect.Why = true, "The culprit appeared, or became costly, at about that time. Nothing else ties the two."
		default:
			suspect.Why = c.timing(subject.Began, limits) + " Nothing in the traffic points to it."
		}
		suspects = append(suspects, suspect)
	}
	slices.SortFunc(suspects, func(a, b Suspect) int {
		return cmp.Or(b.strength(latest)-a.strength(latest), b.At.Compare(a.At), cmp.Compare(a.ID, b.ID))
	})
	return suspects
}

// strength prefers a deploy that came by the onset to one that came after it.
func (s Suspect) strength(onset time.Time) int {
	switch {
	case s.Link == Evidence:
		return 3
	case s.Coincides && !s.At.After(onset):
		return 2
	case s.Coincides:
		return 1
	}
	return 0
}

func (c Change) near(s Subject, limits Thresholds) bool {
	earliest, latest := s.Began.Add(-limits.Lookback), s.Began.Add(limits.Skew)
	return (len(c.Sources) == 0 || slices.Contains(c.Sources, s.Source)) &&
		(!c.At.After(latest) || !c.At.After(s.Found)) && (!c.At.Before(earliest) || !c.EndsAt.Before(earliest))
}

func (c Change) timing(began time.Time, limits Thresholds) string {
	gap := began.Sub(c.At).Round(time.Second)
	switch {
	case gap < -limits.Skew:
		return fmt.Sprintf("It came %v after the first sign of harm.", -gap)
	case gap <= 0:
		return "It began at about the same time."
	case c.EndsAt.After(began):
		return fmt.Sprintf("It began %v earlier and was still running.", gap)
	}
	return fmt.Sprintf("It came %v earlier.", gap)
}

// A match is evidence when it has a why. With neither field set, nothing is known.
type match struct {
	why      string
	excluded bool
}

// A scope with less of the subject than this has nothing to do with it.
const negligibleShare = 0.1

func (s Subject) byKeys(c Change, limits Thresholds) match {
	if slices.Contains(c.Keys, "*") && s.Misses {
		return match{why: "It covers every key."}
	}
	if len(c.Keys) == 0 || slices.Contains(c.Keys, "*") {
		return match{}
	}
	if s.Key != "" {
		i := slices.IndexFunc(c.Keys, func(pattern string) bool { return glob.Match(pattern, s.Key) })
		switch {
		case i < 0:
			return match{excluded: true}
		case c.Keys[i] == s.Key:
			return match{why: "It names this key."}
		}
		return match{why: fmt.Sprintf("Its pattern %s matches this key.", c.Keys[i])}
	}
	share := min(max(s.shareByPrefix(c.Keys), s.shareBySample(c.Keys)), 1)
	if share >= limits.Majority {
		return match{why: fmt.Sprintf("Its keys account for %s of %s.", phrase.Percent(share), s.traffic())}
	}
	return match{excluded: len(s.Keys) > 0 && share < negligibleShare || s.mostlyOutside(c.Keys)}
}

// mostlyOutside reports that nearly all of the subject lies under a prefix that no pattern can reach into.
func (s Subject) mostlyOutside(patterns []string) bool {
	for prefix, share := range s.Prefixes {
		reaches := func(pattern string) bool {
			head, _, wild := strings.Cut(pattern, "*")
			return strings.HasPrefix(head, prefix) || wild && strings.HasPrefix(prefix, head)
		}
		if share > 1-negligibleShare && !isTag(prefix) && !slices.ContainsFunc(patterns, reaches) {
			return true
		}
	}
	return false
}

func isTag(prefix string) bool {
	return strings.HasPrefix(prefix, "{") && strings.HasSuffix(prefix, "}")
}

// shareByPrefix adds up the prefixes whose every key the patterns match.
func (s Subject) shareByPrefix(patterns []string) (share float64) {
	counted := ""
	for _, prefix := range slices.Sorted(maps.Keys(s.Prefixes)) {
		covers := func(pattern string) bool {
			return strings.Contains(pattern, "*") && isTag(prefix) && strings.Contains(pattern, prefix) ||
				strings.HasSuffix(pattern, "*") && glob.Match(pattern, prefix)
		}
		if nested := counted != "" && strings.HasPrefix(prefix, counted); !nested && slices.ContainsFunc(patterns, covers) {
			share, counted = share+s.Prefixes[prefix], prefix
		}
	}
	return share
}

func (s Subject) shareBySample(patterns []string) (share float64) {
	for _, key := range slices.Sorted(maps.Keys(s.Keys)) {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(pattern, key) }) {
			share += s.Keys[key]
		}
	}
	return share
}

func (s Subject) byTenant(c Change, limits Thresholds) match {
	if c.Tenant == "" || len(s.Tenants) == 0 {
		return match{}
	}
	share := s.Tenants[c.Tenant]
	if share >= limits.Majority {
		return match{why: fmt.Sprintf("Its tenant %s sends %s of %s.", c.Tenant, phrase.Percent(share), s.traffic())}
	}
	return match{excluded: share < negligibleShare && !s.Sites}
}

func (s Subject) byVersion(c Change, limits Thresholds) string {
	var share, ofRest float64
	for _, v := range s.Versions {
		if c.hasVersion(v) {
			share, ofRest = share+v.Share, ofRest+v.OfRest
		}
	}
	if share == 0 || share-ofRest < limits.VersionLead {
		return ""
	}
	return fmt.Sprintf("%s sends %s of %s and %s of the rest.", c.Version, phrase.Percent(share), s.traffic(), phrase.Percent(ofRest))
}

func (c Change) hasVersion(v VersionShare) bool {
	sameClient := c.Client == "" || v.Client == "" || foldName(c.Client) == foldName(v.Client)
	ours, theirs := foldVersion(c.Version), foldVersion(v.Version)
	return (ours != "" && sameClient && ours == theirs) || sameCommit(ours, theirs)
}

// foldName makes "Cart API" and "cart-api" one name, since a pipeline and a log seldom spell it alike.
func foldName(name string) string {
	parts := func(r rune) bool { return unicode.IsSpace(r) || r == '-' || r == '_' }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), parts), "")
}

func foldVersion(version string) string { return strings.ToLower(strings.TrimSpace(version)) }

// sameCommit reports that one is a commit's hash, and the other the same or a shortening of it.
func sameCommit(a, b string) bool {
	const shortestHash = 7
	if len(a) > len(b) {
		a, b = b, a
	}
	return len(a) >= shortestHash && strings.HasPrefix(b, a) && strings.Trim(b, "0123456789abcdef") == "" && strings.ContainsAny(b, "abcdef")
}

func (s Subject) traffic() string {
	switch {
	case s.Key != "":
		return "this key's traffic"
	case s.Misses:
		return "the misses"
	}
	return "the load"
}

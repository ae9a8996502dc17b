package oncall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
)

const (
	maxDifferences   = 100
	maxSettingsBytes = 512 << 10
)

// Accepted records that a policy came into force. It shows no secret.
type Accepted struct {
	ID       string              `json:"id"`
	Hash     string              `json:"hash"`
	At       time.Time           `json:"at"`
	Replaces string              `json:"replaces,omitempty"` // the hash of the one before
	Changed  []policy.Difference `json:"changed,omitempty"`
	Omitted  int                 `json:"omitted,omitempty"` // more differences
	// Affects lists the sources whose verdicts it may have changed.
	Affects []string `json:"affects,omitempty"`
	// Settings let a replica that starts with another policy say what has changed. A huge policy has none.
	Settings policy.Settings `json:"settings,omitempty"`
}

// Accept returns the entry for a policy, unless that is the last one accepted.
// before is the one that this process had until now, or nil.
func (b *Decisions) Accept(p, before *policy.Policy, now time.Time) (entry Entry, isNew bool) {
	last := b.lastPolicy()
	if last.Hash == p.Hash {
		return Entry{}, false
	}
	earlier, settings := last.Settings, p.Settings()
	if before != nil && before.Hash == last.Hash {
		earlier = before.Settings()
	}
	// Replicas that accept it at once write one entry.
	accepted := Accepted{ID: fmt.Sprintf("%016x", xxh3.HashString(last.ID+p.Hash)), Hash: p.Hash, At: stamp(now), Replaces: last.Hash}
	if earlier != nil {
		changed := settings.Since(earlier)
		accepted.Changed = changed[:min(len(changed), maxDifferences)]
		accepted.Omitted = len(changed) - len(accepted.Changed)
		accepted.Affects = affected(p, changed)
	}
	if sizeOf(settings) <= maxSettingsBytes {
		accepted.Settings = settings
	}
	return Entry{Policy: &accepted}, true
}

func sizeOf(settings policy.Settings) (bytes int) {
	for path, setting := range settings {
		bytes += len(path) + len(setting.Shown)
	}
	return bytes
}

func affected(p *policy.Policy, changed []policy.Difference) (names []string) {
	for _, source := range p.Sources {
		own := policy.SourcePath(source.Name)
		if slices.ContainsFunc(changed, func(d policy.Difference) bool {
			shared := strings.HasPrefix(d.Path, "detect.") && !source.Overrides(d.Path)
			return strings.HasPrefix(d.Path, own) || shared || d.Path == "redact_secret"
		}) {
			names = append(names, source.Name)
		}
	}
	return names
}

// Summary words the first few differences.
func (a Accepted) Summary() string {
	const shown = 3
	var parts []string
	for _, d := range a.Changed[:min(len(a.Changed), shown)] {
		parts = append(parts, d.String())
	}
	if more := len(a.Changed) + a.Omitted - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	if a.Replaces == "" {
		return "the first on record"
	}
	return phrase.Line(cmp.Or(strings.Join(parts, "; "), "no difference that can be shown"))
}

// Change returns the policy as a change, and whether it can explain an incident.
func (a Accepted) Change() (change correlate.Change, matters bool) {
	const maxTitleRunes = 200
	title := phrase.Printable("keyheat's policy "+a.Hash+": "+a.Summary(), maxTitleRunes)
	return correlate.Change{At: a.At, ID: "policy-" + a.ID, Kind: "policy", Title: title, Sources: a.Affects}, len(a.Affects) > 0
}

// Changes returns the policies since a time that can explain an incident.
func (b *Decisions) Changes(since time.Time) (changes []correlate.Change) {
	for _, a := range b.Policies() {
		if !a.At.After(since) {
			continue
		}
		if change, matters := a.Change(); matters {
			changes = append(changes, change)
		}
	}
	return changes
}

// Policies returns the accepted policies without their settings, newest first.
func (b *Decisions) Policies() []Accepted {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	policies := []Accepted{}
	for _, a := range slices.Backward(b.policies) {
		a.Settings = nil
		policies = append(policies, a)
	}
	return policies
}

func (b *Decisions) lastPolicy() Accepted {
	b.mutex.RLock()
	defer b.mutex.RUnlock()
	if len(b.policies) == 0 {
		return Accepted{}
	}
	return b.policies[len(b.policies)-1]
}

func (b *Decisions) addPolicy(a Accepted) {
	if i := slices.IndexFunc(b.policies, func(known Accepted) bool { return known.ID == a.ID }); i >= 0 {
		b.policies[i] = a
	} else {
		b.policies = append(b.policies, a)
	}
	b.policies = slices.Delete(b.policies, 0, max(len(b.policies)-maxPolicies, 0))
	for i := range len(b.policies) - 1 {
		b.policies[i].Settings = nil
	}
}

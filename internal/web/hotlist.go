package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
	"github.com/keyheat/keyheat/internal/policy/secrets"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
)

// An entry outlives its snapshot by one to two steps. Its expiry moves a step at
// a time, and it holds no fine measurement, so that the ETag does not change every second.
const expiryStep = 30 * time.Second

type hotlist struct {
	Stale        bool     `json:"stale"`
	StaleSources []string `json:"stale_sources"`
	// StartedAt is set where a restart loses the incidents. Then a key that is no longer listed may still be hot.
	StartedAt time.Time `json:"started_at,omitzero"`
	Keys      []hotKey  `json:"keys"`
}

type hotKey struct {
	Source    string         `json:"source"`
	Key       string         `json:"key"`
	KeyBase64 string         `json:"key_base64,omitempty"`
	Partition string         `json:"partition,omitempty"`
	Family    string         `json:"family,omitempty"`
	Incident  string         `json:"incident"`
	Kind      alert.Kind     `json:"kind"`
	Severity  alert.Severity `json:"severity"`
	Hurts     alert.Victims  `json:"hurts,omitempty"`
	Measure   string         `json:"measure"`
	Class     string         `json:"class,omitempty"`
	Rule      *alert.Rule    `json:"rule,omitempty"`
	Remedies  []alert.Remedy `json:"remedies"`
	StartedAt time.Time      `json:"started_at"`
	ExpiresAt time.Time      `json:"expires_at"`

	Apply    []string `json:"apply,omitempty"`
	Demand   float64  `json:"demand,omitempty"` // with limit_key, for each client to work out its share
	Redacted bool     `json:"redacted,omitempty"`

	exact string
}

func (h handlers) hotlist(w http.ResponseWriter, r *http.Request) {
	sources, ok := h.chosenSources(w, r)
	if !ok {
		return
	}
	list := hotlistOf(sources, h.Policy.Get(), time.Now())
	if !h.ReadsTopics {
		list.StartedAt = h.startedAt
	}
	body, err := json.Marshal(list)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	digest := sha256.Sum256(body)
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, digest[:12]))
	w.Header().Set("Content-Type", "application/json")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(append(body, '\n')))
}

func hotlistOf(sources []status.Source, p *policy.Policy, now time.Time) hotlist {
	list := hotlist{StaleSources: []string{}, Keys: []hotKey{}}
	for _, s := range sources {
		if s.State != status.Live {
			list.Stale, list.StaleSources = true, append(list.StaleSources, s.Source)
		}
		expiresAt := s.Expires.Truncate(expiryStep).Add(2 * expiryStep).UTC()
		if !now.Before(expiresAt) {
			continue
		}
		source, err := p.Source(s.Source)
		listed := map[string]bool{}
		for _, in := range s.Firing() {
			entry := entryOf(in, expiresAt)
			if in.Key == "" || listed[entry.exact] || secrets.IsMasked(entry.exact) {
				continue
			}
			listed[entry.exact] = true
			if err == nil {
				demand, _ := s.DemandOf(in.ID)
				entry.permit(in.Apply, demand, source, now)
			}
			list.Keys = append(list.Keys, entry)
		}
	}
	slices.SortFunc(list.Keys, func(x, y hotKey) int {
		return cmp.Or(strings.Compare(x.Source, y.Source), strings.Compare(x.Key, y.Key), strings.Compare(x.KeyBase64, y.KeyBase64))
	})
	return list
}

func entryOf(in alert.Incident, expiresAt time.Time) hotKey {
	return hotKey{
		Source: in.Source, Key: in.Key, KeyBase64: in.KeyBase64, Partition: in.Partition, Family: in.Family,
		Incident: in.ID, Kind: in.Kind, Severity: in.Severity, Hurts: in.Evidence.Hurts, Measure: in.Measure,
		Class: alertinfo.RuleInForce(&in).Data, Rule: in.Rule, Remedies: append([]alert.Remedy{}, in.Remedies...),
		StartedAt: in.StartedAt.UTC(), ExpiresAt: expiresAt, exact: status.ExactKey(&in),
	}
}

// permit checks what the detector has switched on against this replica's policy, so that a reload switches it off with no wait for a window.
func (k *hotKey) permit(switchedOn []string, demand status.Demand, source *policy.Source, now time.Time) {
	k.Redacted = place.IsRedacted(source, k.exact)
	allowed := source.Allowed(policy.StoredKey{Name: k.exact, RuleMark: demand.RuleMark}, now)
	for _, name := range switchedOn {
		if slices.Contains(allowed, name) {
			k.Apply = append(k.Apply, name)
		}
	}
	if slices.Contains(k.Apply, action.LimitKey) && demand.Rate > 0 {
		const step = 1.05
		k.Demand = math.Round(math.Pow(step, math.Round(math.Log(demand.Rate)/math.Log(step)))*1000) / 1000
	}
}

package oncall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/place"
)

const (
	maxActiveSilences = 1000
	maxSilenceDays    = 30
	maxByRunes        = 100
	maxReasonRunes    = 500
	maxPatternBytes   = 2048
	// The same request within this long is a second tap. A later acknowledgement is for a page that has called again.
	repeatWithin = time.Minute
)

// The ways in which a request is at fault. Any other error is the store's.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrOver     = errors.New("over")
)

type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, phrase.Line(fmt.Sprintf(format, args...))}
}

// Actions check what people ask for, at the command line or over HTTP, and record it.
type Actions struct {
	Policy    *policy.Current
	Decisions *Decisions
	// Find returns an incident's latest update.
	Find func(id string) (alert.Incident, bool)
	// Firing returns the latest update of each incident that fires.
	Firing func() []alert.Incident
	// Store returns once an entry is safe. It is nil where Decisions has the only copy.
	Store func(context.Context, Entry) error
}

// Silence makes a silence from the wanted one's scope, author and reason. With an incident, or with
// a policy of one source, the source may be empty. A second tap gives the silence that the first one made.
func (d Actions) Silence(ctx context.Context, wanted alert.Silence, lasts time.Duration, now time.Time) (alert.Silence, error) {
	s, err := d.checked(wanted, lasts, now)
	if err != nil {
		return s, err
	}
	asked := requestOf(&s)
	alike := d.Decisions.Silences(func(other *alert.Silence) bool {
		return requestOf(other) == asked && now.Sub(other.CreatedAt).Abs() < repeatWithin
	})
	if len(alike) > 0 && Active(&alike[0], now) {
		return alike[0], nil
	}
	s.ID = d.freeID(fmt.Sprintf("%#v %d", asked, now.Truncate(repeatWithin).Unix()))
	return s, d.record(ctx, Entry{Silence: &s})
}

// A request is the same for silences that were asked for in the same words.
type request struct {
	source, key, incident, by, reason string
	exact                             bool
	lasts                             time.Duration
}

func requestOf(s *alert.Silence) request {
	return request{s.Source, s.Key, s.Incident, s.By, s.Reason, s.Exact, s.ExpiresAt.Sub(s.CreatedAt)}
}

// freeID comes from a seed, so that two taps make one silence even if neither has seen the other's.
func (d Actions) freeID(seed string) string {
	const idBits = 48
	for n := uint64(0); ; n++ {
		id := fmt.Sprintf("%012x", xxh3.HashStringSeed(seed, n)>>(64-idBits))
		if _, taken := d.Decisions.silence(id); !taken {
			return id
		}
	}
}

// checked returns the silence to make, but for its id.
func (d Actions) checked(wanted alert.Silence, lasts time.Duration, now time.Time) (alert.Silence, error) {
	s, err := d.scope(wanted)
	if err != nil {
		return s, err
	}
	s.By, s.Reason = strings.TrimSpace(wanted.By), strings.TrimSpace(wanted.Reason)
	switch {
	case s.Reason == "":
		return s, refuse(ErrInvalid, "give a reason, for whoever wonders why it is quiet")
	case lasts < time.Second || lasts > maxSilenceDays*24*time.Hour:
		return s, refuse(ErrInvalid, "a silence lasts from 1 s to %d days; for longer, use mute_until in the policy", maxSilenceDays)
	case len(d.Decisions.Silences(func(s *alert.Silence) bool { return Active(s, now) })) >= maxActiveSilences:
		return s, refuse(ErrInvalid, "there are %d silences already: expire some, or use a pattern", maxActiveSilences)
	}
	if err := checkWords(s.By, s.Reason); err != nil {
		return s, err
	}
	if s.Key != wanted.Key { // so that the reason does not give away what the key hides
		s.Reason = strings.ReplaceAll(s.Reason, wanted.Key, s.Key)
	}
	s.CreatedAt = stamp(now)
	s.ExpiresAt = s.CreatedAt.Add(lasts)
	return s, nil
}

// scope returns a silence of what is wanted, with its key as incidents show it.
func (d Actions) scope(wanted alert.Silence) (s alert.Silence, err error) {
	if wanted.Incident != "" {
		in, err := d.firing(wanted.Incident)
		if err == nil && (wanted.Key != "" || (wanted.Source != "" && wanted.Source != in.Source)) {
			err = refuse(ErrInvalid, "silence an incident, or else a source and its keys")
		}
		return alert.Silence{Source: in.Source, Incident: in.ID}, err
	}
	p := d.Policy.Get()
	source, err := p.Source(wanted.Source)
	if err != nil {
		return s, refuse(ErrInvalid, "%v", err)
	}
	if len(wanted.Key) > maxPatternBytes {
		return s, refuse(ErrInvalid, "the key is over %d bytes: use a pattern, or silence its incident", maxPatternBytes)
	}
	s = alert.Silence{Source: source.Name, Exact: wanted.Exact}
	switch {
	case wanted.Key == "":
		s.Exact = false
	case wanted.Exact:
		s.Key = place.Key(source, p.Secret(), wanted.Key)
	default:
		s.Key, err = place.Pattern(source, p.Secret(), wanted.Key)
	}
	if err != nil {
		return s, refuse(ErrInvalid, "%v", err)
	}
	s.Key, _ = phrase.SpellKey(s.Key)
	return s, nil
}

// Expire ends a silence now. One that has ended already stays as it is.
func (d Actions) Expire(ctx context.Context, id, by string, now time.Time) (alert.Silence, error) {
	s, found := d.Decisions.silence(id)
	if !found {
		return s, refuse(ErrNotFound, "no silence %q", id)
	}
	by = strings.TrimSpace(by)
	if err := checkWords(by, ""); err != nil || !Active(&s, now) {
		return s, err
	}
	s.ExpiresAt, s.ExpiredBy = stamp(now), by
	return s, d.record(ctx, Entry{Silence: &s})
}

// Acknowledge records that someone is on a firing incident, beside whoever was, and on the rest of its page.
func (d Actions) Acknowledge(ctx context.Context, id, by, reason string, now time.Time) (alert.Acknowledgement, error) {
	wanted := alert.Acknowledgement{By: strings.TrimSpace(by), Reason: strings.TrimSpace(reason), At: stamp(now)}
	in, err := d.firing(id)
	if err != nil {
		return wanted, err
	}
	if err := checkWords(wanted.By, wanted.Reason); err != nil {
		return wanted, err
	}
	for _, other := range d.sharingPage(id, now) {
		shared := wanted
		if shared.With = id; other.Acknowledged != nil && other.Acknowledged.With == "" { // it has someone of its own
			continue
		}
		if _, err := d.acknowledge(ctx, other, shared); err != nil {
			return wanted, err
		}
	}
	return d.acknowledge(ctx, &in, wanted)
}

func (d Actions) acknowledge(ctx context.Context, in *alert.Incident, ack alert.Acknowledgement) (alert.Acknowledgement, error) {
	ack.Incident, ack.Severity, ack.ReopenedAt = in.ID, in.Severity, in.ReopenedAt
	for _, earlier := range d.Decisions.InForce(in) {
		if repeats(&ack, &earlier) {
			return earlier, nil
		}
	}
	return ack, d.record(ctx, Entry{Ack: &ack})
}

func repeats(ack, last *alert.Acknowledgement) bool {
	same := ack.With == last.With && ack.By == last.By && ack.Reason == last.Reason && ack.Severity == last.Severity && ack.ReopenedAt.Equal(last.ReopenedAt)
	return same && ack.At.Sub(last.At).Abs() < repeatWithin
}

func (d Actions) firing(id string) (alert.Incident, error) {
	in, found := d.Find(id)
	switch {
	case !found:
		return in, refuse(ErrNotFound, "no incident %q", id)
	case in.State == alert.Resolved:
		return in, refuse(ErrOver, "incident %s has resolved", id)
	}
	return in, nil
}

func checkWords(by, reason string) error {
	switch {
	case by == "" || utf8.RuneCountInString(by) > maxByRunes:
		return refuse(ErrInvalid, "say who it is by, in up to %d characters", maxByRunes)
	case utf8.RuneCountInString(reason) > maxReasonRunes:
		return refuse(ErrInvalid, "the reason is over %d characters", maxReasonRunes)
	}
	return nil
}

func stamp(now time.Time) time.Time { return now.UTC().Truncate(time.Millisecond) }

func (d Actions) record(ctx context.Context, e Entry) error {
	if d.Store != nil {
		if err := d.Store(ctx, e); err != nil {
			return err
		}
	}
	d.Decisions.Add(e)
	return nil
}

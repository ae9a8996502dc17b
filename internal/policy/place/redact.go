package place

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strings"
	"time"
	"unsafe"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/policy/secrets"
)

const redactedHashBytes = 10

// hiding says why a key is not shown as it is.
type hiding uint8

const (
	notHidden hiding = iota
	byDefault        // it has a token, or a parameter that is secret
	byRule
)

// A redactor gives the names that may be shown. A rule with redact: true swaps what its
// wildcards match for a keyed hash. It does so wherever it stands in the list and
// after it has expired, so that no edit to other rules can expose a key.
type redactor struct {
	source     *policy.Source
	anyRedacts bool
	mac        hash.Hash
	secrets    secrets.Hider

	scratch, keyBuffer []byte
}

func newRedactor(source *policy.Source, secret []byte) redactor {
	return redactor{source: source, anyRedacts: source.RedactsKeys(), mac: hmac.New(sha256.New, secret)}
}

// key returns the name of a key that is hidden at that time. It is valid until the next call.
func (r *redactor) key(name string, unixNano int64) ([]byte, hiding) {
	if pattern := r.patternFor(name); pattern != "" {
		r.keyBuffer = r.appendKey(r.keyBuffer[:0], pattern, name)
		return r.keyBuffer, byRule
	}
	before, key, after := unwrap(name)
	if before != "" {
		if pattern := r.patternFor(key); pattern != "" {
			r.keyBuffer = append(r.appendKey(append(r.keyBuffer[:0], before...), pattern, key), after...)
			return r.keyBuffer, byRule
		}
	}
	shown, hidden := r.secrets.Hide(key)
	if !hidden || r.reveals(key, time.Unix(0, unixNano)) {
		return nil, notHidden
	}
	r.keyBuffer = append(append(append(r.keyBuffer[:0], before...), shown...), after...)
	return r.keyBuffer, byDefault
}

func (r *redactor) patternFor(key string) string {
	if !r.anyRedacts {
		return ""
	}
	if rule := r.source.FirstRule(key, (*policy.Rule).Redacts); rule != nil {
		return rule.Match
	}
	return ""
}

func (r *redactor) reveals(key string, at time.Time) bool {
	return r.source.FirstRule(key, func(rule *policy.Rule) bool { return rule.Reveals() && !rule.Expired(at) }) != nil
}

func (r *redactor) hidesTenant(name string) bool {
	return r.source.RedactTenants || (r.source.RedactCallers && secrets.HoldsAddress(name))
}

func (r *redactor) appendKey(out []byte, pattern, key string) []byte {
	literal, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return r.appendHidden(out, key)
	}
	out, key = append(out, literal...), key[len(literal):]
	for wild {
		var hidden string
		literal, pattern, wild = strings.Cut(pattern, "*")
		if wild {
			hidden, key, _ = strings.Cut(key, literal)
		} else {
			hidden = strings.TrimSuffix(key, literal)
		}
		out = append(r.appendHidden(out, hidden), literal...)
	}
	return out
}

// appendHidden hashes around braces, so that keys with one hash tag still share it.
func (r *redactor) appendHidden(out []byte, text string) []byte {
	for {
		brace := strings.IndexAny(text, "{}")
		if brace < 0 {
			return r.appendHash(out, text)
		}
		out, text = append(r.appendHash(out, text[:brace]), text[brace]), text[brace+1:]
	}
}

func (r *redactor) appendHash(out []byte, text string) []byte {
	if text == "" {
		return out
	}
	r.scratch = append(r.scratch[:0], text...)
	r.mac.Reset()
	r.mac.Write(r.scratch)
	r.scratch = r.mac.Sum(r.scratch[:0])
	return hex.AppendEncode(append(out, '~'), r.scratch[:redactedHashBytes])
}

// asText views bytes as a string, which must not be kept.
func asText(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

package place

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"net/url"
	"strings"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/policy"
)

const redactedHashBytes = 10

// A redactor swaps what a rule's wildcards match for a keyed hash. A rule
// redacts wherever it stands in the list and after it has expired, so that no
// edit to other rules can expose a key.
type redactor struct {
	patterns []string
	tenants  bool
	mac      hash.Hash

	scratch, keyBuffer, tenantBuffer, callerBuffer []byte
}

func newRedactor(source *policy.Source, secret []byte) redactor {
	r := redactor{tenants: source.RedactTenants, mac: hmac.New(sha256.New, secret)}
	for _, rule := range source.Keys {
		if rule.Redact {
			r.patterns = append(r.patterns, rule.Match)
		}
	}
	return r
}

// key returns the redacted key, valid until the next call, if any rule redacts it.
func (r *redactor) key(key string) ([]byte, bool) {
	for _, pattern := range r.patterns {
		if correlate.MatchKey(pattern, key) {
			r.keyBuffer = r.appendKey(r.keyBuffer[:0], pattern, key)
			return r.keyBuffer, true
		}
	}
	return nil, false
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
	return r.appendHashOfScratch(out)
}

func (r *redactor) appendHashOfScratch(out []byte) []byte {
	r.mac.Reset()
	r.mac.Write(r.scratch)
	r.scratch = r.mac.Sum(r.scratch[:0])
	return hex.AppendEncode(append(out, '~'), r.scratch[:redactedHashBytes])
}

// tenant returns the redacted name, valid until the next call.
func (r *redactor) tenant(name []byte) []byte {
	r.scratch = append(r.scratch[:0], name...)
	r.tenantBuffer = r.appendHashOfScratch(r.tenantBuffer[:0])
	return r.tenantBuffer
}

// caller is as tenant, in a buffer of its own.
func (r *redactor) caller(name []byte) []byte {
	r.scratch = append(r.scratch[:0], name...)
	r.callerBuffer = r.appendHashOfScratch(r.callerBuffer[:0])
	return r.callerBuffer
}

// change redacts a change's keys and tenant as the records' are, so that they
// still match, and takes them out of its text. A pattern that spells part of a
// hidden run can match no hash, so it is dropped.
func (r *redactor) change(c correlate.Change) correlate.Change {
	var swaps, keys []string
	for _, pattern := range c.Keys {
		redacted, hidden := r.key(pattern)
		switch {
		case !hidden:
			keys = append(keys, pattern)
		case !strings.Contains(pattern, "*"):
			keys, swaps = append(keys, string(redacted)), append(swaps, pattern, string(redacted))
		case correlate.MatchKey(pattern, string(redacted)):
			keys = append(keys, pattern)
		default:
			swaps = append(swaps, pattern, string(redacted))
		}
	}
	c.Keys = keys
	if r.tenants && c.Tenant != "" {
		hidden := string(r.tenant([]byte(c.Tenant)))
		swaps, c.Tenant = append(swaps, c.Tenant, hidden), hidden
	}
	for i := len(swaps) - 2; i >= 0; i -= 2 {
		swaps = append(swaps, url.QueryEscape(swaps[i]), swaps[i+1])
	}
	swap := strings.NewReplacer(swaps...).Replace
	words := strings.Split(swap(c.Title), " ")
	for i, word := range words {
		if redacted, hidden := r.key(word); hidden && !strings.ContainsAny(word, "*~") {
			words[i] = string(redacted)
		}
	}
	c.ID, c.Title, c.URL = swap(c.ID), strings.Join(words, " "), swap(c.URL)
	return c
}

package core

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/keyheat/keyheat/correlate"
)

const (
	maxMatchKeys  = 256
	maxMatchBytes = 1 << 20
)

type matchQuestion struct {
	Keys [][]byte `json:"keys_base64"`
}

type matchAnswer struct {
	Matches [maxMatchKeys]struct {
		Key    []byte `json:"key_base64"`
		Listed []byte `json:"listed_base64"`
	} `json:"matches"`
}

// Match asks keyheat which of this process's heaviest keys stand behind the
// hotlist's redacted entries, if any is unknown. The client calls this once a second.
func (c *Client) Match(ctx context.Context) error {
	patterns := c.follower.unmatched()
	if len(patterns) == 0 {
		return nil
	}
	candidates := c.candidates(patterns)
	if len(candidates) == 0 {
		return nil
	}
	answer, err := c.askForMatches(ctx, candidates)
	if err != nil {
		return fmt.Errorf("keyheat: matching redacted keys: %w", err)
	}
	c.updateHotlist(func() {
		for _, match := range &answer.Matches {
			key, listed := string(match.Key), string(match.Listed)
			pattern, wanted := patterns[listed]
			if wanted && slices.Contains(candidates, key) && correlate.MatchKey(pattern, key) {
				c.follower.realKeys[listed] = key
			}
		}
	})
	return nil
}

// unmatched returns the patterns of the redacted entries that have a remedy and
// no real key yet, by hashed form.
func (f *follower) unmatched() map[string]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	patterns := map[string]string{}
	for _, e := range f.live {
		if e.redacted && e.remedies != (Remedies{}) && f.realKeys[e.key] == "" {
			patterns[e.key] = e.pattern
		}
	}
	return patterns
}

func (f *follower) forgetLapsedMatches() {
	kept := map[string]string{}
	for _, e := range f.live {
		if key := f.realKeys[e.key]; e.redacted && key != "" {
			kept[e.key] = key
		}
	}
	f.realKeys = kept
}

// candidates returns as many of the heaviest keys that fit a pattern as one question takes.
func (c *Client) candidates(patterns map[string]string) []string {
	var keys []string
	room := maxMatchBytes - len(`{"keys_base64":[]}`)
	for _, key := range c.history.heaviest() {
		size := base64.StdEncoding.EncodedLen(len(key)) + len(`"",`)
		if size > room || !fitsAny(patterns, key) {
			continue
		}
		room -= size
		keys = append(keys, key)
		if len(keys) == maxMatchKeys {
			break
		}
	}
	return keys
}

func fitsAny(patterns map[string]string, key string) bool {
	for _, pattern := range patterns {
		if correlate.MatchKey(pattern, key) {
			return true
		}
	}
	return false
}

func (c *Client) askForMatches(ctx context.Context, keys []string) (*matchAnswer, error) {
	var question matchQuestion
	for _, key := range keys {
		question.Keys = append(question.Keys, []byte(key))
	}
	body, err := json.Marshal(question)
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/json"}}
	answer, err := c.api.call(ctx, http.MethodPost, "hotlist/match", header, body)
	if err != nil {
		return nil, err
	}
	if answer.status != http.StatusOK {
		return nil, answer.refusal()
	}
	var matches matchAnswer
	if json.Unmarshal(answer.body, &matches) != nil {
		return nil, errors.New("the answer is not a list of matches")
	}
	return &matches, nil
}

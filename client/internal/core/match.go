package core

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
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

// match asks keyheat which of this process's keys stand behind the hotlist's redacted entries.
// It asks again about those that it knows, since only the real key shows that a changed policy
// has put it under another rule. The client calls this once a second.
func (c *Client) match(ctx context.Context) error {
	candidates, complete := c.follower.matched()
	if !complete {
		candidates = append(candidates, c.history.heaviest()...)
	}
	candidates = fitting(candidates)
	if len(candidates) == 0 {
		return nil
	}
	answer, err := c.askForMatches(ctx, candidates)
	if err != nil {
		return fmt.Errorf("keyheat: matching redacted keys: %w", err)
	}
	realKeys := map[string]string{}
	for _, match := range &answer.Matches {
		if slices.Contains(candidates, string(match.Key)) {
			realKeys[string(match.Listed)] = string(match.Key)
		}
	}
	c.updateHotlist(func() { c.follower.realKeys = realKeys })
	return nil
}

// matched returns the real keys of the redacted entries that have a remedy, and whether it knows them all.
func (f *follower) matched() (keys []string, complete bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	complete = true
	for _, e := range f.live {
		switch key := f.realKeys[e.key]; {
		case !e.redacted || e.remedies == (Remedies{}):
		case key == "":
			complete = false
		default:
			keys = append(keys, key)
		}
	}
	return keys, complete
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

// fitting returns as many of the first keys as one question takes.
func fitting(candidates []string) (keys []string) {
	room := maxMatchBytes - len(`{"keys_base64":[]}`)
	for _, key := range candidates {
		size := base64.StdEncoding.EncodedLen(len(key)) + len(`"",`)
		if size <= room && len(keys) < maxMatchKeys && !slices.Contains(keys, key) {
			room -= size
			keys = append(keys, key)
		}
	}
	return keys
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

package slacktest

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Slack allows one post a second in a channel, and "short bursts" of a size that it does not state.
const (
	postInterval = time.Second
	postBurst    = 8
	editInterval = time.Minute / 50
	editBurst    = 8
)

type workspace struct {
	messages  []Message
	ephemeral []Message
	posted    int
	// booked is, for each rate limit, the time until which its allowance is spent.
	booked map[string]time.Time
}

func channelID(name string) string { return "C" + strings.ToUpper(hex.EncodeToString([]byte(name))) }

// resolveChannel leaves the channel's bare name in m, and reports whether it was given by id.
func resolveChannel(m *Message) bool {
	if encoded, ok := strings.CutPrefix(m.Channel, "C"); ok {
		if name, err := hex.DecodeString(encoded); err == nil {
			m.Channel = string(name)
			return true
		}
	}
	m.Channel = strings.TrimPrefix(m.Channel, "#")
	return false
}

func (w *workspace) apply(request *Request, channelByID bool) Fault {
	if request.Channel == "" || request.Method == Update && !channelByID {
		return Fault{Code: "channel_not_found"}
	}
	if request.Method == PostEphemeral {
		return w.postEphemeral(request)
	}
	limit, interval, burst := "post "+request.Channel, postInterval, postBurst
	if request.Method == Update {
		limit, interval, burst = Update, editInterval, editBurst
	}
	if wait := w.decisions(limit, interval, burst, request.At); wait > 0 {
		return Fault{Status: http.StatusTooManyRequests, Code: "rate_limited", RetryAfter: wait}
	}
	find := func(timestamp string) int {
		return slices.IndexFunc(w.messages, func(m Message) bool { return m.Channel == request.Channel && m.Timestamp == timestamp })
	}
	switch {
	case request.Method == Update:
		i := find(request.Timestamp)
		if i < 0 {
			return Fault{Code: "message_not_found"}
		}
		m := &w.messages[i]
		m.Text, m.Blocks, m.Edits = request.Text, request.Blocks, m.Edits+1
	case request.Thread != "" && find(request.Thread) < 0:
		return Fault{Code: "thread_not_found"}
	default:
		w.stamp(request)
		w.messages = append(w.messages, request.Message)
	}
	return Fault{}
}

func (w *workspace) postEphemeral(request *Request) Fault {
	if !strings.HasPrefix(request.User, "U") {
		return Fault{Code: "user_not_in_channel"}
	}
	w.stamp(request)
	w.ephemeral = append(w.ephemeral, request.Message)
	return Fault{}
}

func (w *workspace) stamp(request *Request) {
	w.posted++
	request.Timestamp = fmt.Sprintf("%d.%06d", request.At.Unix(), w.posted)
}

// book takes one call from a limit, or says how long to wait for it.
func (w *workspace) decisions(limit string, interval time.Duration, burst int, now time.Time) time.Duration {
	ahead := max(w.booked[limit].Sub(now), 0) + interval
	if over := ahead - time.Duration(burst)*interval; over > 0 {
		return over
	}
	if w.booked == nil {
		w.booked = map[string]time.Time{}
	}
	w.booked[limit] = now.Add(ahead)
	return 0
}

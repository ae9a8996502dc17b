package notify

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
)

// An act is a kind of call.
type act string

const (
	open    act = "open"     // an incident's first message, which a storm may turn into a line of a digest
	tell    act = "post"     // the whole incident, as a new message
	edit    act = "edit"     // the whole incident, in place
	reply   act = "reply"    // news, in the thread
	digest  act = "digest"   // a storm's incidents, and later their ends
	catchUp act = "catch_up" // incidents that ended unposted
	test    act = "test"     // check --notify
)

// Of the jobs that are due, the lowest rank goes first.
const (
	rankPage = iota
	rankPageDigest
	rankResolution
	rankNotice
	rankEdit
	rankCatchUp
)

// A job is one call. Jobs are derived from the records whenever they are
// needed, so there is no queue to grow stale.
type job struct {
	act     act
	to      *destination
	records []*record // several only in a digest or a catch-up
	rank    int
	due     time.Time
}

func (j *job) post() *post { return j.records[0].Posts[j.to.key] }

func (j *job) message(layout slack.Layout) slack.Message {
	var m slack.Message
	switch in := j.records[0].Latest; j.act {
	case test:
		return layout.Test(*in)
	case reply:
		m = layout.Reply(*in, gistOf(in).news(j.post().Told))
	case digest, catchUp:
		incidents := make([]alert.Incident, len(j.records))
		for i, r := range j.records {
			incidents[i] = *r.Latest
		}
		m = layout.Digest(j.heading(), incidents)
	default:
		m = layout.Incident(*in)
	}
	if j.post().Refusals > 0 {
		return m.TextOnly()
	}
	return m
}

func (j *job) heading() string {
	if j.act == catchUp {
		return "Already over: " + english.Plural(len(j.records), "incident", "") + " that could not be posted in time"
	}
	var pages, notices, resolved int
	for _, r := range j.records {
		switch {
		case r.Ended:
			resolved++
		case r.Latest.Severity == alert.Page:
			pages++
		default:
			notices++
		}
	}
	var parts []string
	if pages > 0 {
		parts = append(parts, english.Plural(pages, "more page", ""))
	}
	if notices > 0 {
		parts = append(parts, english.Plural(notices, "more notice", ""))
	}
	if resolved > 0 {
		parts = append(parts, fmt.Sprintf("%d resolved", resolved))
	}
	return "Digest: " + strings.Join(parts, ", ")
}

package notify

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/links"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/notify/sink"
	"github.com/keyheat/keyheat/internal/state/grouping"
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
	debt
	to      *destination
	records []*record // several only in a digest, a catch-up or a renewal
	rank    int
	due     time.Time
}

func (j *job) post() *post { return j.records[0].Posts[j.to.Key] }

// edits reports that the job changes a message in place.
func (j *job) edits() bool {
	return j.act == sink.Edit || (j.act == sink.Move && j.to.Manner == sink.Threaded && j.post().Ref != nil)
}

func (d *Dispatcher) call(j *job, now time.Time) sink.Call {
	statusURL := cmp.Or(d.policy.Notify.StatusURL, d.setup.StatusURL)
	first := j.records[0]
	worse := j.act == sink.Reply && !first.Ended && first.Worsenings > j.post().Told.Worsenings
	loud := j.rank == rankPage || (j.why == reopened && !first.Ended) || (worse && first.Latest.Acknowledged == nil)
	call := sink.Call{Act: j.act, Now: now, Heading: j.heading(), Loud: loud, Plain: j.post().Refusals > 0}
	var known []*alert.Incident
	if len(j.records) == 1 {
		known = d.known()
	}
	for _, r := range j.records {
		item := sink.Item{AlertID: r.ID, Page: d.pageOf(r, statusURL, known), Ref: r.Posts[j.to.Key].Ref}
		item.Strands = r.leavesStranded() && !r.Posts[j.to.Key].Former && !d.sink.Lapses()
		call.Items = append(call.Items, item)
	}
	call.About = call.Items[0].Lead()
	for _, in := range call.Items[0].Others() {
		if in.ID == first.About && in.State == alert.Firing && (call.Heading == string(alsoFiring) || call.Heading == string(muchWorse)) {
			call.About = in
		}
	}
	if call.Joins = first.Joined != ""; j.act == sink.Move && !call.Joins {
		call.MovedTo = d.sink.Route(first.Latest)[0]
	}
	return call
}

// pageOf copies a record's incidents, and gives them their addresses and relations.
func (d *Dispatcher) pageOf(r *record, statusURL string, known []*alert.Incident) (page wording.Page) {
	if holder := d.holders[r.Cause]; holder != nil && holder.member(r.Cause).Latest != nil && !r.Ended {
		page.Cause = new(*holder.member(r.Cause).Latest)
		page.Cause.URL = links.Incident(statusURL, r.Cause)
	}
	for i, member := range r.group {
		in := new(*member)
		if i == 0 {
			in = new(*r.Latest)
		}
		in.URL, in.Related = links.Incident(statusURL, in.ID), grouping.RelatedTo(d.policy, in, known)
		if page.Incidents = append(page.Incidents, in); member == r.outermost {
			page.Outermost = in
		}
	}
	return page
}

func (j *job) heading() string {
	switch {
	case j.why == reminder && j.act == sink.Tell: // the whole message says it
	case j.why == reopened && j.records[0].Ended:
		return "Came back, and resolved again"
	case j.why == reopened && j.records[0].Joins > j.post().Told.Joins && !j.post().Told.Resolved:
		return string(alsoFiring)
	case j.why == reopened:
		return "Back again"
	case j.why == reminder:
		return "Still firing after its silence"
	case j.act == sink.Reply:
		return string(j.records[0].gist().since(j.post().Told))
	case j.act == sink.Tell && j.to.Manner == sink.AppendOnly && j.post().Seq > 0 && !j.records[0].Ended:
		// Without a heading, these would look like a repeat.
		if what := j.records[0].gist().since(j.post().Told); what == alsoFiring || what == muchWorse || what == newChange {
			return string(what)
		}
	case j.act == sink.CatchUp:
		return "Already over: " + english.Plural(len(j.records), "incident", "") + " that could not be posted in time"
	case j.act == sink.Digest && j.why == moved:
		return "Moved to another channel: " + english.Plural(len(j.records), "incident", "")
	case j.act == sink.Digest:
		return j.digestHeading()
	}
	return ""
}

func (j *job) digestHeading() string {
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

package wording

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// meteredBlame gives the culprit's part of what the store says that it is busy with.
func (w wording) meteredBlame(subject string) string {
	b, share := w.Blame, phrase.Percent(w.Blame.TimeShare)
	if alertinfo.HarmedBy(w.Incident, alert.SignalLocks) {
		return share + " of the waiting is for " + w.lockedSubject()
	}
	subject = w.withOperation(subject)
	var text string
	switch {
	case b.Rate > 0:
		text = subject + " takes " + w.shareOfWork() + ", with " + phrase.Requests(b.Rate) + ". " + w.eachRequest()
	case w.Command != "" || b.By == alert.ByCost:
		text = subject + " takes " + w.shareOfWork() + "."
	case w.Measure == "bytes":
		text = subject + " takes about " + w.shareOfWork() + ", by its share of the bytes."
	default:
		text = subject + " takes about " + w.shareOfWork() + ". Its commands are cheap, so it is their number, which the store does not count."
	}
	text = strings.TrimSpace(text)
	if origins := w.origins(); len(origins) > 0 {
		text += " It comes from " + w.list(origins) + "."
	}
	return strings.TrimSpace(text + " " + w.value())
}

// origins are the senders that the sentence on a key or a command names.
func (w wording) origins() []alert.Culprit {
	if sent := w.Key != "" || w.Blame.Field == "command"; !sent || !w.Blame.Metered || alertinfo.HarmedBy(w.Incident, alert.SignalLocks) {
		return nil
	}
	all := []alert.Culprit{{Field: "client", Name: w.Client}, {Field: "caller", Name: w.Caller}}
	return slices.DeleteFunc(all, func(c alert.Culprit) bool { return c.Name == "" })
}

func (w wording) lockedSubject() string {
	switch {
	case w.Key != "":
		return phrase.Name(w.Key) + "."
	case w.Incident.Prefix != "":
		return "keys under " + phrase.Name(w.Incident.Prefix) + ". It is spread over several, or the database does not show which."
	}
	return cmp.Or(Blamed(w.Incident), "this traffic") + "."
}

// value says what the key holds, if a collector has found out.
func (w wording) value() string {
	if w.Value == nil || (w.Value.Bytes == 0 && w.Value.Items == 0) {
		return ""
	}
	return "The key holds " + valueOf(w.Value) + "."
}

// valueOf words a value as in "a hash of 1,000 fields, 58 kB in all".
func valueOf(v *alert.Value) string {
	kind := cmp.Or(map[string]string{"zset": "sorted set", "": "value"}[v.Type], phrase.Name(v.Type))
	item := cmp.Or(map[string]string{"hash": "field", "set": "member", "zset": "member", "stream": "entry"}[v.Type], "item")
	items := phrase.Count(int(min(v.Items, math.MaxInt32)), item)
	switch {
	case v.Items > 0 && v.Bytes > 0:
		return "a " + kind + " of " + items + ", " + phrase.Bytes(v.Bytes) + " in all"
	case v.Items > 0:
		return "a " + kind + " of " + items
	case v.Bytes > 0:
		return "a " + kind + " of " + phrase.Bytes(v.Bytes)
	}
	return "a " + kind
}

// loadTells is false where a load in milliseconds a second is not what hurts.
func (w wording) loadTells() bool {
	cheap := w.Blame != nil && w.Blame.Metered && w.Blame.By != alert.ByCost
	return !alertinfo.HarmedBy(w.Incident, alert.SignalLocks) && (w.Measure != "time" || !cheap)
}

func (w wording) lockQueue(where string) string {
	text := phrase.Count(int(w.Harm.Now+0.5), "session") + where + " queue for one lock"
	if w.LongestWaitMS > 0 {
		text += ", for " + phrase.Millis(w.LongestWaitMS) + " or more"
	}
	return text
}

// unnamed says why a store that gives its own account names no culprit, if it is not that there is none.
func (w wording) unnamed() string {
	switch {
	case alertinfo.HarmedBy(w.Incident, alert.SignalLocks):
		return "They wait for a transaction, and the database does not show for which row."
	case w.KeysUnseen:
		return "No slow or large command explains it. This server does not show the keys of the others (" +
			phrase.Requests(w.ScopeRate) + "), so a hot key is not ruled out."
	}
	return ""
}

package wording

import (
	"cmp"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// A Loss is a way in which a cache loses keys.
type Loss string

// The losses, each as it is said of a key.
const (
	Evicted Loss = "evicted"
	Expired Loss = "expired"
	Deleted Loss = "deleted"
)

const lossSpan = " in 2 min"

type lostKeys struct {
	how  Loss
	keys uint64
}

// losses lists the ways in which keys were lost, the greatest first.
func losses(in *alert.Incident) []lostKeys {
	lost := cmp.Or(in.Evidence.Lost, &alert.LostKeys{})
	all := []lostKeys{{Evicted, lost.Evicted}, {Expired, lost.Expired}, {Deleted, lost.Deleted}}
	slices.SortStableFunc(all, func(x, y lostKeys) int { return cmp.Compare(y.keys, x.keys) })
	return slices.DeleteFunc(all, func(l lostKeys) bool { return l.keys == 0 })
}

// ChiefLoss says how most of a cache's keys went. It is empty unless a collector has counted them.
func ChiefLoss(in *alert.Incident) Loss {
	if all := losses(in); len(all) > 0 {
		return all[0].how
	}
	return ""
}

func (l lostKeys) String() string {
	keys := phrase.Number(float64(l.keys)) + " " + english.PluralWord(int(min(l.keys, 2)), "key", "")
	if l.how == Deleted { // new keys hide some
		keys = "at least " + keys
	}
	return keys + " " + string(l.how)
}

// lost lists the losses, as in "9,000 keys evicted and 40 keys expired in 2 min".
func (w wording) lost() string {
	var counts []string
	for _, l := range losses(w.Incident) {
		counts = append(counts, l.String())
	}
	if len(counts) == 0 {
		return ""
	}
	return phrase.List(counts) + lossSpan
}

func (w wording) gone(misses string) statement {
	loss := ChiefLoss(w.Incident)
	if loss == "" {
		return statement{"expiry", "Keys that were cached have gone: " + misses + "."}
	}
	cause := map[Loss]string{
		Evicted: "Memory is full, so cached keys are evicted",
		Expired: "Cached keys have expired",
		Deleted: "Cached keys were deleted, by a command or with a restart",
	}[loss]
	s := statement{string(loss), cause + ": " + misses + ". The server shows " + w.lost() + "."}
	if written := w.Evidence.Prefix; loss == Evicted && written != nil {
		s.gist += written.Name
		s.text += " Keys under " + phrase.Name(written.Name) + " get " + phrase.Percent(written.Share) + " of the writes."
	}
	return s
}

func massLoss(in *alert.Incident) string {
	return "Mass cache " + cmp.Or(map[Loss]string{Evicted: "eviction", Deleted: "deletion"}[ChiefLoss(in)], "expiry")
}

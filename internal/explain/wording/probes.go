package wording

import (
	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const loadUnseen = "It stalls, and keyheat's polls wait too, so its load is not known yet."

// OnlyHeadroom reports a busy CPU that a collector's probes show to delay nobody.
func OnlyHeadroom(in *alert.Incident) bool {
	return in.Evidence.Probed && alertinfo.HarmedBy(in, alert.SignalCPU)
}

func (w wording) probesHurt() statement {
	text := "keyheat's own probes" + w.inPlace() + " wait " + phrase.Millis(w.Harm.Now)
	if alertinfo.HarmedBy(w.Incident, alert.SignalErrors) {
		text = phrase.Capital(phrase.Percent(w.Harm.Now)) + " of keyheat's own probes" + w.inPlace() + " fail"
	}
	return statement{"harm " + string(w.Harm.Signal), text + w.usually() + ". They stand for every client's requests."}
}

func (w wording) headroom() statement {
	return statement{"headroom", w.harm(w.inPlace()) + ", so there is little headroom. Nobody waits yet: keyheat's own probes are quick."}
}

// stall is the fault of a node whose probes suffer while it shows no more to do than usual.
func (w wording) stall() statement {
	if alertinfo.LoadUnseen(w.Incident) {
		return fixed(loadUnseen + " Suspect a long command, a flood of requests, its host, or the network between keyheat and it.")
	}
	return fixed("It stalls with no work to explain it, so suspect a fork, swap, a neighbour, or the network between keyheat and it.")
}

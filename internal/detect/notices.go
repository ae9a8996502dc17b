package detect

import (
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// raiseNoData opens a notice, or updates it if it has another reason.
func (d *Detector) raiseNoData(notice **alert.Incident, why string, since, now int64, text string) {
	if *notice == nil {
		*notice = new(d.incidents.Blank(noticeSubject(why), since))
	}
	in := *notice
	if in.Evidence.Reason == why {
		return
	}
	in.State, in.Severity, in.Kind, in.At = alert.Firing, alert.Notice, alert.NoData, reading.Moment(now)
	in.Measure, in.Rate, in.Changes = measure.Requests.String(), alert.Rate{High: new(0.0)}, []correlate.Suspect{}
	in.Evidence = alert.Evidence{Reason: why}
	if why == reason.Stalled {
		in.Evidence.WaitingFor = d.state.Supply.StalledOn
	}
	in.Summary, in.Details = wording.NoData(in), []string{text}
	d.incidents.Publish(in)
}

// noticeSubject gives different ids to the notices that can be open at once.
func noticeSubject(why string) reading.Ref {
	switch why {
	case reason.Thin, reason.Behind, reason.Ahead, reason.Skipped:
		return reading.Ref(string(alert.NoData) + ":" + why)
	}
	return reading.Ref(alert.NoData)
}

func (d *Detector) clearNoData(notice **alert.Incident, now int64) {
	if *notice == nil {
		return
	}
	done := **notice
	done.State, done.At, done.EndedAt = alert.Resolved, reading.Moment(now), reading.Moment(now)
	done.Summary = wording.Over(&done, done.EndedAt.Sub(done.StartedAt).Round(time.Second))
	*notice = nil
	d.incidents.Retire(done)
}

package web

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/keyheat/keyheat/internal/base/otlp"
	"github.com/keyheat/keyheat/internal/input/batch"
	"github.com/keyheat/keyheat/internal/input/feed/metric"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

// exportMetrics takes OTLP/HTTP's metrics as a source's partition metrics.
func (h handlers) exportMetrics(w http.ResponseWriter, r *http.Request) {
	p := h.Policy.Get()
	source, found := namedSource(w, r, p)
	switch {
	case !found:
		return
	case h.Post == nil:
		refuse(w, http.StatusNotFound, "this command takes no metrics")
		return
	case len(source.Metrics.Series) == 0 || h.ReadsTopics && !source.TakesPostedMetrics():
		refuse(w, http.StatusConflict, "source %q takes no posted metrics: give it metrics.format: otlp and metrics.series, and no metrics.topics", source.Name)
		return
	}
	intake, stored := h.store(w, r, p, source, func(writer *batch.Writer, body []byte) (batch.Intake, error) {
		message, err := openExport(body, otlp.Metrics)
		if err != nil {
			return batch.Intake{}, err
		}
		return addMetrics(writer, message, source, time.Now()), nil
	})
	if stored {
		w.(otlpWriter).acknowledge(otlp.Metrics, intake)
	}
}

func addMetrics(writer *batch.Writer, message otlp.Message, source *policy.Source, now time.Time) (intake batch.Intake) {
	reject := func(err error) { intake.Rejected, intake.Problem = intake.Rejected+1, cmp.Or(intake.Problem, err) }
	for _, sample := range metric.NewParser(source.Metrics).Export(message, nil, reject) {
		if !sample.Date(now.UnixNano(), now.Add(source.Horizon).UnixNano()) {
			reject(fmt.Errorf("%w: a point is further ahead than the source's horizon", eventtime.Future))
			continue
		}
		writer.AddSample(sample)
		intake.Accepted++
	}
	return intake
}

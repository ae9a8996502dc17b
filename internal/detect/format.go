package detect

import (
	"time"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

// logFormat is what the replicas have recognised the source's logs as. One that comes in batches has a timing of its own.
type logFormat struct {
	Name string `json:"name"`
	Seen int64  `json:"seen"` // by the wall clock
}

// Retune goes on under another policy for the same source. Its window must be the same.
func (d *Detector) Retune(source *policy.Source, limits policy.Detect) {
	d.declared, d.declaredLimits = source, limits
	d.retime(d.state.Format.Name)
	for _, h := range d.state.recentHarms() {
		for _, s := range h.samples {
			s.Classed = [2]int64{} // its rows may fall under other objectives
		}
	}
}

// Limits returns the thresholds in force, which follow the format of the logs.
func (d *Detector) Limits() policy.Detect { return d.limits }

// followFormat keeps to a format until it has been gone for a horizon, so that stray lines of another delay no alert.
func (d *Detector) followFormat(f *flush.Flush) {
	known := &d.state.Format
	gone := known.Name == "" || time.Duration(f.Wall-known.Seen) > d.source.Horizon
	switch {
	case f.Format == "":
	case f.Format == known.Name:
		known.Seen = f.Wall
	case gone:
		*known = logFormat{f.Format, f.Wall}
		d.retime(f.Format)
	}
}

// retime first closes the open windows, if those to come have another length.
func (d *Detector) retime(format string) {
	source, limits := d.timed(format)
	if limits.Window != d.limits.Window {
		for d.open.len() > 0 {
			d.closeOldest(false)
		}
		d.dropSamples()
		d.state.Volume.Recent = nil
	}
	d.use(source, limits)
}

func (d *Detector) timed(format string) (*policy.Source, policy.Detect) {
	if format == "" {
		format = d.declared.Access.Format
	}
	source := d.declared.ForFormat(format)
	if source.Window == d.declared.Window {
		return source, d.declaredLimits
	}
	return source, d.declaredLimits.For(source)
}

func (d *Detector) use(source *policy.Source, limits policy.Detect) {
	d.source, d.incidents.Source, d.limits = source, source, limits
}

// usualAge is how old the latest judged window may be while all is well, or 0 if the policy tells that.
func (d *Detector) usualAge() time.Duration {
	if d.source == d.declared {
		return 0
	}
	return d.source.Horizon
}

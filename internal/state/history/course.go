package history

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
)

const maxReadings = 120

// A Course is an incident's harm and load over time. As it grows, its step doubles, and each reading keeps its step's peaks.
type Course struct {
	Step time.Duration `json:"step_ns,omitempty"`
	// Readings are in order. One may reach back over those before it, which are then the more exact.
	Readings []status.Reading `json:"readings,omitempty"`
}

// merge takes in another course of the same incident. To do that twice changes nothing.
func (c *Course) merge(other Course) {
	c.Step = max(c.Step, other.Step)
	c.add(other.Readings...)
}

func (c *Course) add(readings ...status.Reading) {
	c.Readings = append(c.Readings, readings...)
	slices.SortStableFunc(c.Readings, func(x, y status.Reading) int { return x.To.Compare(y.To) })
	for c.joinSteps(); len(c.Readings) > maxReadings; c.joinSteps() {
		c.Step = max(2*c.Step, time.Second)
	}
}

func (c *Course) joinSteps() {
	joined := c.Readings[:0]
	for _, r := range c.Readings {
		if n := len(joined); n > 0 && endOf(joined[n-1].To, c.Step).Equal(endOf(r.To, c.Step)) {
			joined[n-1] = peakOf(joined[n-1], r)
		} else {
			joined = append(joined, r)
		}
	}
	c.Readings = joined
}

func peakOf(earlier, later status.Reading) status.Reading {
	peak := later
	if earlier.From.Before(later.From) {
		peak.From = earlier.From
	}
	if alertinfo.CompareHarm(harmOf(earlier), harmOf(later)) > 0 {
		peak.SetHarm(harmOf(earlier))
	}
	if later.Unit == "" || later.Unit == earlier.Unit && later.Of == earlier.Of && later.Load < earlier.Load {
		peak.Of, peak.Unit, peak.Load = earlier.Of, earlier.Unit, earlier.Load
	}
	return peak
}

func harmOf(r status.Reading) *alert.Harm {
	if r.Signal == "" {
		return nil
	}
	return &alert.Harm{Signal: r.Signal, Now: r.Harm, Usual: r.Usual}
}

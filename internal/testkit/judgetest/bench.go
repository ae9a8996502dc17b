// Package judgetest takes steady traffic through the judge's steps, a second at a time, with no detector around them.
package judgetest

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/detect/incident"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
	"github.com/keyheat/keyheat/internal/testkit/logtest"
)

// A Bench holds what each step has made of the latest window.
type Bench struct {
	Second int // of the next window
	Source *policy.Source
	Limits policy.Detect
	Feed   reading.Feed

	Reading   *reading.Reading
	Usual     baseline.Baselines
	Signs     harm.Signs
	Judgement verdict.Judgement
	Machine   incident.Machine
	Updates   []alert.Incident // all so far

	t       testing.TB
	rng     *rand.Rand
	folder  *summary.Folder
	merged  *summary.Window
	samples []*reading.Sample
	memory  harm.Memory
}

// New takes a source's keys, in YAML's flow style. Its window must be a second.
func New(t testing.TB, source string) *Bench {
	t.Helper()
	p := logtest.PolicyOf(t, source)
	b := &Bench{
		Source: p.Sources[0], Limits: p.DetectFor(p.Sources[0]), Feed: reading.Feed{}, Usual: baseline.New(),
		t: t, rng: rand.New(rand.NewPCG(1, 2)), folder: summary.NewFolder(p.Sources[0], time.Second, []byte("secret")), merged: summary.NewWindow(),
	}
	b.Machine = incident.Machine{
		Format: new(""),
		Source: b.Source, Limits: &b.Limits, Ledger: new(incident.NewLedger()), Changes: new(incident.Changes),
		Emit:         func(in alert.Incident) { b.Updates = append(b.Updates, in) },
		ReachedLimit: func(name string) { t.Errorf("the limit on %s is reached", name) },
	}
	return b
}

// Warm returns a bench whose baselines know some traffic.
func Warm(t testing.TB, source string, usual ...Stream) *Bench {
	t.Helper()
	b := New(t, source)
	return b.Learn(int(b.Limits.BaselineAfter.Seconds()), usual...)
}

// At returns the event time at which a second starts.
func At(second int) int64 { return time.Date(2026, 5, 4, 9, 0, second, 0, time.UTC).UnixNano() }

// Read presents the next second, and takes no step.
func (b *Bench) Read(streams ...Stream) *reading.Reading {
	const samplesKept = 61
	for i := range streams {
		for nth := range streams[i].Rate {
			b.folder.Add(b.record(&streams[i], nth))
		}
	}
	sent, _ := b.folder.Flush()
	if len(sent.Parts) != 1 || b.merged.Decode(sent.Parts[0]) != nil {
		b.t.Fatalf("second %d is not one readable window", b.Second)
	}
	w := reading.Window{Start: At(b.Second), End: At(b.Second + 1), Fed: true}
	b.samples = append(b.samples[max(len(b.samples)-samplesKept, 0):], reading.TakeSample(w.Start, w.End, b.merged, b.Source, summary.SampleRows/2))
	past := reading.Past{Samples: b.samples, Families: &b.Usual.Families, Feed: b.Feed, Partitions: b.Usual.Prompt.Names()}
	b.Reading = reading.Read(w, b.merged, b.Source, &b.Limits, past)
	b.Second++
	return b.Reading
}

// Learn gives some seconds to the baselines alone.
func (b *Bench) Learn(seconds int, streams ...Stream) *Bench {
	for range seconds {
		b.Usual.Learn(b.Read(streams...), baseline.Trouble{})
	}
	return b
}

// Watch looks for harm in some seconds, and learns nothing.
func (b *Bench) Watch(seconds int, streams ...Stream) *Bench {
	for range seconds {
		b.Signs, b.memory = harm.Watch(b.Read(streams...), &b.Usual, b.memory, func(int) []summary.Key { return nil })
	}
	return b
}

// Judge is Watch, with the verdicts on the last second.
func (b *Bench) Judge(seconds int, streams ...Stream) *Bench {
	b.Watch(seconds, streams...)
	b.Judgement = verdict.Judge(b.Reading, &b.Usual, &b.Signs)
	return b
}

// Track takes some seconds through every step.
func (b *Bench) Track(seconds int, streams ...Stream) *Bench {
	for range seconds {
		b.Judge(1, streams...)
		b.Usual.Learn(b.Reading, b.Machine.Track(b.Reading, &b.Judgement, incident.Step{Watermark: b.Reading.Start}))
	}
	return b
}

// ExpectCheck requires that a rule was tried, and came out so.
func ExpectCheck(t testing.TB, checks decision.Checks, rule decision.Rule, passed bool) {
	t.Helper()
	i := slices.IndexFunc(checks, func(c decision.Check) bool { return c.Rule == rule && c.Passed == passed })
	if i < 0 {
		t.Errorf("want %s with passed=%v in %+v", rule, passed, checks)
	}
}

// ExpectNear allows a fifth either way, for histograms and samples.
func ExpectNear(t testing.TB, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= want/5) {
		t.Errorf("%s is %.4g, want about %v", what, got, want)
	}
}

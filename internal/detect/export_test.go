package detect

import (
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/detect/harm"
	"github.com/keyheat/keyheat/internal/detect/verdict"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// SpoilFindings has the detector pass each window's findings through a function, as a fault in the judge would.
func (d *Detector) SpoilFindings(spoil func(start int64, found []*verdict.Finding) []*verdict.Finding) {
	d.verdicts = func(r *reading.Reading, usual *baseline.Baselines, signs *harm.Signs) verdict.Judgement {
		judged := verdict.Judge(r, usual, signs)
		judged.Findings = spoil(r.Start, judged.Findings)
		return judged
	}
}

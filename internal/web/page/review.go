package page

import (
	"cmp"
	"io"
	"net/url"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/explain/review"
	"github.com/keyheat/keyheat/internal/state/subject"
)

const (
	shownFindings = 8
	// From this share of capacity, a bar is warm.
	tightFrom = 0.8
)

type reviewDocument struct {
	document
	Source, Since, Record string
	Sources, Periods      []choice
	Parts                 []reviewPart
}

type reviewPart struct {
	ID, Title, Summary string
	Findings           fold[findingRow]
	Headroom           fold[headroomRow]
	Omitted            int
	CannotKnow         []string
}

type findingRow struct {
	Lines [][]anchor // each is prose
	Links []anchor
}

type headroomRow struct {
	Name, When       anchor
	Left, Peak, Busy string
	Length           part
	Level            level
	Known, Strained  bool
}

// WriteReview writes the review of one source. since is as the reader typed it.
func WriteReview(w io.Writer, live Live, r review.Review, since string) error {
	doc := reviewDocument{document: live.document("./"), Source: r.Source, Since: cmp.Or(since, "7d"), Record: r.Record}
	doc.Still, doc.Tone, doc.Verdict = true, toneResolved, "Review of "+r.Source+", over "+roughly(r.To.Sub(r.From))
	address := func(source, since string) string {
		return "?" + url.Values{"source": {source}, "since": {since}}.Encode()
	}
	for _, s := range live.Policy.Sources {
		doc.Sources = append(doc.Sources, choice{anchor{s.Name, address(s.Name, doc.Since)}, s.Name == r.Source})
	}
	for _, period := range []string{"1d", "7d", "30d"} {
		doc.Periods = append(doc.Periods, choice{anchor{period, address(r.Source, period)}, period == doc.Since})
	}
	to := linker{doc.Root, r.Source}
	doc.Parts = []reviewPart{
		partFor("growing", r.Growing, to, func(g review.Growth) ([]subject.Subject, []anchor) { return []subject.Subject{g.Subject}, nil }),
		partFor("recurring", r.Recurring, to, func(r review.Recurrence) (named []subject.Subject, links []anchor) {
			for _, in := range r.Latest {
				links = append(links, anchor{phrase.Minute(in.StartedAt), incidentLink(doc.Root, in.ID)})
			}
			return r.Names, links
		}),
		headroomPart(r.Headroom, to),
		partFor("unpaged", r.Pending, to, func(p review.Pending) ([]subject.Subject, []anchor) {
			return subject.InSpell(&p.Worst), []anchor{{"The overview at that time", pastLink(r.Source, p.Worst.Until, p.Worst.Until)}}
		}),
		partFor("rules", r.Rules, to, func(r review.Rule) ([]subject.Subject, []anchor) {
			return []subject.Subject{subject.OfPattern(r.Match)}, nil
		}),
		partFor("old-silences", r.Silences, to, func(s review.Silence) (named []subject.Subject, links []anchor) {
			if id := s.Silence.Incident; id != "" {
				links = []anchor{{"Its incident", incidentLink(doc.Root, id)}}
			}
			return []subject.Subject{subject.OfPattern(s.Silence.Key)}, links
		}),
	}
	return templates.ExecuteTemplate(w, "review.html", doc)
}

func headOf[T review.Finding](id string, s review.Section[T]) reviewPart {
	return reviewPart{ID: id, Title: s.Title, Summary: s.Summary, Omitted: s.Omitted, CannotKnow: s.CannotKnow}
}

// partFor asks of each finding which subjects its sentences name, and where else it leads.
func partFor[T review.Finding](id string, s review.Section[T], to linker, leads func(T) ([]subject.Subject, []anchor)) reviewPart {
	var rows []findingRow
	for _, finding := range s.Found {
		named, links := leads(finding)
		row := findingRow{Links: links}
		for _, text := range finding.Lines() {
			row.Lines = append(row.Lines, to.prose(text, named...))
		}
		rows = append(rows, row)
	}
	p := headOf(id, s)
	p.Findings = foldAt(shownFindings, rows)
	return p
}

func headroomPart(s review.Section[review.Headroom], to linker) reviewPart {
	var rows []headroomRow
	for _, h := range s.Found {
		row := headroomRow{
			Name: to.name(subject.Group(subject.OfPartition, h.Partition)), Left: h.Left(), Peak: h.Load(), Busy: absent, Strained: h.Strained,
			When: anchor{phrase.Minute(h.From), pastLink(to.source, h.From, h.To)},
		}
		row.Name.Text = cmp.Or(row.Name.Text, "the whole source")
		if row.Known = h.Used != nil; row.Known {
			row.Length, row.Busy, row.Level = partOf(*h.Used, 1), phrase.Ratio(*h.Busy), coolLevels-1
			if *h.Used >= 1 {
				row.Level = levelOver
			} else if *h.Used >= tightFrom {
				row.Level = levelStrained
			}
		}
		rows = append(rows, row)
	}
	p := headOf("headroom", s)
	p.Headroom = foldAt(shownFindings, rows)
	return p
}

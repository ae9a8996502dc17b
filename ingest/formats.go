package ingest

import "errors"

type template struct{}

func parseTemplate(string) (template, error) { return template{}, nil }

type clues struct{ culprit, unreadTime *binding }

func (*clues) study([]byte) {}

type wrapper interface{ contents() *Parser }

func (p *Parser) checkChoices() error { return nil }

// LineLimit returns the most bytes that a line with this start may have.
func LineLimit([]byte) int { return MaxLineBytes }

// Explain says why the lines so far gave no record, and what would fix it.
func (p *Parser) Explain() error { return errors.New("no format fits") }

func candidates(s *settings, _ int) []candidate {
	list := []candidate{{"json", newJSONReader(nativeTable(), s)}}
	for _, d := range vendorDialects() {
		list = append(list, candidate{d.format, newDialectReader(d, s)})
	}
	return list
}

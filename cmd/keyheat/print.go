package main

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
)

var figures = regexp.MustCompile(`(under )?[0-9][0-9.,]*( times|% of)?`)

// An incidentPrinter shows an incident in full once. Of a later update it shows
// the first line, and those that say something new in more than their figures.
type incidentPrinter struct {
	out   io.Writer
	shown map[string][]string // the last update's lines, for each open incident
}

func (p *incidentPrinter) print(in alert.Incident) error {
	lines := strings.Split(in.Text(), "\n")
	fresh, shapes := lines[:1:1], []string{in.Headline()}
	sameVerdict := slices.Contains(p.shown[in.ID], in.Headline())
	for _, line := range lines[1:] {
		shape := figures.ReplaceAllString(line, "")
		if shapes = append(shapes, shape); !sameVerdict || !slices.Contains(p.shown[in.ID], shape) {
			fresh = append(fresh, line)
		}
	}
	if p.shown[in.ID] = shapes; in.State == alert.Resolved {
		delete(p.shown, in.ID)
	} else if sameVerdict {
		fresh[0] = strings.Replace(fresh[0], strings.ToUpper(string(in.Severity)), "UPDATE", 1)
	}
	_, err := fmt.Fprintf(p.out, "%s\n\n", strings.Join(fresh, "\n"))
	return err
}

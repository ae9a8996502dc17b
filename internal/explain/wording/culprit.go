package wording

import (
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

// Culprit names a culprit as printable text, such as "tenant acme".
func Culprit(c alert.Culprit) string { return culpritNoun(c) + " " + phrase.Name(c.Name) }

func culpritNoun(c alert.Culprit) string {
	switch c.Field {
	case "family", "prefix":
		return "key " + c.Field
	case "version":
		return "client version"
	case "op":
		return "operation"
	}
	return c.Field
}

// Blamed names the requests that an incident blames, such as "tenant acme on key family cart:*". It is empty if there are none.
func Blamed(in *alert.Incident) string {
	var text strings.Builder
	for _, span := range blamedSpans(in) {
		text.WriteString(span.Words + phrase.Name(span.Name))
	}
	return text.String()
}

func blamedSpans(in *alert.Incident) (spans []Span) {
	together, _ := SplitCulprits(in)
	for i, c := range together {
		var link string
		switch {
		case i == 0:
		case namesKeys(c):
			link = " on "
		default:
			link = " by "
		}
		spans = append(spans, Span{link + culpritNoun(c) + " ", c.Name})
	}
	return spans
}

func namesKeys(c alert.Culprit) bool {
	return c.Field == "family" || c.Field == "prefix" || c.Field == "slot"
}

// SplitCulprits parts an incident's culprits into those that only together pick out the requests to blame, in the order
// that they are read, and other names for those requests. An operation narrows any name, and so does a family a tenant's.
func SplitCulprits(in *alert.Incident) (together, aliases []alert.Culprit) {
	all := in.Culprits()
	if len(all) == 0 {
		return nil, nil
	}
	fields := []string{all[0].Field, "op"}
	if all[0].Field == "op" && len(all) > 1 {
		fields = append(fields, all[1].Field)
	}
	if b := in.Evidence.Blame; b != nil {
		fields = append(fields, strings.Split(b.Field, " and ")...)
	}
	if slices.Contains(fields, "tenant") || slices.Contains(fields, "family") && in.Tenant != "" {
		fields = append(fields, "tenant", "family")
	}
	for _, c := range all {
		if slices.Contains(fields, c.Field) {
			together = append(together, c)
		} else {
			aliases = append(aliases, c)
		}
	}
	slices.SortStableFunc(together, func(x, y alert.Culprit) int { return readingOrder(x) - readingOrder(y) })
	return together, aliases
}

// readingOrder puts what is done before who does it, and that before the keys that it is done to.
func readingOrder(c alert.Culprit) int {
	switch {
	case c.Field == "op":
		return 0
	case namesKeys(c):
		return 2
	}
	return 1
}

package wording

import (
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/slots"
)

// Culprit names a culprit as printable text, such as "tenant acme".
func Culprit(c alert.Culprit) string {
	noun, name := NounAndName(c)
	return noun + " " + phrase.Name(name)
}

// NounAndName gives what a culprit is called, and its name, which is a stranger's text.
func NounAndName(c alert.Culprit) (noun, name string) {
	role, isRole := strings.CutPrefix(c.Name, "role ")
	switch {
	case c.Field == "prefix" && string(slots.Tag([]byte(c.Name))) == c.Name:
		return "hash tag", c.Name
	case c.Field == "family", c.Field == "prefix":
		return "key " + c.Field, c.Name
	case c.Field == "version":
		return "client version", c.Name
	case c.Field == "op":
		return "operation", c.Name
	case c.Field == "command" && strings.Contains(c.Name, " "): // a command's name is one word
		return "statement", c.Name
	case c.Field == "caller" && isRole:
		return "role", role
	}
	return c.Field, c.Name
}

// asCalled gives a collector's client the word that a database has for it.
func asCalled(in *alert.Incident, c alert.Culprit) alert.Culprit {
	if b := in.Evidence.Blame; c.Field == "client" && b != nil && b.Metered {
		c.Field = "application"
	}
	return c
}

// Blamed names the requests that an incident blames, such as "tenant acme on key family cart:*". It is empty if there are none.
func Blamed(in *alert.Incident) string { return spansText(blamedSpans(in)) }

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
		noun, name := NounAndName(asCalled(in, c))
		spans = append(spans, Span{link + noun + " ", name})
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

package wording

import (
	"cmp"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

// A Span is a piece of a headline: keyheat's own words, then a name from the logs or none.
type Span struct {
	Words string // printable
	Name  string // whole, and a stranger's text
}

// Headline names the verdict, its subject and the source, as printable text.
func Headline(in *alert.Incident) string { return spansText(HeadlineSpans(in)) }

func spansText(spans []Span) string {
	var text strings.Builder
	for _, span := range spans {
		text.WriteString(span.Words + phrase.Name(span.Name))
	}
	return text.String()
}

// HeadlineSpans is the Headline in pieces, for a display that sets names apart. The first is the verdict.
func HeadlineSpans(in *alert.Incident) []Span {
	spans := []Span{verdict(in), {Words: onSource(in.Source)}}
	if blamed := blamedSpans(in); len(blamed) > 0 && in.Key == "" && in.Evidence.Blame != nil {
		blamed[0].Words = ", from " + blamed[0].Words
		spans = append(spans, blamed...)
	}
	return spans
}

func verdict(in *alert.Incident) Span {
	switch in.Kind {
	case alert.HotKey:
		return Span{keyQuality(in) + " key ", in.Key}
	case alert.Stampede:
		return Span{"Cache stampede for ", in.Key}
	case alert.HotPartition:
		return Span{partitionQuality(in) + " partition ", in.Partition}
	case alert.Overload:
		if in.Evidence.Objective != nil {
			return missedObjective(in.Evidence.Objective)
		}
		return Span{Words: overload(in)}
	case alert.MassExpiry:
		return Span{Words: massLoss(in)}
	case alert.MissFlood:
		return Span{Words: "Flood of cache misses"}
	case alert.NoData:
		return Span{Words: "No usable data"}
	}
	return Span{Words: phrase.Name(string(in.Kind))}
}

func keyQuality(in *alert.Incident) string {
	switch {
	case in.Evidence.Reason == reason.KeyPopular, !alertinfo.Diagnosed(in) && in.Severity == alert.Notice:
		return "Newly popular"
	case in.Evidence.Hurts == alert.HurtsItself:
		return ailment(in, "Hot")
	}
	return "Hot"
}

func partitionQuality(in *alert.Incident) string {
	switch {
	case OnlyHeadroom(in):
		return "Busy"
	case alertinfo.NodeAtFault(in):
		return ailment(in, "Slow")
	case in.Evidence.Hurts == alert.HurtsItself:
		return ailment(in, "Troubled") + " requests to"
	}
	return "Hot"
}

func overload(in *alert.Incident) string {
	atOrigin := in.Evidence.Scope == alert.ScopeOrigin
	switch {
	case OnlyHeadroom(in):
		return "Little headroom"
	case alertinfo.NodeAtFault(in) && atOrigin:
		return ailment(in, "Slow") + " origin"
	case alertinfo.NodeAtFault(in):
		return ailment(in, "Slow") + " requests"
	case in.Evidence.Hurts == alert.HurtsItself:
		return ailment(in, "Troubled") + " requests"
	case alertinfo.HarmedBy(in, alert.SignalLocks):
		return "Lock contention"
	case atOrigin:
		return "Origin overload"
	}
	return "Overload"
}

// ailment is the adjective for the incident's symptom.
func ailment(in *alert.Incident, otherwise string) string {
	adjectives := map[alert.Signal]string{alert.SignalLatency: "Slow", alert.SignalErrors: "Failing", alert.SignalThrottles: "Throttled"}
	return cmp.Or(adjectives[alertinfo.Symptom(in)], otherwise)
}

package wording

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/status"
)

// UnnamedSource is the name of a log that is read with no policy.
const UnnamedSource = "log"

// onSource follows a noun. It is empty for a log that has no name.
func onSource(name string) string {
	if name == UnnamedSource {
		return ""
	}
	return " on " + phrase.Name(name)
}

// sourceName stands in a sentence.
func sourceName(name string) string {
	if name == UnnamedSource {
		return "this service"
	}
	return phrase.Name(name)
}

// Overview says in a few words what is firing, and which sources cannot be trusted to show it.
func Overview(firing []alert.Incident, sources []status.Source) string {
	var parts []string
	if len(firing) > 0 {
		parts = append(parts, Tally(firing))
	}
	inState, learning, unreachable := map[status.State]int{}, 0, 0
	for _, s := range sources {
		inState[s.State]++
		unreachable += len(Outages(s))
		if s.Learning() {
			learning++
		}
	}
	if unreachable > 0 {
		parts = append(parts, phrase.Count(unreachable, "node")+" unreachable")
	}
	for _, state := range []status.State{status.Stale, status.Behind, status.Silent, status.Waiting} {
		if inState[state] > 0 {
			parts = append(parts, phrase.Count(inState[state], "source")+" "+string(state))
		}
	}
	if learning > 0 {
		parts = append(parts, phrase.Count(learning, "source")+" with no baseline yet")
	}
	return cmp.Or(strings.Join(parts, ", "), "Nothing is firing")
}

// Tally counts incidents by their severity.
func Tally(incidents []alert.Incident) string {
	counts := map[alert.Severity]int{}
	for _, in := range incidents {
		counts[in.Severity]++
	}
	var parts []string
	if n := counts[alert.Page]; n > 0 {
		parts = append(parts, phrase.Count(n, "incident")) // "1 page" reads as a length
	}
	if n := counts[alert.Notice]; n > 0 {
		parts = append(parts, phrase.Count(n, "notice"))
	}
	return strings.Join(parts, ", ")
}

// Outages lists the nodes that a source's collector cannot reach. A stale status cannot say which those are.
func Outages(s status.Source) []status.Unreachable {
	if s.State == status.Stale {
		return nil
	}
	return s.Unreachable
}

// Outage says which node cannot be read, since when and why.
func Outage(source string, node status.Unreachable, clock phrase.Clock) string {
	text := fmt.Sprintf("keyheat has not been able to read %s%s since %s, so nothing there can be detected.",
		phrase.Name(node.Node), onSource(source), clock.Format(node.Since))
	if node.Problem != "" {
		text += " The error is: " + phrase.Line(node.Problem) + "."
	}
	return text
}

// Warning says why a source's status may not be the present truth. It is empty for a live source that has a baseline.
func Warning(s status.Source, clock phrase.Clock) string {
	var waitingFor string
	if len(s.WaitingFor) > 0 {
		waitingFor = " It is waiting for " + phrase.Line(strings.Join(s.WaitingFor, ", ")) + "."
	}
	switch s.State {
	case status.Stale:
		return fmt.Sprintf("Nobody is known to be watching %s. Its last status came %s ago, at %s, so what is shown may no longer be true.",
			sourceName(s.Source), clock.Since(s.Published), clock.Format(s.Published))
	case status.Behind:
		return fmt.Sprintf("Detection on %s is %s behind, so newer trouble is not shown yet.%s", sourceName(s.Source), clock.Since(s.At), waitingFor)
	case status.Silent:
		return fmt.Sprintf("No traffic of %s has reached the detector since %s, %s ago.", sourceName(s.Source), clock.Format(s.At), clock.Since(s.At))
	case status.Waiting:
		return fmt.Sprintf("No traffic of %s has been judged yet.%s", sourceName(s.Source), waitingFor)
	}
	if s.Learning() {
		return fmt.Sprintf("There is no baseline for %s yet, so %s.", sourceName(s.Source), withoutBaseline)
	}
	return ""
}

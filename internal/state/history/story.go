package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
	"github.com/keyheat/keyheat/internal/state/status"
)

const (
	maxTurns = 200
	// A story has room for so many changes that only came during it, and as many again that it suspected.
	maxStoryChanges = 25
)

// A Story is how an incident went. It outlasts the updates, of which the incidents topic keeps only the last after a day.
type Story struct {
	// Gravest is the update that tells the most: a page before a notice, one that names a cause, and then the worst harm.
	Gravest *alert.Incident `json:"gravest,omitempty"`
	Turns   []Turn          `json:"turns,omitempty"` // oldest first
	// OmittedTurns counts those that a very long story has lost from its middle.
	OmittedTurns int    `json:"omitted_turns,omitempty"`
	Course       Course `json:"course"`
	// Changes are those that it suspected, and with no Link those that came while it fired. The oldest is first.
	Changes []correlate.Suspect `json:"changes,omitempty"`

	// These are of the latest update that it has taken.
	Seq      int       `json:"seq"`
	FiringAt time.Time `json:"firing_at,omitzero"` // zero once it has resolved
	Standing standing  `json:"standing"`
}

// A Turn is what a story keeps of an update that was a turning point. The fields are the update's.
type Turn struct {
	Seq        int            `json:"seq"`
	At         time.Time      `json:"at"`
	State      alert.State    `json:"state"`
	Severity   alert.Severity `json:"severity"`
	Summary    string         `json:"summary"`
	ReopenedAt time.Time      `json:"reopened_at,omitzero"`
	EndedAt    time.Time      `json:"ended_at,omitzero"`
	Mitigated  bool           `json:"mitigated,omitempty"`
	Apply      []string       `json:"apply,omitempty"`
	Applied    []string       `json:"applied,omitempty"` // the actions that clients reported
}

// A standing is what an incident said at its last turning point.
type standing struct {
	Verdict uint64      `json:"verdict"`
	Harm    *alert.Harm `json:"harm,omitempty"`
}

// turn reports that an update has another verdict, suspect, remedy or sort of harm, or much worse harm. If so, that is the standing.
func (s *standing) turn(in *alert.Incident) bool {
	verdict := verdictOf(in)
	if verdict == s.Verdict && !alertinfo.MuchWorse(s.Harm, in.Harm) {
		return false
	}
	*s = standing{verdict, in.Harm}
	return true
}

func verdictOf(in *alert.Incident) uint64 {
	culprits, suspect := in.Culprits(), ""
	if len(in.Changes) > 0 {
		suspect = in.Changes[0].ID
	}
	signal := cmp.Or(in.Harm, &alert.Harm{}).Signal
	notEnough := !in.Mitigated && alertinfo.NotEnough(in)
	return xxh3.HashString(fmt.Sprintln(
		in.State, in.Severity, in.Kind, in.Partition, alertinfo.KeyOrFamily(in), culprits[:min(len(culprits), 1)], suspect,
		signal, in.ReopenedAt.Unix(), in.Apply, appliedIn(in), in.Mitigated, notEnough,
	))
}

func appliedIn(in *alert.Incident) (actions []string) {
	if in.Mitigation == nil {
		return nil
	}
	for _, part := range in.Mitigation.Absorbed {
		if part.Action != "" {
			actions = append(actions, part.Action)
		}
	}
	slices.Sort(actions)
	return actions
}

// Add takes an update, unless it has had that one or a later one.
func (s *Story) Add(in alert.Incident) {
	if in.Seq <= s.Seq {
		return
	}
	if s.Standing.turn(&in) {
		s.addTurn(Turn{in.Seq, in.At, in.State, in.Severity, in.Summary, in.ReopenedAt, in.EndedAt, in.Mitigated, in.Apply, appliedIn(&in)})
	}
	// Any other update repeats the figures of an earlier time.
	if fresh := in.State == alert.Firing && !in.Mitigated; fresh {
		s.Course.add(status.ReadingOf(&in, cmp.Or(s.FiringAt, alertinfo.LastOpened(&in))))
		if s.Gravest == nil || compareGravity(&in, s.Gravest) >= 0 {
			s.Gravest = &in
		}
	}
	s.addChanges(in.Changes...)
	if s.Seq, s.FiringAt = in.Seq, in.At; in.State == alert.Resolved {
		s.FiringAt = time.Time{}
	}
}

// UpdatesBefore stands in for the updates that are gone, up to one that is kept. Each has the
// state and the severity of a turning point, with the verdict and the evidence of the gravest.
func (s *Story) UpdatesBefore(seq int) (updates []alert.Incident) {
	for _, turn := range s.Turns {
		if s.Gravest == nil || turn.Seq >= seq {
			break
		}
		in := *s.Gravest
		in.Seq, in.At, in.State, in.Severity, in.ReopenedAt, in.EndedAt = turn.Seq, turn.At, turn.State, turn.Severity, turn.ReopenedAt, turn.EndedAt
		updates = append(updates, in)
	}
	return updates
}

func (s *Story) addTurn(turn Turn) {
	if len(s.Turns) == maxTurns {
		s.Turns = slices.Delete(s.Turns, maxTurns/2, maxTurns/2+1)
		s.OmittedTurns++
	}
	s.Turns = append(s.Turns, turn)
}

func compareGravity(x, y *alert.Incident) int {
	rank := func(in *alert.Incident) (rank int) {
		if in.Severity == alert.Page {
			rank += 2
		}
		if alertinfo.NamesCause(in) {
			rank++
		}
		return rank
	}
	var byLoad int
	if x.Measure == y.Measure {
		byLoad = cmp.Compare(x.Rate.Low, y.Rate.Low)
	}
	return cmp.Or(rank(x)-rank(y), alertinfo.CompareHarm(x.Harm, y.Harm), byLoad)
}

// addChanges keeps the strongest link that each change has had.
func (s *Story) addChanges(changes ...correlate.Suspect) {
	const longestURL = 2048
	for _, c := range changes {
		if c.Title = phrase.Printable(c.Title, maxNameRunes); len(c.URL) > longestURL {
			c.URL = ""
		}
		room := maxStoryChanges
		if c.Link != "" {
			room *= 2
		}
		i := slices.IndexFunc(s.Changes, func(kept correlate.Suspect) bool {
			return kept.ID == c.ID && kept.At.Equal(c.At) && kept.Title == c.Title
		})
		switch {
		case i < 0 && len(s.Changes) < room:
			s.Changes = append(s.Changes, c)
		case i >= 0 && (s.Changes[i].Link == "" || c.Link == correlate.Evidence || c.Coincides && s.Changes[i].Link != correlate.Evidence):
			s.Changes[i] = c
		}
	}
	slices.SortStableFunc(s.Changes, func(x, y correlate.Suspect) int { return x.At.Compare(y.At) })
}

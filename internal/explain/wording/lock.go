package wording

import (
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
)

var lockCauses = map[alert.LockCause]string{
	alert.LockByJobQueue:     "They all ask for the table's first row, as a job queue's workers do. ",
	alert.LockByForeignKey:   "They ask only FOR KEY SHARE, as the check of a foreign key does. ",
	alert.LockBySchemaChange: "A change of schema keeps them out of the table. ",
}

// blocker says why sessions queue, and behind whom. Its gist has the pids, so that a new one is told at once.
func (w wording) blocker() statement {
	if w.Lock == nil {
		return statement{}
	}
	gist, text := "blocker "+string(w.Lock.Cause), lockCauses[w.Lock.Cause]
	if b := w.Lock.Blocker; b != nil {
		gist, text = gist+pidGist(b), text+"They wait behind "+session(b)+". "
	}
	if root := w.Lock.Root; root != nil {
		gist, text = gist+pidGist(root), text+"That in turn waits behind "+session(root)+"."
	}
	return statement{gist, strings.TrimSpace(text)}
}

// pidGist is empty for a session that only takes its turn, which one sample sees and the next does not.
func pidGist(s *alert.Session) string {
	if s.PID == 0 {
		return ""
	}
	return " " + strconv.Itoa(s.PID)
}

// session words one as in "pid 71 (application billing, idle in transaction, open for 12 s), which last ran: COMMIT".
func session(s *alert.Session) string {
	text := "a session that has not kept the lock for long"
	var facts []string
	if s.Application != "" {
		facts = append(facts, "application "+phrase.Name(s.Application))
	}
	if s.State != "" {
		facts = append(facts, phrase.Name(s.State))
	}
	if s.PID != 0 {
		text = "pid " + strconv.Itoa(s.PID)
		if s.AgeSeconds > 0 {
			facts = append(facts, "open for "+phrase.Millis(1000*s.AgeSeconds))
		}
	}
	if len(facts) > 0 {
		text += " (" + strings.Join(facts, ", ") + ")"
	}
	const longestShape = 200
	switch {
	case s.Statement == "":
		return text
	case s.State == "active":
		return text + ", which runs: " + phrase.Printable(s.Statement, longestShape)
	}
	return text + ", which last ran: " + phrase.Printable(s.Statement, longestShape)
}

package remedy

import (
	"cmp"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/rediscmd"
	"github.com/keyheat/keyheat/internal/policy"
)

// An access is what the culprit's requests mostly do. Only reads can be cached, or sent to a replica.
type access int

const (
	unknownAccess access = iota
	reads
	writes // or may, as a script does
)

func (a *advice) access() access {
	e, name := &a.Evidence, a.commandName()
	command := rediscmd.LookupWithScripts([]byte(name))
	mayStore := name == "sort" || name == "georadius" || name == "georadiusbymember"
	switch {
	case a.Kind == alert.Stampede: // whose misses are reads, whatever else the key gets
		return reads
	case a.waitsForLock(), a.Measure == "writes", command.Writes(), publishes(name):
		return writes
	case a.Measure == "reads", command.Known() && !mayStore:
		return reads
	case e.WriteShare != nil && *e.WriteShare >= 0.5:
		return writes
	case e.WriteShare != nil, a.Measure == "misses", a.class == policy.Immutable:
		return reads
	}
	return unknownAccess
}

func (a *advice) writeHot() bool { return a.access() == writes }

// commandName is in lower case, and empty if no one command or operation is to blame.
func (a *advice) commandName() string { return strings.ToLower(cmp.Or(a.Command, a.Op)) }

// ifReads makes a sentence of advice that suits only reads, with its condition where they may be writes.
func (a *advice) ifReads(advised string) string {
	if a.access() == unknownAccess {
		return "If these requests only read, " + advised
	}
	return phrase.Capital(advised)
}

// ifStale is ifReads for advice that serves old values, with a further condition where the key has no class.
func (a *advice) ifStale(advised string) string {
	switch {
	case a.class != "":
		return a.ifReads(advised)
	case a.access() == unknownAccess:
		return "If these requests only read, and can take a stale value (not a balance), " + advised
	}
	return "If readers can take a stale value (not a balance), " + advised
}

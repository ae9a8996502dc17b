package alert

import (
	"slices"
	"strconv"
	"strings"
)

// A Culprit is a key or a group that an incident blames.
type Culprit struct {
	Field string // as in Blame; a client with its version is one culprit, under "client"
	Name  string // a stranger's text
}

// Culprits lists what the incident blames, the chief one first. They are all one cause: other names for
// the same requests or, as with an operation or a tenant on a family, names that narrow each other.
func (in Incident) Culprits() []Culprit {
	if in.Key != "" {
		return []Culprit{{"key", in.Key}}
	}
	client := Culprit{"client", strings.TrimSpace(in.Client + " " + in.Version)}
	if in.Client == "" {
		client.Field = "version"
	}
	groups := []Culprit{{"command", in.Command}, {"tenant", in.Tenant}, client, {"caller", in.Caller}, {"family", in.Family}, {"prefix", in.Prefix}, {"op", in.Op}}
	if in.Slot != nil {
		groups = append(groups, Culprit{"slot", strconv.Itoa(*in.Slot)})
	}
	groups = slices.DeleteFunc(groups, func(c Culprit) bool { return c.Name == "" })
	if in.Evidence.Blame == nil {
		return groups
	}
	chief, _, _ := strings.Cut(in.Evidence.Blame.Field, " and ") // a pair may name both of its fields
	if chief == "version" {
		chief = client.Field
	}
	if i := slices.IndexFunc(groups, func(c Culprit) bool { return c.Field == chief }); i > 0 {
		return slices.Concat(groups[i:i+1], groups[:i], groups[i+1:])
	}
	return groups
}

package incident

import (
	"cmp"

	"github.com/keyheat/keyheat/internal/explain/remedy"
)

func (m *Machine) adviceContext() remedy.Context {
	s := m.Source
	log := remedy.Log{Config: s.Access.Config, IgnoreQuery: s.IgnoreQuery, Families: s.Families}
	log.Format = cmp.Or(*m.Format, log.Format)
	return remedy.Context{
		Store: s.Store, Headroom: m.Limits.SplitHeadroom, Log: log, DependsOn: s.DependsOn, Posted: log.Format == "" && !s.Logged() && !s.Collected(),
	}
}

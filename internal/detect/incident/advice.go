package incident

import "github.com/keyheat/keyheat/internal/explain/remedy"

func (m *Machine) adviceContext() remedy.Context {
	return remedy.Context{Store: m.Source.Store, Headroom: m.Limits.SplitHeadroom}
}

package evidence

import (
	"slices"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/state/status"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// leadingGroups ranks the window's families, tenants, clients, callers and operations by its rows.
func leadingGroups(r *reading.Reading) (groups []status.Group) {
	sample := r.Now().Samples[0]
	var all measure.Rates
	for _, one := range sample.In(reading.WholeSource) {
		addLoad(&all, one)
	}
	for _, kind := range []struct {
		name  string
		field reading.Field
	}{
		{status.OfFamily, reading.LearntFamily}, {status.OfTenant, reading.Tenant}, {status.OfClient, reading.Version},
		{status.OfCaller, reading.Caller}, {status.OfOp, reading.Op},
	} {
		loads := groupLoads(sample.Rows, kind.field)
		var leaders []*groupLoad
		for _, m := range measure.All {
			for _, g := range largest(loads, status.MaxGroups, func(g *groupLoad) float64 { return g.load[m] }) {
				if !slices.Contains(leaders, g) {
					leaders = append(leaders, g)
				}
			}
		}
		for _, g := range leaders {
			group := status.Group{Of: kind.name}
			group.Name, group.NameBase64 = g.Spelt()
			for _, m := range measure.All {
				group.Rates[m] = Rounded(r.Total.Rates[m] * measure.Share(g.load[m], all[m]))
			}
			groups = append(groups, group)
		}
	}
	return groups
}

type groupLoad struct {
	reading.Subject
	load measure.Rates
}

func addLoad(load *measure.Rates, one *reading.Row) {
	for _, m := range measure.All {
		load[m] += one.Load(m)
	}
}

// groupLoads sums rows by one field. A client with no version stands for itself.
func groupLoads(rows []reading.Row, by reading.Field) (loads []*groupLoad) {
	byID := map[reading.ID]*groupLoad{}
	for i := range rows {
		s := rows[i].Subject(by)
		switch {
		case by == reading.LearntFamily:
			s = rows[i].WidestFamily()
		case s.ID == 0 && by == reading.Version:
			s = rows[i].Subject(reading.Client)
		}
		if s.ID == 0 {
			continue
		}
		if byID[s.ID] == nil {
			byID[s.ID] = &groupLoad{Subject: s}
			loads = append(loads, byID[s.ID])
		}
		addLoad(&byID[s.ID].load, &rows[i])
	}
	return loads
}

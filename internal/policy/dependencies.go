package policy

import (
	"fmt"
	"slices"
)

// DependsOn reports that one source depends on another, through any number of others.
func (p *Policy) DependsOn(outer, inner string) bool {
	i := slices.IndexFunc(p.Sources, func(s *Source) bool { return s.Name == outer })
	return i >= 0 && p.Sources[i].below[inner]
}

func (p *Policy) settleDependencies(c *checker) {
	sources, byName := p.Sources[:min(len(p.Sources), maxSources)], map[string]*Source{}
	for _, s := range sources {
		if s != nil {
			byName[s.Name] = s
		}
	}
	for i, s := range sources {
		if s == nil || len(s.DependsOn) == 0 {
			continue
		}
		at := fmt.Sprintf("sources.%d.depends_on", i)
		for _, name := range s.DependsOn {
			c.require(byName[name] != nil, at, "there is no source %q", name)
		}
		s.below = map[string]bool{}
		for next := slices.Clone(s.DependsOn); len(next) > 0; next = next[1:] {
			if inner := byName[next[0]]; inner != nil && !s.below[inner.Name] {
				s.below[inner.Name], next = true, append(next, inner.DependsOn...)
			}
		}
		c.require(!s.below[s.Name], at, "%q would depend on itself: list only the sources that it calls", s.Name)
	}
}

package policy

import "reflect"

// givenDetect says which of Detect's keys the file gives for a source, even with a zero or the default.
type givenDetect struct {
	own      []int           // the numbers of the fields that the source's own detect sets
	anywhere map[string]bool // the names of those, and of the keys that the top-level detect sets
}

func detectKey(field int) string { return reflect.TypeFor[Detect]().Field(field).Tag.Get("yaml") }

// settleDetect notes what the file gives, and validates the source's own thresholds.
func (s *Source) settleDetect(c *checker, at string, shared Detect) {
	given := &s.givenDetect
	for field := range reflect.TypeFor[Detect]().NumField() {
		key := detectKey(field)
		own := c.gave(at + ".detect." + key)
		if own {
			given.own = append(given.own, field)
		}
		if own || c.gave("detect."+key) {
			if given.anywhere == nil {
				given.anywhere = map[string]bool{}
			}
			given.anywhere[key] = true
		}
	}
	if len(given.own) == 0 {
		return
	}
	limits := s.override(shared)
	if !c.within(at, limits.validate) || !c.gave(at+".detect.window") {
		return
	}
	c.require(s.Window == 0 || s.Window == limits.Window, at+".detect.window", "the source's window says otherwise: give only one of the two")
	s.Window = limits.Window
}

// override returns the shared thresholds, with the source's own in their place.
func (s *Source) override(shared Detect) Detect {
	if len(s.givenDetect.own) == 0 {
		return shared
	}
	limits := shared
	for _, field := range s.givenDetect.own {
		reflect.ValueOf(&limits).Elem().Field(field).Set(reflect.ValueOf(s.OwnDetect).Elem().Field(field))
	}
	return limits
}

// Overrides reports whether the source has its own value for a setting, such as "detect.hot_at".
func (s *Source) Overrides(path string) bool {
	for _, field := range s.givenDetect.own {
		if path == "detect."+detectKey(field) {
			return true
		}
	}
	return false
}

package client

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"sync/atomic"
	"time"
)

// rehearsals is how many values go through a cache's Clone and SizeOf though nobody
// shares them. A faulty function then shows in a test, and later cold reads pay nothing.
const rehearsals = 100

// valueRules say how a cache shares and measures its values.
type valueRules[V any] struct {
	clone          func(V) V   // nil if callers may have the same value
	sizeOf         func(V) int // nil if the cache measures it
	rehearsalsLeft atomic.Int32
}

// valueRulesOf panics unless the settings make V safe to share.
func valueRulesOf[V any](settings *cacheSettings) *valueRules[V] {
	rules := &valueRules[V]{
		clone:  optionFunc[func(V) V]("Clone", settings.clone),
		sizeOf: optionFunc[func(V) int]("SizeOf", settings.sizeOf),
	}
	valueType := reflect.TypeFor[V]()
	if reference := referenceIn(valueType); reference != nil && rules.clone == nil && !settings.immutable {
		panic(fmt.Sprintf("keyheat: the callers of a hot key would share the %v in a cache's %v: "+
			"give NewCache client.Clone, or client.Immutable if nobody changes a value", reference, valueType))
	}
	if rules.clone != nil || rules.sizeOf != nil {
		rules.rehearsalsLeft.Store(rehearsals)
	}
	return rules
}

func optionFunc[F any](option string, given any) F {
	f, fits := given.(F)
	if given != nil && !fits {
		panic(fmt.Sprintf("keyheat: this cache's %s takes a %T, and was given a %T", option, f, given))
	}
	return f
}

// shared returns one caller's part of a result that others may get too.
func (r *valueRules[V]) shared(value V, err error) (V, error) {
	if err != nil {
		var none V
		return none, err
	}
	if r.clone != nil {
		return r.clone(value), nil
	}
	return value, nil
}

// unshared returns a value that only one caller gets.
func (r *valueRules[V]) unshared(value V) V {
	if r.rehearsalsLeft.Load() <= 0 {
		return value
	}
	r.rehearsalsLeft.Add(-1)
	if r.sizeOf != nil {
		r.sizeOf(value)
	}
	value, _ = r.shared(value, nil)
	return value
}

// bytes may stop counting once it has passed limit.
func (r *valueRules[V]) bytes(value V, limit int64) int64 {
	if r.sizeOf != nil {
		return min(max(int64(r.sizeOf(value)), 0), limit+1)
	}
	return footprint(value, limit)
}

// plainTypes hold a pointer, but to something that nobody can change.
var plainTypes = []reflect.Type{
	reflect.TypeFor[time.Time](),
	reflect.TypeFor[netip.Addr](),
}

// referenceIn returns the first part of t that an assignment would share and a holder could change, or nil.
func referenceIn(t reflect.Type) reflect.Type {
	switch t.Kind() {
	case reflect.Map, reflect.Slice, reflect.Pointer, reflect.UnsafePointer, reflect.Interface, reflect.Chan, reflect.Func:
		return t
	case reflect.Array:
		return referenceIn(t.Elem())
	case reflect.Struct:
		if slices.ContainsFunc(plainTypes, t.ConvertibleTo) {
			return nil
		}
		for field := range t.Fields() {
			if reference := referenceIn(field.Type); reference != nil {
				return reference
			}
		}
	}
	return nil
}

package client

import (
	"reflect"
	"slices"
	"sync"
	"time"
)

const (
	mapHeaderBytes = 48
	// A map doubles when it is nearly full, so it has about two slots for each entry.
	mapSlotsPerEntry = 2
)

// footprint estimates the bytes that value keeps alive. It stops counting once they pass limit.
func footprint(value any, limit int64) int64 {
	w := walk{limit: limit}
	w.reach(reflect.ValueOf(value))
	for len(w.pending) > 0 && w.bytes <= limit {
		last := len(w.pending) - 1
		next := w.pending[last]
		w.pending = w.pending[:last]
		w.enter(next)
	}
	return w.bytes
}

// A walk keeps its own stack, since a long linked list would overflow the goroutine's.
type walk struct {
	bytes, limit int64
	pending      []reflect.Value // each is counted already, so limit bounds them
	seen         map[region]bool
}

type region struct {
	address uintptr
	length  int
	kind    reflect.Type
}

// reach counts a value that has memory of its own.
func (w *walk) reach(v reflect.Value) {
	if v.IsValid() {
		w.bytes += int64(v.Type().Size())
		w.pending = append(w.pending, v)
	}
}

// enter counts what v refers to, but not v itself.
func (w *walk) enter(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		w.bytes += int64(v.Len())
	case reflect.Interface:
		w.reach(v.Elem())
	case reflect.Pointer:
		if w.isNew(v, 0) {
			w.reach(v.Elem())
		}
	case reflect.Slice:
		if w.isNew(v, v.Len()) {
			w.bytes += int64(v.Cap()) * int64(v.Type().Elem().Size())
			w.queueItems(v)
		}
	case reflect.Array:
		w.queueItems(v)
	case reflect.Map:
		if w.isNew(v, 0) {
			w.enterMap(v)
		}
	case reflect.Struct:
		if !isOpaque(v.Type()) {
			for i := range v.NumField() {
				w.enter(v.Field(i))
			}
		}
	}
}

func (w *walk) queueItems(list reflect.Value) {
	if isFlat(list.Type().Elem()) {
		return
	}
	for i := 0; i < list.Len() && w.bytes <= w.limit; i++ {
		w.pending = append(w.pending, list.Index(i))
	}
}

func (w *walk) enterMap(m reflect.Value) {
	slot := int64(m.Type().Key().Size() + m.Type().Elem().Size() + 1)
	w.bytes += mapHeaderBytes + int64(m.Len())*mapSlotsPerEntry*slot
	for entries := m.MapRange(); w.bytes <= w.limit && entries.Next(); {
		w.pending = append(w.pending, entries.Key(), entries.Value())
	}
}

func (w *walk) isNew(reference reflect.Value, length int) bool {
	r := region{reference.Pointer(), length, reference.Type()}
	if reference.IsNil() || w.seen[r] {
		return false
	}
	if w.seen == nil {
		w.seen = map[region]bool{}
	}
	w.seen[r] = true
	return true
}

// isFlat reports a type that plainly refers to nothing.
func isFlat(t reflect.Type) bool { return t.Kind() <= reflect.Complex128 || t.Size() == 0 }

var lockTypes = []reflect.Type{
	reflect.TypeFor[sync.Mutex](), reflect.TypeFor[sync.RWMutex](), reflect.TypeFor[sync.Once](),
	reflect.TypeFor[*sync.Mutex](), reflect.TypeFor[*sync.RWMutex](),
}

// isOpaque reports a struct that another goroutine may be changing, so that it is not safe to read.
// Such a thing, like a protobuf message's descriptor or a time zone, is seldom the value's own.
func isOpaque(t reflect.Type) bool {
	if t == reflect.TypeFor[time.Location]() || t.PkgPath() == "sync" || t.PkgPath() == "sync/atomic" {
		return true
	}
	for i := range t.NumField() {
		if slices.Contains(lockTypes, t.Field(i).Type) {
			return true
		}
	}
	return false
}

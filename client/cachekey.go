package client

import (
	"fmt"
	"reflect"
	"strings"
)

// A StoreKeyer is a [Cache]'s key that holds more than the store's own key does,
// such as a tenant, a hash's field or a sort key. Values are kept apart by the whole
// key. The hotlist, the limit and writes are matched by StoreKey.
//
// It is made of strings, numbers and booleans. It may hold no pointer, interface or
// channel, since what those lead to can change while the key stays equal.
type StoreKeyer interface {
	// StoreKey returns the key that the store's hook reports. It depends on nothing but its receiver.
	StoreKey() string
}

// storeKeyFunc panics unless K can be a cache's key. No constraint can say "string, or a type with this method".
func storeKeyFunc[K comparable]() func(K) string {
	if itself, ok := any(func(key string) string { return key }).(func(K) string); ok {
		return itself
	}
	keyType := reflect.TypeFor[K]()
	if !keyType.Implements(reflect.TypeFor[StoreKeyer]()) {
		panic(fmt.Sprintf("keyheat: a cache's key is a string, or has a method StoreKey() string on a value receiver, and %v is neither", keyType))
	}
	if reference := referenceIn(keyType); reference != nil {
		panic(fmt.Sprintf("keyheat: a cache's key must hold its data itself, and %v refers to it by %v", keyType, reference))
	}
	// A call through the interface would allocate a copy of each key.
	method, _ := keyType.MethodByName("StoreKey")
	return method.Func.Interface().(func(K) string)
}

// equalsItself is false for a key that holds a NaN, which no map could find again.
func equalsItself[K comparable](key K) bool {
	same := key
	return key == same
}

// ownKey copies a key's strings, which may be slices of something large, or of a buffer that a server uses again.
func ownKey[K comparable](key K) K {
	cloneStrings(reflect.ValueOf(&key).Elem())
	return key
}

func cloneStrings(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		// NewAt reaches unexported fields too.
		reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem().SetString(strings.Clone(v.String()))
	case reflect.Struct:
		for i := range v.NumField() {
			cloneStrings(v.Field(i))
		}
	case reflect.Array:
		for i := range v.Len() {
			cloneStrings(v.Index(i))
		}
	}
}

// grouped holds something for each whole key, under the store key by which a write drops it.
type grouped[K, T comparable] map[string]map[K]T

func (g grouped[K, T]) put(storeKey string, key K, item T) {
	if g[storeKey] == nil {
		g[storeKey] = map[K]T{}
	}
	g[storeKey][key] = item
}

// remove reports whether item was still the one for its key.
func (g grouped[K, T]) remove(storeKey string, key K, item T) bool {
	group := g[storeKey]
	if group[key] != item {
		return false
	}
	delete(group, key)
	if len(group) == 0 {
		delete(g, storeKey)
	}
	return true
}

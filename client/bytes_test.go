package client_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keyheat/keyheat/client"
)

const mebibyte = 1 << 20

// keptOf reads count keys, and returns how many of their values the cache then holds.
func keptOf[V any](f *fixture, count int, value V, options ...client.CacheOption) (kept int) {
	var failure error
	load := func(context.Context, string) (V, error) { return value, failure }
	cache := client.NewCache(f.client, load, append(options, client.AlwaysCache(time.Hour), client.Immutable())...)
	for i := range count {
		_, err := cache.Get(f.Context(), strconv.Itoa(i))
		want(f, "the first read's error", err, nil)
	}
	pass(time.Second)
	failure = errStore
	for i := range count {
		if _, err := cache.Get(f.Context(), strconv.Itoa(i)); err == nil {
			kept++
		}
	}
	return kept
}

func TestACacheIsBoundedInBytes(t *testing.T) {
	onVirtualTime(t, func(f *fixture) {
		large := make([]byte, mebibyte)
		wantBetween(f, "by default", keptOf(f, 200, large), 32, 63)
		wantBetween(f, "with MaxBytes", keptOf(f, 200, large, client.MaxBytes(10*mebibyte)), 5, 9)
		wantBetween(f, "with SizeOf", keptOf(f, 200, 0, client.SizeOf(func(int) int { return 8 * mebibyte })), 4, 7)
		want(f, "small values", keptOf(f, 200, "small"), 200)
		want(f, "with no room for any", keptOf(f, 5, "small", client.MaxBytes(1)), 0)
	})
}

func TestAValueIsMeasuredThroughItsReferences(t *testing.T) {
	type node struct {
		next *node
		text string
	}
	text := strings.Repeat("x", mebibyte)
	ring := &node{text: text}
	ring.next = &node{next: ring}
	var chain *node
	for range mebibyte / 24 {
		chain = &node{next: chain}
	}
	numbers := map[int]int{}
	for i := range mebibyte / 32 {
		numbers[i] = i
	}
	for name, value := range map[string]any{
		"a string":           text,
		"a slice's capacity": make([]byte, 1, mebibyte),
		"a map's slots":      numbers,
		"decoded JSON":       map[string]any{"items": []any{1, [1]string{text}}},
		"a cycle":            ring,
		"a long chain":       chain,
		"one thing twice":    []*node{ring, ring, ring},
	} {
		onVirtualTime(t, func(f *fixture) {
			want(f, name+" in half its size", keptOf(f, 1, value, client.MaxBytes(mebibyte/2)), 0)
			want(f, name+" in twice its size", keptOf(f, 1, value, client.MaxBytes(2*mebibyte)), 1)
		})
	}
}

// Reading a map while another goroutine writes it would end the process.
func TestWhatALockGuardsIsNotMeasured(t *testing.T) {
	type registry struct {
		mu    sync.Mutex
		names map[int]string
	}
	shared := &registry{names: map[int]string{0: strings.Repeat("x", mebibyte)}}
	shared.mu.Lock()
	defer shared.mu.Unlock()
	onVirtualTime(t, func(f *fixture) { want(f, "kept", keptOf(f, 1, shared, client.MaxBytes(mebibyte/2)), 1) })
}

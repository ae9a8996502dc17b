package collect

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/summary/flush"
)

const (
	// Period is the time from one poll to the next. Redis's shortest HOTKEYS session, of a second, ends within it.
	Period = 1200 * time.Millisecond
	// A poll that covers more than this, as after keyheat itself was suspended, would blur too much.
	longestSpan   = 4 * Timeout
	maxErrorRunes = 300
)

// ErrOverdue is a poll's error while its node's answer is still awaited.
var ErrOverdue = errors.New("its answer is overdue")

// Loop polls one node until ctx ends. A poll with no From has only begun the count, and is not emitted.
func Loop(ctx context.Context, node string, poll func(context.Context) (Poll, error), emit func(Poll)) {
	var told Poll // the last that had blind spots
	var answered time.Time
	for ctx.Err() == nil {
		next := time.After(Period)
		p := await(ctx, node, answered, poll, emit)
		if answered = p.Until; p.Err != nil {
			answered = time.Time{}
		}
		counts := !p.From.IsZero() && p.Until.Sub(p.From) <= longestSpan
		if ctx.Err() == nil && (counts || p.Err != nil) {
			if slices.Equal(p.BlindSpots, told.BlindSpots) && p.Until.Sub(told.Until) < flush.BlindSpotsEvery {
				p.BlindSpots = nil
			} else {
				told = p
			}
			emit(p)
		}
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// await says, while a poll is overdue, that its node is out of sight.
func await(ctx context.Context, node string, answered time.Time, poll func(context.Context) (Poll, error), emit func(Poll)) Poll {
	answer := make(chan Poll)
	go func() {
		p, err := poll(ctx)
		if err != nil {
			p = Poll{Until: time.Now(), Err: err}
		}
		p.Node = node
		answer <- p
	}()
	for wait := Period * 3 / 2; ; wait = Period {
		select {
		case p := <-answer:
			return p
		case <-time.After(wait):
			emit(Poll{Node: node, From: answered, Until: time.Now(), Err: ErrOverdue})
		}
	}
}

// InTurn returns an emit that several goroutines may call.
func InTurn(emit func(Poll)) func(Poll) {
	var turn sync.Mutex
	return func(p Poll) {
		turn.Lock()
		defer turn.Unlock()
		emit(p)
	}
}

// Scrub returns an error as one printable line, without a password that a server or a driver may have repeated.
func Scrub(err error, password string) error {
	if err == nil {
		return nil
	}
	text := strings.Join(strings.Fields(err.Error()), " ")
	if password != "" {
		text = strings.ReplaceAll(text, strings.Join(strings.Fields(password), " "), "[password]")
	}
	return errors.New(phrase.Printable(text, maxErrorRunes))
}

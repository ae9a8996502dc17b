package redis

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
)

// A standIn answers as some server does. It has no client but keyheat, and knows only INFO, PING and AUTH unless it is told more.
type standIn struct {
	address string

	mutex sync.Mutex
	// info has a field a word. It may hold $COMMANDS and $BYTES, which are true, and $SECONDS and $MICROS since the start.
	info    string
	answers map[string]string // by a command's name, with * for those that it does not know

	began           time.Time
	calls           map[string]int
	commands, bytes int
}

func startStandIn(t *testing.T, info string, answers map[string]string) *standIn {
	s := &standIn{info: info, answers: map[string]string{"ping": "+PONG", "auth": "+OK", "*": "-ERR unknown command"}, began: time.Now(), calls: map[string]int{}}
	for name, answer := range answers {
		s.answers[name] = answer
	}
	s.address = serve(t, s.answer)
	return s
}

func (s *standIn) answer(words []string) (text string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	name := strings.ToLower(words[0])
	s.calls[name]++
	s.bytes += len(encode(words))
	switch text = s.answers[name]; {
	case text != "":
		text += "\r\n"
	case name == "info":
		text = encode(s.section(len(words) > 1))
	default:
		text = s.answers["*"] + "\r\n"
	}
	if text[0] != '-' {
		s.commands++
	}
	s.bytes += len(text)
	return text
}

func (s *standIn) section(commandStats bool) string {
	age := time.Since(s.began)
	figures := strings.NewReplacer("$COMMANDS", fmt.Sprint(s.commands), "$BYTES", fmt.Sprint(s.bytes),
		"$SECONDS", fmt.Sprintf("%f", age.Seconds()), "$MICROS", fmt.Sprint(age.Microseconds()))
	fields := slices.DeleteFunc(strings.Fields(s.info), func(field string) bool { return strings.HasPrefix(field, "cmdstat_") != commandStats })
	return figures.Replace(strings.Join(fields, "\r\n") + "\r\n")
}

func encode(value any) string {
	var items []string
	switch value := value.(type) {
	case string:
		return fmt.Sprintf("$%d\r\n%s\r\n", len(value), value)
	case []string:
		for _, item := range value {
			items = append(items, encode(item))
		}
	case []any:
		for _, item := range value {
			items = append(items, encode(item))
		}
	default:
		return fmt.Sprintf(":%d\r\n", value)
	}
	return fmt.Sprintf("*%d\r\n%s", len(items), strings.Join(items, ""))
}

// set adds fields, which override any of the same names.
func (s *standIn) set(fields string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.info += " " + fields
}

// say gives a command's answer, or with "" restores that of INFO.
func (s *standIn) say(name, answer string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.answers[name] = strings.TrimSuffix(answer, "\r\n")
}

func (s *standIn) count(name string) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.calls[name]
}

func (s *standIn) port() string { return s.address[strings.LastIndexByte(s.address, ':')+1:] }

func collectorOf(t *testing.T, url string) *Collector {
	c, err := New(policy.Collect{URL: url})
	testkit.Must(t, err)
	return c
}

// A collection is a call of Collect that lasts as long as its test.
type collection struct {
	t     *testing.T
	mutex sync.Mutex
	polls []collect.Poll
}

func startCollecting(t *testing.T, c *Collector) *collection {
	all := &collection{t: t}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		c.Collect(ctx, func(p collect.Poll) {
			all.mutex.Lock()
			defer all.mutex.Unlock()
			all.polls = append(all.polls, p)
		})
	})
	t.Cleanup(running.Wait)
	t.Cleanup(cancel)
	return all
}

func (c *collection) all(match func(collect.Poll) bool) []collect.Poll {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(c.polls), func(p collect.Poll) bool { return !match(p) })
}

// await returns at least so many polls.
func (c *collection) await(count int, match func(collect.Poll) bool) (found []collect.Poll) {
	c.t.Helper()
	testkit.Eventually(c.t, testkit.Patience, func() error {
		if found = c.all(match); len(found) < count {
			return fmt.Errorf("%d polls match, want %d, among %+v", len(found), count, c.all(func(p collect.Poll) bool { return !hasProbes(p) }))
		}
		return nil
	})
	return found
}

func hasProbes(p collect.Poll) bool { return len(p.Probes) > 0 }

func hasFailed(p collect.Poll) bool { return p.Err != nil && p.Err != collect.ErrOverdue } //nolint:errorlint // it is never wrapped

func hasFigures(p collect.Poll) bool { return p.Err == nil && !hasProbes(p) }

func blindTo(words string) func(collect.Poll) bool {
	return func(p collect.Poll) bool { return strings.Contains(strings.Join(p.BlindSpots, "\n"), words) }
}

// together runs subtests that mostly wait all at once, however few cores there are.
func together[Case any](t *testing.T, cases map[string]Case, run func(*testing.T, Case)) {
	var running sync.WaitGroup
	for name, c := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(t, c) }) })
	}
	running.Wait()
}

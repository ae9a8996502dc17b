package page

import (
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/measure"
)

const (
	maxNameRunes = 160
	maxLineRunes = 1000
	maxKeyRunes  = 5000 // where a key is given in full
)

// The template escapes HTML. These make visible what escaping would leave hidden.
func name(text string) string { return alert.Printable(text, maxNameRunes) }
func line(text string) string { return alert.Printable(text, maxLineRunes) }

// kindOf returns a change's kind, unless its title begins with it.
func kindOf(kind, title string) string {
	if first, _, _ := strings.Cut(title, " "); strings.EqualFold(first, kind) {
		return ""
	}
	return name(kind)
}

// link returns the address if it is a web page's.
func link(address string) string {
	if u, err := url.Parse(address); err == nil && (u.Scheme == "http" || u.Scheme == "https") {
		return address
	}
	return ""
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }

func number(x float64) string {
	if x < 10 {
		return humanize.Ftoa(math.Round(x*100) / 100)
	}
	return humanize.Commaf(math.Round(x))
}

func amount(x float64, measureName string) string {
	if measureName == measure.Bytes.String() {
		return humanize.Bytes(uint64(x))
	}
	return number(x)
}

// percent never rounds to none or all what is not.
func percent(share float64) string {
	switch {
	case share > 0 && share < 0.005:
		return "<1%"
	case share >= 0.995 && share < 1:
		return ">99%"
	}
	return humanize.Commaf(math.Round(share*100)) + "%"
}

// use words a share of capacity, as a multiple once that reads better.
func use(share float64) string {
	if share >= 2 {
		return humanize.Commaf(math.Round(share*10)/10) + "×"
	}
	return percent(share)
}

func duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0).Round(time.Second); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute), " 0 min")
	}
	return fmt.Sprintf("%d days", d/day)
}

// A clock writes times in UTC, with their date unless it is today's.
type clock struct{ today time.Time }

func reportClock(from, to time.Time) clock {
	if sameDay(from, to) {
		return clock{to}
	}
	return clock{}
}

func (c clock) format(t time.Time) string {
	if sameDay(t, c.today) {
		return t.UTC().Format(time.TimeOnly)
	}
	return t.UTC().Format("2 Jan 15:04:05")
}

func sameDay(x, y time.Time) bool {
	return x.UTC().Format(time.DateOnly) == y.UTC().Format(time.DateOnly)
}

// A part is a position or a length in a drawing, from 0 to 1. The content
// security policy forbids style attributes, so drawings are SVG in percentages.
type part float64

func partOf(x, whole float64) part {
	if whole <= 0 {
		return 0
	}
	return part(min(max(x/whole, 0), 1))
}

func (p part) String() string { return fmt.Sprintf("%.2f%%", float64(p)*100) }

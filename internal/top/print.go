package top

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/logfile"
	"github.com/keyheat/keyheat/sketch"
)

const maxKeyRunes = 200 // in a table

type printer struct {
	opts    Options
	out     *bufio.Writer
	reader  *logfile.Reader
	printed bool
}

type list struct {
	Start        time.Time `json:"start,omitzero"`
	End          time.Time `json:"end,omitzero"`
	Measure      string    `json:"measure"`
	Total        uint64    `json:"total"`
	Records      int64     `json:"records"`
	Rejected     int64     `json:"rejected"`
	DistinctKeys uint64    `json:"distinct_keys"`
	Keys         []listed  `json:"keys"`
}

type listed struct {
	Key    string `json:"key"`
	Base64 string `json:"key_base64,omitempty"`
	Low    uint64 `json:"low"`
	High   uint64 `json:"high"`
}

func (p *printer) flush() error { return p.out.Flush() }

func (p *printer) print(c *count, start, end time.Time) error {
	p.reader.HideProgress()
	distinct, exact := c.distinctKeys()
	l := list{
		Start: start.UTC(), End: end.UTC(), Measure: c.by.String(), Total: c.total,
		Records: c.records, Rejected: c.rejected, DistinctKeys: distinct, Keys: []listed{},
	}
	items := c.keys.Top(p.opts.N)
	if !p.opts.JSON {
		p.table(&l, items, exact)
		return nil
	}
	for _, item := range items {
		text, base64 := alert.SpellKey(item.Key)
		l.Keys = append(l.Keys, listed{Key: text, Base64: base64, Low: item.Low, High: item.High})
	}
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(l)
}

// table leaves its errors for flush to report.
func (p *printer) table(l *list, items []sketch.Item, exact bool) {
	if p.printed {
		fmt.Fprintln(p.out)
	}
	p.printed = true
	if !l.Start.IsZero() {
		const layout = time.DateTime + ".999"
		fmt.Fprintf(p.out, "%s to %s UTC: ", l.Start.Format(layout), l.End.Format(layout))
	}
	distinct := counted(int64(l.DistinctKeys), "distinct key")
	if !exact {
		distinct = "about " + distinct
	}
	fmt.Fprintf(p.out, "%s, %s\n", counted(l.Records, "record"), distinct)
	if len(items) == 0 {
		fmt.Fprintf(p.out, "no key has any %s\n", l.Measure)
		return
	}
	amounts, width := make([]string, len(items)), len(l.Measure)
	for i, item := range items {
		if amounts[i] = humanize.Comma(int64(item.Low)); item.High > item.Low {
			amounts[i] += "-" + humanize.Comma(int64(item.High))
		}
		width = max(width, len(amounts[i]))
	}
	fmt.Fprintf(p.out, "%*s   SHARE  KEY\n", width, strings.ToUpper(l.Measure))
	for i, item := range items {
		share := 100 * float64(item.Low) / float64(l.Total)
		fmt.Fprintf(p.out, "%*s  %5.1f%%  %s\n", width, amounts[i], share, alert.Printable(item.Key, maxKeyRunes))
	}
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

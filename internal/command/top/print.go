package top

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/sketch"
)

const maxKeyRunes = 200 // in a table

type printer struct {
	opts    Options
	out     *bufio.Writer
	reader  Log
	printed bool
	shared  string // the first listed key that has several hosts
}

type list struct {
	Start        time.Time   `json:"start,omitzero"`
	End          time.Time   `json:"end,omitzero"`
	Measure      string      `json:"measure"`
	Of           string      `json:"of,omitempty"` // what Keys holds, if not keys
	Total        json.Number `json:"total"`
	Unnamed      json.Number `json:"unnamed,omitempty"`
	Records      int64       `json:"records"`
	Rejected     int64       `json:"rejected"`
	DistinctKeys uint64      `json:"distinct_keys"`
	Keys         []listed    `json:"keys"`
}

type listed struct {
	Key    string      `json:"key"`
	Base64 string      `json:"key_base64,omitempty"`
	Low    json.Number `json:"low"`
	High   json.Number `json:"high"`
	Location
}

func (p *printer) flush() error { return p.out.Flush() }

func (p *printer) print(c *count, start, end time.Time) error {
	p.reader.HideProgress()
	distinct, exact := c.distinctKeys()
	l := list{
		Start: start.UTC(), End: end.UTC(), Measure: c.by.String(), Total: p.number(c.total),
		Records: c.records, Rejected: c.rejected, DistinctKeys: distinct, Keys: []listed{},
	}
	if p.opts.Of != Keys {
		l.Of = p.opts.Of.String()
	}
	if c.unnamed > 0 {
		l.Unnamed = p.number(c.unnamed)
	}
	items := c.keys.Top(p.opts.N)
	if p.opts.Of == Keys {
		p.shared = cmp.Or(p.shared, c.hosts.firstShared(items))
	}
	if !p.opts.JSON {
		p.table(&l, c, items, exact)
		return nil
	}
	for _, item := range items {
		text, base64 := phrase.SpellKey(item.Key)
		l.Keys = append(l.Keys, listed{Key: text, Base64: base64, Low: p.number(item.Low), High: p.number(item.High), Location: p.locate(item.Key)})
	}
	encoder := json.NewEncoder(p.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(l)
}

func (p *printer) locate(key string) Location {
	if p.opts.Locate == nil || p.opts.Of != Keys {
		return Location{}
	}
	return p.opts.Locate(key)
}

// lastColumns gives the heading and each row. Node and slot follow the key, which so keeps its place.
func (p *printer) lastColumns(items []sketch.Item) []string {
	rows := [][3]string{{strings.ToUpper(p.opts.Of.String())}}
	for _, item := range items {
		at := p.locate(item.Key)
		row := [3]string{phrase.Printable(item.Key, maxKeyRunes), phrase.Printable(at.Node, maxKeyRunes)}
		if at.Node != "" {
			rows[0][1] = "NODE"
		}
		if at.Slot != nil {
			rows[0][2], row[2] = "SLOT", strconv.Itoa(*at.Slot)
		}
		rows = append(rows, row)
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := []string{row[0]}
		for i := 1; i < len(row); i++ {
			if rows[0][i] != "" {
				cells = append(cells, cmp.Or(row[i], "-"))
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	return strings.Split(text.String(), "\n")
}

// number spells an amount exactly. Time is counted in microseconds, and shown in milliseconds.
func (p *printer) number(amount uint64) json.Number {
	if p.opts.By != measure.Time {
		return json.Number(strconv.FormatUint(amount, 10))
	}
	ms := fmt.Sprintf("%d.%03d", amount/measure.MicrosPerMS, amount%measure.MicrosPerMS)
	return json.Number(strings.TrimSuffix(strings.TrimRight(ms, "0"), "."))
}

// grouped is number for a table, where the decimal points line up. Whole drops the fraction of a millisecond.
func (p *printer) grouped(amount uint64, whole bool) string {
	switch {
	case p.opts.By != measure.Time:
		return humanize.Comma(int64(amount))
	case whole:
		return humanize.Comma(int64((amount + measure.MicrosPerMS/2) / measure.MicrosPerMS))
	}
	return fmt.Sprintf("%s.%03d", humanize.Comma(int64(amount/measure.MicrosPerMS)), amount%measure.MicrosPerMS)
}

// table leaves its errors for flush to report.
func (p *printer) table(l *list, c *count, items []sketch.Item, exact bool) {
	if p.printed {
		fmt.Fprintln(p.out)
	}
	p.printed = true
	if !l.Start.IsZero() {
		const layout = time.DateTime + ".999"
		fmt.Fprintf(p.out, "%s to %s UTC: ", l.Start.Format(layout), l.End.Format(layout))
	}
	distinct := counted(int64(l.DistinctKeys), "distinct "+p.opts.Of.String())
	if !exact {
		distinct = "about " + distinct
	}
	fmt.Fprintf(p.out, "%s, %s\n", counted(l.Records, "record"), distinct)
	if len(items) == 0 {
		fmt.Fprintf(p.out, "no %s has any %s\n", p.opts.Of, l.Measure)
		return
	}
	heading := strings.ToUpper(l.Measure)
	if p.opts.By == measure.Time {
		heading += " (MS)"
	}
	amounts, width := make([]string, len(items)), len(heading)
	// Beside whole seconds, microseconds are noise. Bounds are never rounded.
	whole := !slices.ContainsFunc(items, func(item sketch.Item) bool { return item.Low < 1000*measure.MicrosPerMS || item.High > item.Low })
	for i, item := range items {
		amounts[i] = p.grouped(item.Low, whole)
		if item.High > item.Low {
			amounts[i] += "-" + p.grouped(item.High, whole)
		}
		width = max(width, len(amounts[i]))
	}
	names := p.lastColumns(items)
	fmt.Fprintf(p.out, "%*s   SHARE  %s\n", width, heading, names[0])
	for i, item := range items {
		share := 100 * float64(item.Low) / float64(c.total)
		fmt.Fprintf(p.out, "%*s  %5.1f%%  %s\n", width, amounts[i], share, names[i+1])
	}
	if c.unnamed > 0 {
		fmt.Fprintf(p.out, "%.1f%% is in records with no %s\n", 100*measure.Share(c.unnamed, c.total), p.opts.Of)
	}
}

func counted(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

package slacklayout

import (
	"fmt"

	api "github.com/slack-go/slack"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/slack"
	"github.com/keyheat/keyheat/internal/explain/wording"
)

const (
	fullRows     = 10 // with their onset and a link; the rest get a bare line
	rowsPerBlock = 4  // so that the longest lines still fit a text
	maxRows      = 100
	tallyBytes   = 200
)

// Digest gives each incident one line, in the order given, and counts those that do not fit.
func (l Layout) Digest(heading string, incidents []alert.Incident) slack.Message {
	blocks, lines := header(heading), []string{heading}
	rest, room := incidents, maxBlocksJSON-tallyBytes-size(blocks)
	for len(rest) > 0 && len(incidents)-len(rest) < maxRows {
		rows := rest[:1]
		var block api.Block
		if len(incidents)-len(rest) < fullRows {
			block = l.fullRow(rest[0])
		} else {
			rows = rest[:min(len(rest), rowsPerBlock)]
			block = api.NewContextBlock("", plain(maxText, oneLines(rows)...))
		}
		if room -= size([]api.Block{block}); room < 0 {
			break
		}
		blocks, lines, rest = append(blocks, block), append(lines, oneLines(rows)...), rest[len(rows):]
	}
	if len(rest) > 0 {
		tally := fmt.Sprintf("And %d more. keyheat's status page lists those that are firing.", len(rest))
		blocks = append(blocks, paragraph(tally)...)
	}
	return slack.Message{Text: fallback(lines...), Blocks: blocks}
}

func (l Layout) fullRow(in alert.Incident) api.Block {
	when := wording.Onset(&in)
	if in.State == alert.Resolved {
		when = wording.Lasted(&in)
	}
	row := []api.MixedElement{plain(maxText, oneLine(in)+". "+when)}
	for _, link := range []string{l.page(in), l.dashboard(in)} {
		if link != "" {
			row = append(row, markup(link))
		}
	}
	return api.NewContextBlock("", row...)
}

func oneLines(incidents []alert.Incident) []string {
	lines := make([]string, len(incidents))
	for i, in := range incidents {
		lines[i] = oneLine(in)
	}
	return lines
}

package page

import (
	"fmt"
	"strings"
)

// A tread is one level part of a chart's line.
type tread struct {
	from, to, height part
	joined           bool // to the one before
}

// stairs draws treads as an SVG path, in a box of 1,000 by 100. An area starts and ends on the floor, wherever it is broken.
func stairs(treads []tread, area bool) string {
	var d strings.Builder
	for i, t := range treads {
		x, y := 1000*float64(t.from), 100*float64(1-t.height)
		switch {
		case i > 0 && t.joined:
			fmt.Fprintf(&d, "V%.1f", y)
		case area:
			fmt.Fprintf(&d, "M%.1f 100V%.1f", x, y)
		default:
			fmt.Fprintf(&d, "M%.1f %.1f", x, y)
		}
		fmt.Fprintf(&d, "H%.1f", 1000*float64(t.to))
		if area && (i+1 == len(treads) || !treads[i+1].joined) {
			d.WriteString("V100")
		}
	}
	return d.String()
}

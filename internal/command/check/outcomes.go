package check

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
)

// outcomes count what came of one topic's records.
type outcomes struct{ accepted, rejected int64 }

func outcomesOf(topics map[string]*outcomes, name string) *outcomes {
	if topics[name] == nil {
		topics[name] = new(outcomes)
	}
	return topics[name]
}

// mostlyRejected judges each topic alone, so that a good one cannot hide one that is misread.
func mostlyRejected(topics map[string]*outcomes, cause error) (err error) {
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		if t := topics[name]; t.rejected > t.accepted {
			err = errors.Join(err, fmt.Errorf("most of topic %s is rejected, %s of %s records: %w",
				name, humanize.Comma(t.rejected), humanize.Comma(t.rejected+t.accepted), cause))
		}
	}
	return err
}

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

func TestCommittedDashboardsAreCurrent(t *testing.T) {
	files, err := render()
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date (%v): run go -C dashboards/generate run .", path, err)
		}
	}
}

// The SDK places panels without checking that they fit.
func TestPanelsFitTheGridWithoutOverlapping(t *testing.T) {
	files, err := render()
	if err != nil {
		t.Fatal(err)
	}
	for path, text := range files {
		var parsed struct {
			Panels []struct {
				Title   string
				GridPos struct{ X, Y, W, H int }
			}
		}
		if err := json.Unmarshal(text, &parsed); err != nil {
			t.Fatal(err)
		}
		for i, p := range parsed.Panels {
			a := p.GridPos
			if a.W == 0 || a.H == 0 || a.X+a.W > whole {
				t.Errorf("%s: %q is at %+v", path, p.Title, a)
			}
			for _, q := range parsed.Panels[:i] {
				if b := q.GridPos; a.X < b.X+b.W && b.X < a.X+a.W && a.Y < b.Y+b.H && b.Y < a.Y+a.H {
					t.Errorf("%s: %q overlaps %q", path, p.Title, q.Title)
				}
			}
		}
	}
}

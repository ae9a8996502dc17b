// Generate writes keyheat's Grafana dashboards. It is a module of its own, to
// keep the foundation SDK out of the product. Run it with
//
//	go -C dashboards/generate run .
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const folder = "../grafana/dashboards"

//nolint:staticcheck // the classic model is the one that older Grafana servers can load too
type model = dashboard.Dashboard

func main() {
	files, err := render()
	if err != nil {
		log.Fatal(err)
	}
	for path, text := range files {
		if err := os.WriteFile(path, text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// render returns each dashboard's JSON by its path.
func render() (map[string][]byte, error) {
	files := map[string][]byte{}
	for name, builder := range map[string]cog.Builder[model]{"hot-keys.json": hotKeys(), "health.json": health()} {
		built, err := builder.Build()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		finish(&built)
		text, err := json.MarshalIndent(built, "", "  ")
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		files[filepath.Join(folder, name)] = append(text, '\n')
	}
	return files, nil
}

// finish numbers the panels, and takes links and annotations out of the menu
// where the SDK hides them.
func finish(d *model) {
	for i, entry := range d.Panels {
		if entry.Panel != nil {
			entry.Panel.Id = new(uint32(i + 1))
		} else {
			entry.RowPanel.Id = uint32(i + 1)
		}
	}
	for i := range d.Links {
		d.Links[i].Placement = nil
	}
	for i := range d.Annotations.List {
		d.Annotations.List[i].Placement = nil
	}
}

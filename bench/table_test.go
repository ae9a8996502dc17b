package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

// Each side of a comparison runs this often, taking turns, and the medians are compared.
const rounds = 5

var table []string

func row(work, beside, format string, args ...any) {
	table = append(table, fmt.Sprintf("| %s | %s | %s |", work, beside, fmt.Sprintf(format, args...)))
}

func TestMain(m *testing.M) {
	if broker := os.Getenv(discardFrom); broker != "" {
		os.Exit(discard(broker, os.Args[1:]))
	}
	code := m.Run()
	if len(table) > 0 {
		fmt.Printf("\n| work | beside | result |\n|---|---|---|\n%s\n", strings.Join(table, "\n"))
	}
	os.Exit(code)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

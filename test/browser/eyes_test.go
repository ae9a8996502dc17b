//go:build integration

package browser

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/keyheat/keyheat/internal/testkit"
)

func tryEval[T any](b *tab, script string) (T, error) {
	return perform(b, chromedp.Evaluate[T](script, func(p *runtime.EvaluateParams) { p.AwaitPromise = new(true) }))
}

// eval returns a script's value, or that of its promise.
func eval[T any](b *tab, script string) T {
	b.t.Helper()
	value, err := tryEval[T](b, script)
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return value
}

func (b *tab) run(script string) {
	b.t.Helper()
	eval[chromedp.Void](b, script)
}

func literal(text string) string {
	quoted, _ := json.Marshal(text) // a string always can be
	return string(quoted)
}

// element is a script for the first that matches.
func element(selector string) string { return "document.querySelector(" + literal(selector) + ")" }

func elements(selector string) string {
	return "[...document.querySelectorAll(" + literal(selector) + ")]"
}

// await waits until a script's value is truthy. It may throw until then.
func (b *tab) await(script string) {
	b.t.Helper()
	testkit.Eventually(b.t, patience, func() error {
		if holds, err := tryEval[bool](b, "Boolean("+script+")"); !holds {
			page, _ := tryEval[string](b, "document.body.innerText")
			return fmt.Errorf("want %s (%v), on this page:\n%.3000s", script, err, page) //nolint:errorlint // it may be nil
		}
		return nil
	})
}

func (b *tab) awaitText(selector, part string) {
	b.t.Helper()
	b.await(element(selector) + ".innerText.includes(" + literal(part) + ")")
}

func (b *tab) url() *url.URL {
	b.t.Helper()
	address, err := url.Parse(eval[string](b, "location.href"))
	testkit.Must(b.t, err)
	return address
}

func (b *tab) title() string {
	b.t.Helper()
	return eval[string](b, "document.title")
}

// text is what the reader can see of the first element that matches.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return eval[string](b, element(selector)+".innerText")
}

func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return eval[[]string](b, elements(selector)+".map((e) => e.innerText ?? e.textContent)")
}

func (b *tab) count(selector string) int {
	b.t.Helper()
	return eval[int](b, elements(selector)+".length")
}

// A box is measured from the screen's corner.
type box struct {
	Top    float64 `json:"top"`
	Bottom float64 `json:"bottom"`
	Left   float64 `json:"left"`
	Right  float64 `json:"right"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

func (b *tab) box(selector string) box {
	b.t.Helper()
	return eval[box](b, element(selector)+".getBoundingClientRect().toJSON()")
}

// onScreen reports whether all of an element's height can be seen without scrolling.
func (b *tab) onScreen(selector string) bool {
	b.t.Helper()
	at := b.box(selector)
	return at.Height > 0 && at.Top >= 0 && at.Bottom <= float64(b.height)
}

// wantText takes any run of white space for one space.
func (b *tab) wantText(selector string, parts ...string) {
	b.t.Helper()
	b.checkText(selector, parts, true)
}

func (b *tab) wantNoText(selector string, parts ...string) {
	b.t.Helper()
	b.checkText(selector, parts, false)
}

func (b *tab) checkText(selector string, parts []string, want bool) {
	b.t.Helper()
	text := strings.Join(strings.Fields(b.text(selector)), " ")
	for _, part := range parts {
		if strings.Contains(text, part) != want {
			b.t.Errorf("want %q in %s: %t, and it reads: %.3000s", part, selector, want, text)
		}
	}
}

// wantSound checks what must hold of every page.
func (b *tab) wantSound() {
	b.t.Helper()
	if width := eval[int64](b, "document.documentElement.scrollWidth"); width > b.width {
		b.t.Errorf("the page is %d pixels wide", width)
	}
	if b.count("img") > 0 || strings.Contains(b.text("body"), "\u202e") {
		b.t.Error("a stranger's text has not stayed text")
	}
	if problems := eval[[]string](b, "seen.problems"); len(problems) > 0 {
		b.t.Errorf("the browser reports %q", problems)
	}
}

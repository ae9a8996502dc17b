//go:build integration

package browser

import (
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/keyheat/keyheat/internal/testkit"
)

// open returns the answer's status.
func (b *tab) open(address string) int {
	b.t.Helper()
	b.navigates(func() { call(b, page.Navigate, page.NavigateParams{URL: address}) })
	return eval[int](b, `performance.getEntriesByType("navigation")[0].responseStatus`)
}

// navigates waits for the page to which an action leads.
func (b *tab) navigates(action func()) {
	b.t.Helper()
	left := eval[string](b, "String(window.seen?.page)")
	action()
	b.await(`String(seen.page) !== ` + literal(left) + ` && document.readyState === "complete"`)
}

func (b *tab) follow(selector string) {
	b.t.Helper()
	b.navigates(func() { b.click(selector) })
}

func (b *tab) back() {
	b.t.Helper()
	b.navigates(func() { b.run("setTimeout(() => history.back())") })
}

// update has the page refresh itself now, and waits until it has.
func (b *tab) update() {
	b.t.Helper()
	b.run(`new Promise((done) => {
		document.addEventListener("keyheat:refreshed", () => done(), { once: true });
		document.dispatchEvent(new Event("keyheat:changed"));
	})`)
}

// scrollTo puts an element at the top of the screen.
func (b *tab) scrollTo(selector string) {
	b.t.Helper()
	b.run(element(selector) + ".scrollIntoView()")
	b.settle()
}

// settle waits until what has changed is drawn, since input goes to what is drawn.
func (b *tab) settle() {
	b.t.Helper()
	b.run("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done())))")
}

type point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// aim finds a point some way across an element's first line, and scrolls only if that is out of sight.
func (b *tab) aim(selector string, across float64) point {
	b.t.Helper()
	b.await(element(selector) + ".getClientRects().length")
	find := fmt.Sprintf("((r) => ({ x: r.left + %v * r.width, y: r.top + r.height / 2 }))(%s.getClientRects()[0])", across, element(selector))
	if at := eval[point](b, find); at.Y < 1 || at.Y >= float64(b.height-1) || at.X < 0 || at.X >= float64(b.width) {
		b.run(element(selector) + `.scrollIntoView({ block: "center" })`)
	}
	b.settle()
	return eval[point](b, find)
}

// click is a tap on a phone.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.clickAt(selector, 0.5)
}

func (b *tab) clickAt(selector string, across float64) {
	b.t.Helper()
	b.strike(selector, across, 1)
}

func (b *tab) doubleClick(selector string) {
	b.t.Helper()
	b.strike(selector, 0.5, 2)
}

func (b *tab) strike(selector string, across float64, times int64) {
	b.t.Helper()
	at := b.aim(selector, across)
	const clicks = "`${seen.page} ${seen.clicks}`"
	before, disabled := eval[string](b, clicks), eval[bool](b, element(selector)+`.matches(":disabled")`)
	b.strikeAt(at, times)
	if !disabled { // a tap becomes a click a moment later
		b.await(clicks + " !== " + literal(before))
	}
}

func (b *tab) strikeAt(at point, times int64) {
	b.t.Helper()
	for n := range times {
		if b.touch {
			call(b, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: at.X, Y: at.Y}}})
			call(b, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}})
		} else {
			call(b, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mousePressed", X: at.X, Y: at.Y, Button: "left", ClickCount: n + 1})
			call(b, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mouseReleased", X: at.X, Y: at.Y, Button: "left", ClickCount: n + 1})
		}
	}
}

func (b *tab) hover(selector string) {
	b.t.Helper()
	at := b.aim(selector, 0.5)
	call(b, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mouseMoved", X: at.X, Y: at.Y})
	b.settle()
}

// press types text, or the keys of package kb, into whatever has the focus.
func (b *tab) press(keys string) {
	b.t.Helper()
	_, err := perform(b, chromedp.KeyEvent(keys))
	testkit.Must(b.t, err)
}

// fill types over what a field holds.
func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.click(selector)
	b.run(element(selector) + ".select()")
	b.press(kb.Backspace + text)
}

// paste is fill for a text that is too long to type.
func (b *tab) paste(selector, text string) {
	b.t.Helper()
	b.fill(selector, "")
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

// choose moves a menu to an option with the arrow keys.
func (b *tab) choose(selector, value string) {
	b.t.Helper()
	menu := element(selector)
	index := eval[int](b, "[..."+menu+".options].findIndex((option) => option.value === "+literal(value)+")")
	b.run(menu + ".focus()")
	b.press(kb.Home)
	for range index {
		b.press(kb.ArrowDown)
	}
	if chosen := eval[string](b, menu+".value"); chosen != value {
		b.t.Fatalf("%s is at %q, and cannot be moved to %q", selector, chosen, value)
	}
}

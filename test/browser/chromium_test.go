//go:build integration

package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/keyheat/keyheat/internal/testkit"
)

// patience is for what takes a page a moment, on a loaded machine.
const patience = 30 * time.Second

// chromium is the one process that all tests share.
var chromium context.Context

func TestMain(m *testing.M) {
	// The tests of a restart mostly wait, and must not keep the others from running.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-smooth-scrolling", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	defer release()
	var quit context.CancelFunc
	chromium, quit = chromedp.NewContext(allocator)
	defer quit()
	if err := chromedp.Do(chromium); err != nil {
		panic(fmt.Sprint("cannot start chromium: ", err))
	}
	m.Run()
}

type screen struct {
	width, height int64
	touch         bool
}

var (
	phone   = screen{390, 844, true}
	desktop = screen{1280, 800, false}
)

// A tab has a profile of its own, so it starts with no password and no storage.
type tab struct {
	screen
	t   *testing.T
	ctx context.Context

	password atomic.Pointer[string]
	prompted atomic.Int32
}

func atBothWidths(t *testing.T, test func(*testing.T, *tab)) {
	t.Parallel()
	for _, s := range []screen{phone, desktop} {
		t.Run(strconv.FormatInt(s.width, 10), func(t *testing.T) {
			t.Parallel()
			test(t, newTab(t, s))
		})
	}
}

// observer runs before each page's own script.
const observer = `
	window.seen = { problems: [], clicks: 0, page: Math.random() };
	addEventListener("click", () => seen.clicks++, true);
	addEventListener("error", (event) => seen.problems.push(event.message));
	addEventListener("unhandledrejection", (event) => seen.problems.push(String(event.reason)));
	addEventListener("securitypolicyviolation", (event) => seen.problems.push("blocked by " + event.violatedDirective));`

func newTab(t *testing.T, s screen) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)
	testkit.Must(t, chromedp.Do(ctx))
	b := &tab{screen: s, t: t, ctx: ctx}
	call(b, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: s.width, Height: s.height, DeviceScaleFactor: 1, Mobile: s.touch})
	call(b, emulation.SetTouchEmulationEnabled, emulation.SetTouchEmulationEnabledParams{Enabled: s.touch})
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	call(b, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: observer})
	b.attendPrompts()
	return b
}

func call[P, R any](b *tab, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Call(ctx, command, params)
	testkit.Must(b.t, err)
	return result
}

func perform[T any](b *tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// answerPrompt says what the reader types when the browser asks for a password. Until then, they cancel.
func (b *tab) answerPrompt(token string) { b.password.Store(&token) }

func (b *tab) prompts() int { return int(b.prompted.Load()) }

// attendPrompts drops errors, which come when a page is left with a request under way.
func (b *tab) attendPrompts() {
	b.t.Helper()
	requests, challenges := chromedp.Events(b.ctx, fetch.RequestPaused), chromedp.Events(b.ctx, fetch.AuthRequired)
	go func() {
		for request, err := range requests {
			if err == nil {
				_, _ = chromedp.Call(b.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: request.RequestID})
			}
		}
	}()
	go func() {
		var answered fetch.RequestID // a second prompt for it means that the password is wrong
		for challenge, err := range challenges {
			if err != nil {
				return
			}
			b.prompted.Add(1)
			answer := &fetch.AuthChallengeResponse{Response: "CancelAuth"}
			if password := b.password.Load(); password != nil && challenge.RequestID != answered {
				answer, answered = &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Password: *password}, challenge.RequestID
			}
			_, _ = chromedp.Call(b.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: challenge.RequestID, AuthChallengeResponse: answer})
		}
	}()
	call(b, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
}

// screenshot pictures the whole page, light and dark, if KEYHEAT_SCREENSHOTS names a folder.
func (b *tab) screenshot(name string) {
	b.t.Helper()
	folder := os.Getenv("KEYHEAT_SCREENSHOTS")
	if folder == "" {
		return
	}
	testkit.Must(b.t, os.MkdirAll(folder, 0o755))
	for _, scheme := range []string{"dark", "light"} {
		call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		picture, err := perform(b, chromedp.FullScreenshot(100))
		testkit.Must(b.t, err)
		testkit.Must(b.t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, b.width, scheme)), picture, 0o644))
	}
}

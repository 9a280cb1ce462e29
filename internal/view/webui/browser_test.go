package webui_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// tab is a page in a headless Chromium that can reach only loopback.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// skippableWaits lets a test end the page's long timers, which are its time-outs, in place of waiting for them.
const skippableWaits = `{
	const waits = new Map(), set = setTimeout, clear = clearTimeout;
	window.setTimeout = (run, delay) => {
		const id = set(() => (waits.delete(id), run()), delay);
		if (delay >= 10000) waits.set(id, run);
		return id;
	};
	window.clearTimeout = (id) => (waits.delete(id), clear(id));
	window.skipWaits = () => [...waits].forEach(([id, run]) => (clearTimeout(id), run()));
}`

// open fails the test if the page ever writes to the console, as Chromium does for an exception, a failed
// request and a breach of the content security policy. A request may fail with 401, or as the test expects.
func open(t *testing.T, url string, expected ...string) tab {
	t.Helper()
	testkit.Slow(t)
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		testkit.Missing(t, "needs chromium on PATH")
	}
	// Not t.Context, which ends before the browser can be closed in good order.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 10*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium),
		chromedp.DisableGPU,
		chromedp.WindowSize(1200, 800),
		chromedp.StartTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("no-first-run", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-sync", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)

	console, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range console {
			if err != nil {
				return
			}
			mentions := func(text string) bool { return strings.Contains(message.Text, text) }
			if message.Source != "network" || !mentions("401") && !slices.ContainsFunc(expected, mentions) {
				t.Errorf("console: %v", message)
			}
		}
	}()
	t.Cleanup(func() { cancel(); <-drained })

	page := tab{t, ctx}
	_, err = chromedp.Call(ctx, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: skippableWaits})
	must(t, err)
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	must(t, err)
	page.do(chromedp.Navigate(url))
	return page
}

// anyFailure, given to open, lets every request fail.
const anyFailure = "Failed to load resource"

func (p tab) resize(width int64) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(width, 800))
	p.awaits("innerWidth", fmt.Sprint(width))
}

func (p tab) useToken(token string) {
	p.t.Helper()
	p.click("#token-button")
	p.press(token + kb.Enter)
	p.shows("#token-button", "Forget token")
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, steps...); err != nil {
		p.t.Fatal(err)
	}
}

// press sends each character with its key, as a keyboard does. chromedp.KeyEvent
// sends it apart, and so types it even if the page has claimed the key.
func (p tab) press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		down.Text = events[1].Text
		for _, event := range []*input.DispatchKeyEventParams{down, up} {
			if _, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, *event); err != nil {
				p.t.Fatal(err)
			}
		}
	}
}

func (p tab) click(selector string) {
	p.t.Helper()
	// In one step, since a live update can move an element between aiming at it and pressing.
	p.awaits(fmt.Sprintf(`((e) => {
		e?.scrollIntoView({block: "nearest"});
		const box = e?.getClientRects()[0];
		if (!box || !e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
		e.focus();
		e.click();
		return true;
	})(document.querySelector(%q))`, selector), "true")
}

// eval returns the value of a JavaScript expression, as a string.
func (p tab) eval(expression string) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (p tab) awaits(expression, want string) {
	p.t.Helper()
	testkit.Eventually(p.t, func() error {
		if got := p.eval(expression); got != want {
			return fmt.Errorf("%s is %q, want %q; the page reads:\n%.1500s", expression, got, want, p.eval("document.body.innerText"))
		}
		return nil
	})
}

// shows waits until the elements that match have exactly these texts.
func (p tab) shows(selector string, texts ...string) {
	p.t.Helper()
	p.awaits(fmt.Sprintf("[...document.querySelectorAll(%q)].map((e) => e.textContent).join('|')", selector), strings.Join(texts, "|"))
}

func (p tab) says(text string) {
	p.t.Helper()
	p.awaits(fmt.Sprintf("document.body.innerText.includes(%q)", text), "true")
}

func (p tab) lacks(text string) {
	p.t.Helper()
	p.awaits(fmt.Sprintf("document.body.innerText.includes(%q)", text), "false")
}

// isUnclipped waits until the page is no wider than its window, and no element that matches is hidden or cut.
func (p tab) isUnclipped(selector string) {
	p.t.Helper()
	p.awaits("document.documentElement.scrollWidth <= innerWidth", "true")
	p.awaits(fmt.Sprintf(`((all) => all.length > 0 && all.every((e) =>
		e.checkVisibility() && e.getBoundingClientRect().right <= innerWidth && e.scrollWidth <= e.clientWidth + 1
	))([...document.querySelectorAll(%q)])`, selector), "true")
}

package webui_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node"
)

// serve mounts a node's bridge under a path, which only relative URLs survive, and returns the page's URL.
func serve(t *testing.T, n *node.Node, cfg httpbridge.Options) string {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle("/under/a/path/", http.StripPrefix("/under/a/path", httpbridge.New(n, cfg)))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/under/a/path/"
}

// tab is a page in a headless Chromium that can reach only loopback.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// open fails the test if the page ever writes to the console, as Chromium does for an
// exception, a failed request and a breach of the content security policy. A 401 is allowed.
func open(t *testing.T, url string) tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		testkit.Missing(t, "needs chromium on PATH")
	}
	// Not t.Context, which ends before the browser can be closed in good order.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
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
			if message.Source != "network" || !strings.Contains(message.Text, "401") {
				t.Errorf("console: %v", message)
			}
		}
	}()
	t.Cleanup(func() { cancel(); <-drained })

	page := tab{t, ctx}
	page.do(chromedp.Navigate(url))
	return page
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
	p.awaits(fmt.Sprintf("document.querySelector(%q) !== null", selector), "true")
	p.do(chromedp.Click(chromedp.CSS(selector)))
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

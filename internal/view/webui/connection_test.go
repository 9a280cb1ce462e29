package webui_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const outOfDate = "The node does not answer. What you see may be out of date."

// withSecret returns a node with a public and a private skill, and a token named reader.
func withSecret(t *testing.T) (n *node.Node, token string) {
	t.Helper()
	n = testnet.Start(t, node.Config{})
	testnet.Publish(t, n, testnet.Descriptor("open", skill.API, skill.Public), testnet.Descriptor("secret", skill.API, skill.Private))
	token, err := n.AddToken("reader", "")
	must(t, err)
	return n, token
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFrozenNodeIsNotLive(t *testing.T) {
	n, token := withSecret(t)
	site := newSite(t, n, httpbridge.Options{})
	page := open(t, site.url, anyFailure)
	page.useToken(token)
	page.shows(".row-link", "Skill open", "Skill secret")
	page.shows("#live", "Live")

	thaw := site.hold("/")
	must(t, n.RevokeToken("reader"))
	page.awaits("(skipWaits(), document.querySelector('#notices').textContent)", outOfDate)
	page.shows("#live", "Not live")

	thaw()
	page.shows(".row-link", "Skill open")
	page.shows("#live", "Live")
}

func TestAMissedHeartbeatShows(t *testing.T) {
	n, _ := withSecret(t)
	site := newSite(t, n, httpbridge.Options{})
	page := open(t, site.url, anyFailure)
	page.shows("#live", "Live")

	release := site.hold("/events")
	page.eval("skipWaits()")
	page.says("Changes are not arriving as they happen")
	testnet.PublishIDs(t, n, "polled")
	page.says("Skill polled")
	page.shows("#live", "Not live")

	release()
	page.shows("#live, .notice", "Live")
}

func TestWhatIsShownOutlastsTheNode(t *testing.T) {
	site := newSite(t, testnet.Start(t, node.Config{SkillsDir: examples()}), httpbridge.Options{})
	page := open(t, site.url, anyFailure)
	page.shows(".summary p", "8 skills")

	site.setDown(true)
	page.press("/transl")
	page.shows(".notice", outOfDate)
	page.press("ate")
	page.awaits("document.activeElement.value", "translate")
	page.shows(".summary p", "8 skills")
	site.setDown(false)
	page.shows(".row-link", "Translate text")

	page.click(".row-link")
	page.shows("[data-key=Inputs] .signature code", "text", "target", "source")
	site.setDown(true)
	page.shows(".notice", outOfDate)
	page.shows("[data-key=Inputs] .signature code", "text", "target", "source")
	page.eval("history.back()")
	page.shows(".row-link", "Translate text")
}

func TestALockedNodeIsLockedAfterARestart(t *testing.T) {
	n, token := withSecret(t)
	site := newSite(t, n, httpbridge.Options{RequireToken: true})
	page := open(t, site.url, anyFailure)
	page.click("#token-cancel")
	page.says("This node asks for a token")

	site.setDown(true)
	page.says("The node does not answer")
	site.setDown(false)
	page.says("This node asks for a token")
	page.useToken(token)
	page.shows(".row-link", "Skill open", "Skill secret")
}

func TestARevokedTokenDoesNotLockAnOpenNode(t *testing.T) {
	n, token := withSecret(t)
	page := open(t, serve(t, n, httpbridge.Options{}))
	page.useToken(token)
	page.shows(".row-link", "Skill open", "Skill secret")

	must(t, n.RevokeToken("reader"))
	page.says("no longer accepts your token")
	page.shows(".row-link, dialog[open], #token-button", "Use a token", "Skill open")
	page.click(".notice button")
	page.shows(".row-link, .notice", "Skill open")
}

func TestACancelledTokenIsNotUsed(t *testing.T) {
	n, token := withSecret(t)
	site := newSite(t, n, httpbridge.Options{})
	page := open(t, site.url, anyFailure)
	page.shows(".row-link", "Skill open")

	release := site.hold("/status")
	page.click("#token-button")
	page.press(token + kb.Enter)
	page.says("Checking…")
	page.click("#token-cancel")
	release()

	testnet.PublishIDs(t, n, "later")
	page.shows("#token-button, .row-link", "Use a token", "Skill later", "Skill open")
}

func TestATokenOutlastsASecondEnterAndLeavesNothingBehind(t *testing.T) {
	n, token := withSecret(t)
	page := open(t, serve(t, n, httpbridge.Options{}))
	page.useToken(token)
	page.press(kb.Enter)
	page.click(".row[data-key$=secret] .row-link")
	page.shows("h1, #token-button", "Forget token", "Skill secret")
	page.click("#nav-status")
	const stored = "JSON.stringify(sessionStorage).includes('secret')"
	page.awaits(stored, "true")

	page.click("#token-button")
	page.awaits(stored, "false")
}

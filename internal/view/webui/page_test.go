package webui_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func examples() string { return filepath.Join(testkit.Root(), "examples", "skills") }

func TestSearchOpenAndFollowByKeyboard(t *testing.T) {
	near := testnet.Start(t, node.Config{})
	far := testnet.Start(t, node.Config{SkillsDir: examples()}, near)
	page := open(t, serve(t, near, httpbridge.Options{}))
	page.shows(".summary p", "8 skills")

	page.press("/transl")
	page.shows(".row-link", "Translate text")
	page.awaits("location.hash", "#/?q=transl")
	page.press(" ") // the word is now whole, and no skill has it
	page.says("No skill matches")
	page.press(kb.Backspace)
	page.shows(".row-link", "Translate text")

	page.press(kb.ArrowDown + kb.Enter)
	page.shows("h1:focus", "Translate text")
	page.shows("[data-key=Inputs] .signature code", "text", "target", "source")
	page.says("https://api.example.com/v1/translate")
	page.says("/under/a/path/peers/" + far.PeerID() + "/skills/com.example.translate-v1/descriptor.json")
	page.shows("aside .trust", "unverified")

	page.eval("history.back()")
	page.shows(".row-link", "Translate text")
	page.do(chromedp.Reload())
	page.awaits("document.querySelector('#search')?.value", "transl")
	page.shows("#live", "Live")

	page.eval("window.notReloaded = true")
	testnet.PublishIDs(t, far, "translit")
	page.shows(".summary p", "2 skills")
	page.says("Skill translit")
	if err := far.Withdraw("translit"); err != nil {
		t.Fatal(err)
	}
	page.shows(".row-link", "Translate text")
	page.awaits("window.notReloaded", "true")
}

func TestFiltersAndTheNetworkView(t *testing.T) {
	near := testnet.Start(t, node.Config{Name: "Near"})
	page := open(t, serve(t, near, httpbridge.Options{}))
	page.shows("h1", "No skills yet")
	page.says("skillnode serve --peer " + near.Addrs()[0])

	far := testnet.Start(t, node.Config{Name: "Far", SkillsDir: examples()}, near)
	testnet.PublishIDs(t, near, "own")
	page.shows(".summary p", "9 skills")
	page.click(".pill[data-key=task]")
	page.shows(".row .type", "Task", "Task")
	page.click(".row .tag[data-key=refund]")
	page.shows(".row-link", "Approve a refund")

	page.click("#nav-network")
	page.shows(".picture .claim", "Near", "Far")
	page.shows(".picture .caption", "1 skill · this node", "8 skills · unverified")
	page.awaits("document.querySelectorAll('.picture line.connected').length", "1")
	page.press("/" + far.PeerID()[40:])
	page.shows("tbody .claim", "Far")
	page.press(kb.ArrowDown + kb.Enter)
	page.shows(".summary p", "8 skills")
	page.awaits("document.querySelector('#search').value", "")
}

func TestPeersTextStaysText(t *testing.T) {
	const markup = `<img src=x onerror="alert(1)">`
	near := testnet.Start(t, node.Config{})
	far := testnet.Start(t, node.Config{Name: markup}, near)
	d := testnet.Descriptor(`a/../b?c#d%2F&<e> +`, skill.API, skill.Public)
	d.Name, d.Description, d.Tags, d.Provider.Name = markup, markup, []string{"<b>tag</b>"}, markup
	d.Inputs = []skill.Parameter{{Name: markup, Type: "string", Description: markup}}
	d.DocumentationURL = "javascript:alert(1)"
	d.Provider.URL = "https://provider.invalid/"
	testnet.Publish(t, far, d)
	page := open(t, serve(t, near, httpbridge.Options{}))
	const injected = "document.querySelectorAll('main img, main b').length"

	page.shows(".row-link, .row-text, .row .claim", markup, markup, markup)
	page.awaits(injected, "0")
	page.click(".row-link")
	page.shows("h1, .signature code", markup, markup)
	page.says(d.DocumentationURL)
	page.awaits("[...document.links].every((a) => /^https?:$/.test(a.protocol))", "true")
	page.shows("a[href^='https://']", d.Provider.URL)
	page.awaits(injected, "0")
	page.click("#nav-network")
	page.shows("tbody tr:first-child .claim", markup)
	page.awaits(injected, "0")
}

func TestOnlyAProvenOriginLooksVerified(t *testing.T) {
	near := testnet.Start(t, node.Config{VerifyOrigins: new(true), AllowPrivateOrigins: true})
	mux := http.NewServeMux()
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	owner := testnet.Start(t, node.Config{PublicURL: site.URL}, near)
	mux.Handle("/", httpbridge.New(owner, httpbridge.Options{}))
	impostor := testnet.Start(t, node.Config{PublicURL: site.URL, Name: "✓ " + site.URL}, near)
	testnet.PublishIDs(t, owner, "a")
	testnet.PublishIDs(t, impostor, "b")

	page := open(t, serve(t, near, httpbridge.Options{}))
	page.shows(".row .trust", "verified origin "+site.URL, "unverified")
	page.click("#nav-network")
	page.shows(".picture [data-key='"+owner.PeerID()+"'] :is(.claim, .caption)", "1 skill · verified")
	page.shows(".picture [data-key='"+impostor.PeerID()+"'] :is(.origin, .caption)", "1 skill · unverified")
}

func TestALinkIsShownButNotFetched(t *testing.T) {
	url := serve(t, testnet.Start(t, node.Config{SkillsDir: examples()}), httpbridge.Options{})
	page := open(t, url+"#/?q=geocode")
	page.click(".row-link")
	page.says("The descriptor is on another site")
	page.shows("a.url", "https://maps.example.com/skills/geocode/descriptor.json")
	page.awaits("performance.getEntries().some((e) => e.name.endsWith('descriptor.json'))", "false")
}

func TestPrivateSkillsComeAndGoWithTheToken(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	testnet.Publish(t, n, testnet.Descriptor("open", skill.API, skill.Public), testnet.Descriptor("secret", skill.API, skill.Private))
	page := open(t, serve(t, n, httpbridge.Options{}))
	page.shows(".row-link", "Skill open")

	page.click("#token-button")
	page.press("wrong" + kb.Enter)
	page.says("does not accept that token")
	page.press(n.OwnerToken() + kb.Enter)
	page.shows(".row-link", "Skill open", "Skill secret")
	page.do(chromedp.Reload())
	page.shows(".row-link", "Skill open", "Skill secret")
	if kept := page.eval("[location, document.cookie, JSON.stringify(localStorage), performance.getEntries().map((e) => e.name)]"); strings.Contains(kept, n.OwnerToken()) {
		t.Errorf("the token is outside sessionStorage: %s", kept)
	}

	page.click("#token-button")
	page.shows(".row-link", "Skill open")
	page.awaits("JSON.stringify(sessionStorage).includes('skn_')", "false")
}

func TestAClosedBridgeAsksForAToken(t *testing.T) {
	n := testnet.Start(t, node.Config{NetworkKey: node.NewNetworkKey()})
	testnet.PublishIDs(t, n, "inside")
	token, err := n.AddToken("reader", "")
	if err != nil {
		t.Fatal(err)
	}
	page := open(t, serve(t, n, httpbridge.Options{RequireToken: true})+"#/network")
	page.awaits("document.activeElement.id", "token-input")
	page.press(token + kb.Enter)
	page.says("--network-key")
	page.shows("#live", "Live")

	if err := n.RevokeToken("reader"); err != nil {
		t.Fatal(err)
	}
	page.says("no longer accepts your token")
	page.says("This node asks for a token")
	page.shows("table, .picture")
}

func TestARestrictedDescriptorAsksForAToken(t *testing.T) {
	n := testnet.Start(t, node.Config{Edition: skill.SignedEdition, PublicURL: "https://skills.invalid"})
	d := testnet.Descriptor("guarded", skill.API, skill.Restricted)
	d.Auth = skill.Auth{Type: "api_key", Header: "X-Key"}
	testnet.Publish(t, n, d)
	page := open(t, serve(t, n, httpbridge.Options{}))
	page.click(".row-link")
	page.click(".message [data-action=token]")
	page.press(n.OwnerToken() + kb.Enter)
	page.says("X-Key")
}

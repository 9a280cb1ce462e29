package webui_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func numbered(prefix string, count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprintf("%s%03d", prefix, i))
	}
	return ids
}

// topOf is an expression for how far down the window the row of a skill is. Scrolling is by whole pixels.
func topOf(id string) string {
	return fmt.Sprintf(`document.querySelector(".row[data-key$=' %s']")?.getBoundingClientRect().top`, id)
}

func (p tab) awaitsNear(expression, want string) {
	p.t.Helper()
	p.awaits(fmt.Sprintf("Math.abs(%s - %s) <= 1", expression, want), "true")
}

func TestEveryPageCostsTheSame(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	testnet.PublishIDs(t, n, numbered("s", 160)...)
	site := newSite(t, n, httpbridge.Options{})
	page := open(t, site.url)
	const ends = ".row:is(:first-child, :last-child) .row-link, .pager span"
	page.shows(ends, "Skill s000", "Skill s049", "Page 1 of 4")
	page.click(".step[data-key=Next]")
	page.shows(ends, "Skill s050", "Skill s099", "Page 2 of 4")
	page.awaits("scrollY", "0")
	page.click(".step[data-key=Next]")
	page.shows(ends, "Skill s100", "Skill s149", "Page 3 of 4")
	page.click(".step[data-key=Next]")
	page.shows(ends, "Skill s150", "Skill s159", "Page 4 of 4")

	page.do(chromedp.Reload())
	page.click(".step[data-key=Previous]")
	page.shows(ends, "Skill s100", "Skill s149", "Page 3 of 4")
	page.click(".step[data-key=First]")
	page.shows(ends, "Skill s000", "Skill s049", "Page 1 of 4")
	page.click(".step[data-key=Last]")
	page.shows(ends, "Skill s150", "Skill s159", "Page 4 of 4")
	page.press("/s007")
	page.shows(".row:first-child .row-link", "Skill s007")
	if asked := site.requests("/skills?"); slices.ContainsFunc(asked, func(url string) bool { return !strings.Contains(url, "limit=50&") }) {
		t.Errorf("a request was for more than a page: %v", asked)
	}
}

func TestThePlaceOutlastsBackForwardAndReload(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	testnet.PublishIDs(t, n, numbered("s", 70)...)
	long := testnet.Descriptor("s030", skill.API, skill.Public)
	for _, name := range numbered("input", 60) {
		long.Inputs = append(long.Inputs, skill.Parameter{Name: name, Type: "string", Description: "One of many."})
	}
	testnet.Publish(t, n, long)
	page := open(t, serve(t, n, httpbridge.Options{}))
	page.shows(".summary p", "70 skills")
	page.eval(`document.querySelectorAll(".row-link")[30].focus()`)
	inList := page.eval(topOf("s030"))

	page.press(kb.Enter)
	page.click("summary")
	page.eval("scrollBy(0, 100)")
	inSkill := page.eval("scrollY")
	for _, reload := range []bool{false, true} {
		page.eval("history.back()")
		page.shows(":focus", "Skill s030")
		if reload {
			page.do(chromedp.Reload())
		}
		page.awaitsNear(topOf("s030"), inList)

		page.eval("history.forward()")
		page.shows("details[open] summary", "Descriptor")
		if reload {
			page.do(chromedp.Reload())
		}
		page.awaitsNear("scrollY", inSkill)
	}
}

func TestAdditionsLeaveTheRowsBeingRead(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	testnet.PublishIDs(t, n, numbered("s", 70)...)
	page := open(t, serve(t, n, httpbridge.Options{}))
	page.shows(".summary p", "70 skills")
	page.eval(`document.querySelectorAll(".row-link")[20].focus()`)
	before := page.eval(topOf("s020"))
	testnet.PublishIDs(t, n, "above-1", "above-2")
	page.shows(".summary p, :focus", "72 skills", "Skill s020")
	page.awaitsNear(topOf("s020"), before)

	page.eval("scrollTo(0, document.body.scrollHeight)")
	before = page.eval(topOf("s047"))
	testnet.PublishIDs(t, n, numbered("a", 60)...)
	page.says("The list has changed")
	page.awaitsNear(topOf("s047"), before)
	page.click(".notice button")
	page.shows(".summary p, .notice", "132 skills")
}

func TestFiltersAddUpWhileAnswersAreSlow(t *testing.T) {
	site := newSite(t, testnet.Start(t, node.Config{SkillsDir: examples()}), httpbridge.Options{})
	page := open(t, site.url)
	page.shows(".summary p", "8 skills")

	release := site.hold("/skills")
	page.press("/approve")
	page.click(".pill[data-key=task]")
	page.shows(".pill[aria-current]", "Task")
	page.click(".row .tag[data-key=refund]")
	page.awaits("location.hash", "#/?q=approve&type=task&tag=refund")
	release()
	page.shows(".row-link", "Approve a refund")
	page.awaits("document.querySelector('#search').value", "approve")
	page.awaits(`/^match [01]\.\d\d$/.test(document.querySelector(".score")?.textContent)`, "true")
}

func TestRowsWithOneNameAreToldApart(t *testing.T) {
	near := testnet.Start(t, node.Config{Name: "Twin"})
	nodes := []*node.Node{near, testnet.Start(t, node.Config{Name: "Twin"}, near), testnet.Start(t, node.Config{Name: "Twin"}, near)}
	for _, n := range nodes {
		for _, id := range []string{"maps.search", "mail.search"} {
			d := testnet.Descriptor(id, skill.API, skill.Public)
			d.Name, d.Description = "Search", "Searches."
			testnet.Publish(t, n, d)
		}
	}
	page := open(t, serve(t, near, httpbridge.Options{}))
	const distinct = "new Set([...document.querySelectorAll(%q)].map((e) => e.innerText)).size"
	page.awaits(fmt.Sprintf(distinct, ".row"), "6")
	page.awaits(fmt.Sprintf(distinct, ".choice"), "3")
	page.click("#nav-network")
	page.awaits(fmt.Sprintf(distinct, "tbody .by"), "3")
}

func TestOddTagsLinksAndWidthsMakeSense(t *testing.T) {
	n := testnet.Start(t, node.Config{Name: "The customs and excise office of the northern harbour"})
	d := testnet.Descriptor("ferry", skill.API, skill.Public)
	d.Tags = append([]string{"İstanbul"}, numbered("a-rather-long-tag-", 12)...)
	testnet.Publish(t, n, d)
	site := newSite(t, n, httpbridge.Options{})
	page := open(t, site.url+"#/?show=99999999999999999999999&page=99999999999999999999999", "400")
	page.click(".row .tag")
	page.shows(".chip bdi", "İstanbul")
	page.shows("[aria-busy=false] .row-link", "Skill ferry")

	page.resize(800)
	page.isUnclipped(".claim, .tag, .pill")
	page.resize(360)
	page.click(".side summary")
	page.isUnclipped(".claim, .tag, .pill, nav a, #live, #token-button")

	page.eval("location.hash = '#/?q=' + 'ferry '.repeat(1300)")
	page.shows("[aria-busy=false] .row-link", "Skill ferry")
	page.eval("location.hash = '#/?q=' + 'ferry '.repeat(1400)") // over 8 KiB
	page.says("The node cannot answer that")

	cutOff := "publisher=" + n.PeerID()[:20]
	page.eval(fmt.Sprintf("location.hash = '#/?%s'", cutOff))
	page.shows("[aria-busy=false] .message h2", "The node cannot answer that")
	page.eval(fmt.Sprintf("location.hash = '#/skill?id=ferry&%s'", cutOff))
	page.says("This link does not name a skill")
	asked := len(site.requests(cutOff))
	site.awaitRequests(t, 2, "/status")
	if again := len(site.requests(cutOff)) - asked; again > 0 {
		t.Errorf("it asked %d more times", again)
	}
}

func TestHasteOpensNothingWrong(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	testnet.PublishIDs(t, n, append(numbered("s", 110), "zebra")...)
	site := newSite(t, n, httpbridge.Options{})
	page := open(t, site.url, anyFailure)
	page.click(".step[data-key=Next]")
	page.shows(".pager span", "Page 2 of 3")
	const secondClick = `document.querySelector(".row-link")
		.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 2}))`
	if page.eval(secondClick) != "false" {
		t.Error("the second click of two opened the row that had come under the pointer")
	}

	release := site.hold("/skills")
	page.press("/zebra" + kb.Enter + kb.Enter)
	release()
	page.shows(":focus, h1", "Skills", "Skill zebra")
}

func TestEveryPublisherIsAFilter(t *testing.T) {
	mock := testnet.NewMock(t)
	near := mock.Add(node.Config{})
	for _, name := range numbered("host", 7) {
		testnet.PublishIDs(t, mock.Add(node.Config{Name: name}, near).Node, name+".tool", name+".other")
	}
	page := open(t, serve(t, near.Node, httpbridge.Options{})+"#/?q=tool")
	page.shows(".summary p", "7 skills")
	page.click(".side summary")
	page.shows(".side details .claim", "host006")
	page.click(".side details .choice")
	page.shows(".row-link", "Skill host006.tool")
}

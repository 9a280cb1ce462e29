package follow

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestTheLastListingStandsUntilItsServerAnswersOrFails(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	h := newHost(t, tools("high"))
	r := record(t, time.Second, h.url)
	r.await("high:public")
	before := r.last().Skills[0]

	r.stop()
	h.set(outOfOrder)
	r = r.restart()
	if first := r.all()[0].Skills; len(first) != 1 || !first[0].Equal(before) {
		t.Fatalf("it started with %v", first)
	}
	r.await("")
	testkit.WantEqual(t, "after a restart", summary(r.restart().all()[0]), "")
}

func TestASkillThatLeavesAPrivateFolderStaysPrivate(t *testing.T) {
	for name, c := range map[string]struct{ wide, narrow string }{
		"one prefix": {}, "two prefixes": {narrow: `, "prefix": "hr"`}, "a standing access": {wide: `, "access": "public"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testkit.Tree{"all/open/SKILL.md": skillMD("open"), "all/hr/pay/SKILL.md": skillMD("pay")}.Write(t, t.TempDir())
			const text = `{"sources": [{"from": "all" %s}, {"from": "all/hr", "access": "private" %s}]}`
			r := record(t, never, save(t, dir, "sources.json", text, c.wide, c.narrow))
			r.await("open:public pay:private")
			r.stop()
			must(t, os.Rename(filepath.Join(dir, "all/hr/pay"), filepath.Join(dir, "all/pay")))
			testkit.Tree{"all/pay/SKILL.md": skillMD("pay") + "Edited."}.Write(t, dir)
			for range 2 {
				r = r.restart()
				r.awaitProblem("skills.pay-v1 it stays private")
				r.wantHistory("open:public pay:private")
			}
			must(t, r.Approve([]string{"skills.pay-v1"}))
			r.await("open:public pay:public")
			r.restart().wantHistory("open:public pay:public")
		})
	}
}

func TestANamesakeOfAPrivateSkillStaysPublic(t *testing.T) {
	t.Parallel()
	dir := testkit.Tree{"open/setup/SKILL.md": skillMD("setup"), "hr/setup/SKILL.md": skillMD("setup") + "Ours."}.Write(t, t.TempDir())
	r := record(t, never, save(t, dir, "sources.json", `{"sources": [{"from": "open"}, {"from": "hr", "access": "private", "prefix": "hr"}]}`))
	r.restart().wantHistory("setup:private setup:public")
}

func TestAnInternalSkillHoldsBackTheOneAroundIt(t *testing.T) {
	t.Parallel()
	dir := testkit.Tree{"outer/SKILL.md": skillMD("outer"),
		"outer/inner/SKILL.md": skillMD("inner\nmetadata: {internal: true}")}.Write(t, t.TempDir())
	r := record(t, never, dir)
	testkit.Tree{"outer/inner/SKILL.md": skillMD("inner")}.Write(t, dir)
	r.awaitProblem("it stays private")
	r.awaitProblem("skills.outer-v1 it is held back")
	r.wantHistory("inner:private")
}

func TestOneServerUnderTwoNamesIsNeverPublic(t *testing.T) {
	for name, alias := range map[string]func(string) string{
		"localhost":    func(url string) string { return strings.Replace(url, "127.0.0.1", "localhost", 1) + "/" },
		"another path": func(url string) string { return url + "/slow" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, answered := tools("high"), make(chan struct{})
			h := newHost(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if req.URL.Path == "/slow" {
					<-answered
				}
				server.ServeHTTP(w, req)
			}))
			r := record(t, never, h.url,
				save(t, t.TempDir(), "sources.json", `{"sources":[{"from":%q,"access":"private","prefix":"ours"}]}`, alias(h.url)))
			testkit.Eventually(t, func() error {
				if r.last().Parts[0].Pending {
					return os.ErrNotExist
				}
				return nil
			})
			close(answered)
			r.await("high:private")
			r.wantNever("public")
		})
	}
}

func TestTwoServersOfOneSourcesFileKeepTheirOwnIDs(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	first, second := newHost(t, tools("high")), newHost(t, tools("high"))
	r := record(t, time.Second, save(t, t.TempDir(), "sources.json", `{"sources":[{"from":%q}, {"from":%q}]}`, first.url, second.url))
	r.await("high:public high:public")
	both := r.last().Skills
	first.set(outOfOrder)
	r.await("high:public")
	if left := r.last().Skills[0]; both[0].ID == both[1].ID || left.ID != both[1].ID {
		t.Errorf("they were %s and %s, and the second is now %s", both[0].ID, both[1].ID, left.ID)
	}
}

func TestOnlyAChangeToAnEntryWidens(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir := testkit.Tree{"open/README.md": "", "hr/pay/SKILL.md": skillMD("pay")}.Write(t, t.TempDir())
	const text = `{"sources": [{"from": "open", "access": %q}, {"from": "hr", "access": "private"}]}`
	r := record(t, never, save(t, dir, "sources.json", text, "public"))
	r.stop()
	must(t, os.Rename(filepath.Join(dir, "hr/pay"), filepath.Join(dir, "open/pay")))
	r.restart().stop()
	r = recordWith(t, Config{From: []string{save(t, dir, "renamed.json", text, "public")}}, r.saved.memory)
	save(t, dir, "renamed.json", text, "restricted")
	r.awaitProblem("to make it restricted")
	r.wantHistory("pay:private")
	save(t, dir, "renamed.json", text, "public")
	r.await("pay:public")
}

func TestOneNameInTwoFiles(t *testing.T) {
	t.Parallel()
	const text = `{"mcpServers": {"db": {"url": %q}}}`
	dir := t.TempDir()
	first, second := save(t, dir, "a.json", text, newHost(t, tools("query")).url),
		save(t, dir, "b.json", text, newHost(t, tools("query", "drop")).url)
	record(t, never, first, second).await("drop:public query:public query:public")

	r := record(t, never, second, save(t, dir, "sources.json", `{"sources": [{"from": "a.json", "access": "private"}]}`))
	r.await("query:private")
	r.wantNever("public")
}

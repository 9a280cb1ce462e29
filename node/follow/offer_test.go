package follow

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/source"
)

// awaitOffers waits for who may call a tool that writes, and one that reads, as in "[ops] [*]".
func (r *recording) awaitOffers(want string) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		if got := fmt.Sprint(r.skill("echo").OfferedTo, r.skill("look").OfferedTo); got != want {
			return fmt.Errorf("offered to %s, want %s: %v", got, want, r.last().Problems)
		}
		return nil
	})
}

// sources writes a sources file with an entry for from and each of the members.
func sources(t *testing.T, dir, from string, members ...string) string {
	var entries []string
	for _, more := range members {
		entries = append(entries, fmt.Sprintf(`{"from": %q, %s}`, from, more))
	}
	return save(t, dir, "sources.json", `{"sources": [%s]}`, strings.Join(entries, ","))
}

func TestOffers(t *testing.T) {
	testkit.Slow(t)
	url := testmcp.Serve(t, testmcp.Streamable(testmcp.Callable()))
	for _, c := range []struct {
		entries       []string
		allow         bool
		want, problem string
	}{
		{entries: []string{``}, want: "[] []"},
		{entries: []string{``}, allow: true, want: "[*] [*]"},
		{entries: []string{`"call": true`}, want: "[*] [*]"},
		{entries: []string{`"call": false`}, allow: true, want: "[] []"},
		{entries: []string{`"call_read_only": true`}, allow: true, want: "[] [*]"},
		{entries: []string{`"call": ["ops"], "call_read_only": ["dev"]`}, want: "[ops] [dev ops]"},
		{entries: []string{``, `"call": ["ops"]`}, want: "[ops] [ops]"},
		{entries: []string{`"call": true`, `"call": false`}, want: "[] []"},
		{entries: []string{`"call": ["ann", "ops"]`, `"call": ["ops"], "call_read_only": true`}, want: "[ops] [ann ops]"},
		{entries: []string{`"headers": {"A": "b"}`, `"call": true`}, want: "[] []"},
		{entries: []string{`"call": "true"`}, allow: true, want: "[] []", problem: `source 1: "call" must be true, false, or a list`},
		{entries: []string{`"call": null`}, allow: true, want: "[] []", problem: `"call" must be`},
		{entries: []string{`"call": true, "call_read_only": ["*"]`}, want: "[] []", problem: `"call_read_only" must be`},
	} {
		t.Run(fmt.Sprint(c.entries, c.allow), func(t *testing.T) {
			r := recordWith(t, Config{From: []string{sources(t, t.TempDir(), url, c.entries...)}, AllowCalls: c.allow}, memory{})
			r.awaitParts()
			r.awaitOffers(c.want)
			r.awaitProblem(c.problem)
			_, err := r.try(r.skill("echo"), "")
			if strings.HasPrefix(c.want, "[] ") {
				wantFailure(t, err, call.NotOffered, call.NotRun)
			} else {
				must(t, err)
			}
		})
	}
}

// awaitParts waits until every source has been checked.
func (r *recording) awaitParts() {
	testkit.Eventually(r.t, func() error {
		if parts := r.last().Parts; slices.ContainsFunc(parts, func(p source.Status) bool { return p.Pending }) {
			return fmt.Errorf("%+v", parts)
		}
		return nil
	})
}

func TestOnlyLiveServersAreOffered(t *testing.T) {
	const list = `{"url": "https://example.com/mcp", "tools": [{"name": %q, "inputSchema": {"type": "object"}}]}`
	folder := testkit.Tree{"a/SKILL.md": skillMD("a")}.Write(t, t.TempDir())
	registry := `{"servers": [` + testkit.RegistryEntry("1.0.0", true, testkit.PlainRemote) + `]}`
	r := offerAll(t, folder, save(t, t.TempDir(), "tools.json", list, "saved"),
		newHost(t, document(fmt.Sprintf(list, "served"))).url, newHost(t, document(registry)).url)
	r.awaitParts()
	testkit.WantEqual(t, "skills", len(r.last().Skills), 4)
	for _, s := range r.last().Skills {
		testkit.WantEqual(t, "those who may call "+s.ID, len(s.OfferedTo), 0)
	}
}

func TestAToolThatIsSwitchedOffCannotBeCalled(t *testing.T) {
	dir := t.TempDir()
	r := offerAll(t, save(t, dir, "mcp.json", `{"mcpServers": {%s}}`, commandEntry(t, "callable", "")))
	exit := r.skill("exit")
	save(t, dir, "mcp.json", `{"mcpServers": {%s}}`, commandEntry(t, "callable", `, "disabledTools": ["exit"]`))
	r.await("ask:public count:public echo:public fail:public hang:public large:public look:public reword:public")
	_, err := r.try(exit, "")
	wantFailure(t, err, call.Changed, call.NotRun)
}

func TestAWiderOfferWaitsAndANarrowerOneRestartsNothing(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir := workTree(t)
	save(t, dir, "mcp.json", `{"mcpServers": {%s}}`, commandEntry(t, "callable", ""))
	r := record(t, never, sources(t, dir, "mcp.json", ``))
	r.awaitOffers("[] []")

	sources(t, dir, "mcp.json", `"call": true`)
	r.awaitProblem("mcp.json would offer calls to every member, and waits")
	r = r.restart()
	r.awaitProblem("would offer")
	r.awaitOffers("[] []")
	must(t, r.Approve([]string{"mcp.json"}))
	r.awaitOffers("[*] [*]")
	pid := r.pid()

	sources(t, dir, "mcp.json", `"call": true`, `"call_read_only": ["ops"], "only": ["harbour"]`)
	r.awaitOffers("[] [ops]")
	sources(t, dir, "mcp.json", `"call": true`)
	r.awaitProblem("would offer")
	r.awaitOffers("[] [ops]")
	testkit.WantEqual(t, "process", r.pid(), pid)

	sources(t, dir, "mcp.json", `"call": false`)
	r.awaitOffers("[] []")
	testkit.Eventually(t, func() error {
		if p, err := os.FindProcess(pid); err == nil && p.Signal(syscall.Signal(0)) == nil {
			return fmt.Errorf("process %d still runs", pid)
		}
		return nil
	})
}

func TestANewEntryIsApprovedWithItsOffer(t *testing.T) {
	t.Parallel()
	dir, url := workTree(t), testmcp.Serve(t, testmcp.Streamable(testmcp.Callable()))
	r := record(t, never, sources(t, dir, newHost(t, tools("high")).url, ``))
	sources(t, dir, url, `"call": ["ops"]`)
	r.awaitProblem("is new")
	testkit.WantMention(t, r.Requests(), "offers calls to ops")
	must(t, r.Approve([]string{r.Requests()[0].Name}))
	r.awaitOffers("[ops] [ops]")
}

func TestAFollowedPackageIsHostOnly(t *testing.T) {
	testkit.Slow(t)
	self, err := os.Executable()
	must(t, err)
	dir := t.TempDir()
	if err := os.Symlink(self, filepath.Join(dir, "npx")); err != nil {
		testkit.Missing(t, "needs a link: %v", err)
	}
	const text = `{"mcpServers": {"harbour": {"command": %q, "args": ["@acme/harbour"], "env": {%q: "callable"}}}}`
	echo := record(t, never, save(t, dir, "mcp.json", text, filepath.Join(dir, "npx"), testmcp.Variable)).skill("echo")
	testkit.WantEqual(t, "host-only", echo.HostOnly, true)
	testkit.WantMention(t, string(echo.Native), `"identifier":"@acme/harbour"`)
}

//go:build unix

package follow

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/upstream/probe"
)

// entry adds a line to the file of its name in dir at each start, and then runs a script in which $0 is an MCP server.
func entry(t *testing.T, dir, name, script string) string {
	self, err := os.Executable()
	must(t, err)
	return fmt.Sprintf(`%q: {"command": "sh", "args": ["-c", %q, %q], "cwd": %q, "env": {%q: "stdio"}}`,
		name, "echo >> "+name+"; "+script, self, dir, testmcp.Variable)
}

func starts(dir, name string) int {
	lines, _ := os.ReadFile(filepath.Join(dir, name))
	return len(lines)
}

func TestCommandRunsAgainOnlyIfItChangedOrFailed(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	steady, flaky := entry(t, dir, "steady", `exec "$0" high`), entry(t, dir, "flaky", `test -e ready && exec "$0" slack`)
	r := record(t, time.Second, save(t, dir, "mcp.json", `{"mcpServers": {%s, %s, %s}}`, steady, flaky, entry(t, dir, "edited", `exec "$0" low`)))
	r.await("high:public low:public")
	r.awaitProblem("exit status 1")

	save(t, dir, "mcp.json", `{"mcpServers": {%s, %s, %s}} // reordered`, entry(t, dir, "edited", `exec "$0" ebb`), flaky, steady)
	r.await("ebb:public high:public")
	save(t, dir, "ready", "")
	r.await("ebb:public high:public slack:public")
	r.wantHistory("high:public low:public", "ebb:public high:public", "ebb:public high:public slack:public")
	if starts(dir, "steady") != 1 || starts(dir, "edited") != 2 {
		t.Errorf("steady started %d times, and edited %d", starts(dir, "steady"), starts(dir, "edited"))
	}
}

func TestFewCommandsStartAtOnceAndSilentOnesMakeRoom(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	var entries []string
	for i := range maxStarting + 1 {
		entries = append(entries, entry(t, dir, fmt.Sprint("silent", i), "exec sleep 300"))
	}
	began := time.Now()
	record(t, never, save(t, dir, "mcp.json", `{"mcpServers": {%s}}`, strings.Join(entries, ",")))
	testkit.Eventually(t, func() error {
		if started, _ := filepath.Glob(filepath.Join(dir, "silent*")); len(started) < len(entries) {
			return fmt.Errorf("%d have started", len(started))
		}
		return nil
	})
	if took := time.Since(began); took < startTime {
		t.Errorf("all started within %v", took)
	}
}

func TestConfigurationAtAURLStartsNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := record(t, never, newHost(t, document(`{"mcpServers": {`+entry(t, dir, "remote", `exec "$0" high`)+`}}`)).url)
	r.awaitProblem("source")
	if starts(dir, "remote") != 0 || len(r.last().Skills) != 0 {
		t.Error("the command ran")
	}
}

func TestOnlySoManyCommandsRunAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := New(Config{})
		must(t, err)
		releases := make(chan func(), 200)
		for range cap(releases) {
			go func() {
				if release, err := s.slots.take(t.Context()); err == nil {
					releases <- release
				}
			}()
		}
		for range 2 {
			time.Sleep(time.Hour)
			testkit.WantEqual(t, "running", len(releases), maxRunning)
			(<-releases)()
		}
	})
}

func TestOneCommandInTwoFoldersHasTheNarrowerAccess(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	self, err := os.Executable()
	must(t, err)
	const text = `{"mcpServers": {%q: {"command": %q, "args": ["high"], "env": {%q: "stdio"}}}}`
	private := save(t, t.TempDir(), "mcp.json", text, "db", self, testmcp.Variable)
	r := record(t, never, save(t, t.TempDir(), "mcp.json", text, "database", self, testmcp.Variable),
		save(t, t.TempDir(), "sources.json", `{"sources": [{"from": %q, "access": "private"}]}`, private))
	testkit.Eventually(t, func() error {
		if last := r.last(); last.Parts[0].Pending || last.Parts[1].Pending {
			return fmt.Errorf("%+v", last.Parts)
		}
		return nil
	})
	r.wantHistory("high:private")
	r.wantNever("public")
}

func TestAnUpgradedProgramIsListedAgain(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	self, err := os.Executable()
	must(t, err)
	for _, offered := range []bool{false, true} {
		dir := t.TempDir()
		save(t, dir, "server.sh", `exec "$1" high`)
		file := save(t, dir, "mcp.json", `{"tides": {"command": "sh", "args": ["server.sh", %q], "env": {%q: "stdio"}}}`, self, testmcp.Variable)
		r := recordWith(t, Config{From: []string{file}, Interval: time.Second, AllowCalls: offered}, memory{})
		r.await("high:public")
		must(t, os.Rename(save(t, dir, "next", `exec "$1" ebb low`), filepath.Join(dir, "server.sh")))
		r.await("ebb:public low:public")
		r.wantHistory("high:public", "ebb:public low:public")
	}
}

func TestACommandIsListedAgainInTime(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	s, err := New(Config{From: []string{save(t, dir, "mcp.json", `{%s}`, entry(t, dir, "steady", `exec "$0" high`))}})
	must(t, err)
	c := checker{
		reader: probe.Reader{Target: s.followers()[0].target}, interval: time.Millisecond, relist: time.Millisecond,
		slots: s.slots, line: newLine(), report: func(state) {},
	}
	running := loop.NewGroup()
	defer running.Stop()
	running.Go(c.run)
	testkit.Eventually(t, func() error {
		if n := starts(dir, "steady"); n < 2 {
			return fmt.Errorf("it started %d times", n)
		}
		return nil
	})
}

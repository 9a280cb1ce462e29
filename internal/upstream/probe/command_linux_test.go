package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/upstream"
)

// shell runs a script in a new folder, with $0 as an MCP server.
func shell(t *testing.T, script string) upstream.Target {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return upstream.Target{Name: "tides", Command: &upstream.Command{
		Program: "sh", Args: []string{"-c", script, self, secret}, Env: map[string]string{testmcp.Variable: "stdio", "KEY": secret}, Dir: t.TempDir(),
	}}
}

// stubborn starts a child that ignores SIGTERM, and notes both process ids.
const stubborn = `trap "" TERM; sleep 300 & echo $$ $! > ids; mv ids pids; `

func wantAllEnded(t *testing.T, target upstream.Target) {
	t.Helper()
	pids, err := os.ReadFile(filepath.Join(target.Command.Dir, "pids"))
	if err != nil {
		t.Fatal(err)
	}
	for pid := range strings.FieldsSeq(string(pids)) {
		testkit.Eventually(t, func() error {
			if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
				return fmt.Errorf("running: %.40s", stat)
			}
			return nil
		})
	}
}

func TestCommandIsStoppedWithItsChildren(t *testing.T) {
	for name, script := range map[string]string{"it exits": `exec "$0" high`, "it stays": `"$0" high; wait`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := shell(t, stubborn+script)
			mustList(t, target, "high")
			wantAllEnded(t, target)
		})
	}
}

func TestSilentCommandIsStoppedWithTheRead(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	target := shell(t, stubborn+"wait")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := Read(ctx, target, nil)
		ended <- err
	}()
	testkit.Eventually(t, func() error {
		_, err := os.Stat(filepath.Join(target.Command.Dir, "pids"))
		return err
	})
	cancel()
	if _, failed := errors.AsType[*Error](<-ended); !failed {
		t.Error("the read did not fail")
	}
	wantAllEnded(t, target)
}

func TestCommandEnvironment(t *testing.T) {
	testkit.Slow(t)
	t.Setenv("SKILLNODE_TOKEN", "token")
	t.Setenv("INHERITED", "inherited")
	target := shell(t, "")
	dir := target.Command.Dir
	script := "#!/bin/sh\nexec \"$3\" \"${SKILLNODE_TOKEN:-absent}\" \"$KEY\" \"$INHERITED\"\n"
	if err := os.WriteFile(filepath.Join(dir, "on-its-path"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	target.Command.Program, target.Command.Env["PATH"] = "on-its-path", dir
	mustList(t, target, "absent", secret, "inherited")

	target = shell(t, `exec "$0" "${INHERITED:-absent}" "$KEY"`)
	target.Inherits = upstream.InheritBasics
	mustList(t, target, "absent", secret)
}

func TestFailedCommandSaysWhy(t *testing.T) {
	wantFailure(t, shell(t, `echo "$1 $KEY"; echo "$1 $KEY" >&2; exit 3`), "exit status 3")

	missing := shell(t, "")
	missing.Command.Program = "no-such-server --key " + secret
	wantFailure(t, missing, "cannot start no-such-server", "not found")
	missing.Command.Program, missing.Command.Dir = "sh", "/"+secret
	wantFailure(t, missing, "folder")
}

func TestStandardErrorIsShownLessItsSecrets(t *testing.T) {
	t.Setenv("GITHUB_TOKEN", "swordfish")
	target := shell(t, `exec >&2; seq 9000; printf '\033[31m%s\033[0m\n' "$KEY"; echo "$KEY-$KEY" | base64; echo "$GITHUB_TOKEN pin=$PIN $PIN"
		echo "own password: letmein at mysql://app:opensesame@db"; echo "Module""NotFound""Error: No module named 'mcp'"; exit 2`)
	target.Command.Env["PIN"] = "tide"
	failed := wantFailure(t, target, "exit status 2", "ModuleNotFoundError: No module named 'mcp'")
	for _, word := range []string{"aHVudGVy", "swordfish", "tide", "letmein", "opensesame", "\x1b", " 8000 "} {
		if strings.Contains(failed.Error(), word) {
			t.Errorf("%q is in %s", word, &failed)
		}
	}
}

func TestToolsThatAreAnnouncedLate(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	target := shell(t, `exec "$0" high low`)
	target.Command.Env[testmcp.Variable] = "late"
	mustList(t, target, "connect", "high", "low")
}

//go:build netns && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
)

func TestNetnsMDNS(t *testing.T) {
	t.Parallel()
	l := newLink(t)
	deaf := l.add(privateIP(1)).serve("--skills", folderOf(t, "deaf"))
	a := l.add(privateIP(2)).serve("--mdns", "--skills", folderOf(t, "a"))
	b := l.add(privateIP(3)).serve("--mdns", "--skills", folderOf(t, "b"))
	l.add(privateIP(4)).serve("--mdns", "--light", "--skills", folderOf(t, "light"))
	testproc.AwaitAll(t, nodes{a, b}, "a", "b", "light")
	must(t, deaf.Lists(node.Query{}, "deaf"))
}

// shell returns sh on h, with a home folder that lasts and skillnode on its PATH.
func (h *host) shell() testproc.Program {
	sh := h.program()
	sh.Env = []string{"HOME=" + h.t.TempDir(), "PATH=" + filepath.Dir(sh.Path) + ":" + os.Getenv("PATH")}
	sh.Path = "sh"
	return sh
}

// printedAfter waits for the line that follows a heading in what serve prints.
func printedAfter(t *testing.T, serve *testproc.Process, heading string) (line string) {
	t.Helper()
	pattern := regexp.MustCompile(regexp.QuoteMeta(heading) + `\s+(.+)\n`)
	testkit.Eventually(t, func() error {
		match := pattern.FindStringSubmatch(serve.Stdout())
		if match == nil {
			return fmt.Errorf("no %q in %q", heading, serve.Stdout()+serve.Stderr())
		}
		line = match[1]
		return nil
	})
	return line
}

func TestNetnsPrintedJoinCommandsWork(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]string{"open": " --open", "closed": " --network-key '" + newNetworkKey(t) + "'"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLink(t)
			here, there := l.add(privateIP(1)).shell(), l.add(privateIP(2)).shell()
			serve := func(sh testproc.Program, command, id string) *testproc.Process {
				return sh.Start(t, "-c", fmt.Sprintf("exec %s --skills '%s'", command, folderOf(t, id)))
			}
			first := serve(here, "skillnode serve"+flags, "first")
			remote := serve(there, printedAfter(t, first, "Join it from another host:"), "remote")
			local := serve(here, printedAfter(t, first, "Join it from this host:"), "local")

			for _, n := range []*testproc.Process{first, remote} {
				if bridge := printedAfter(t, n, "Bridge:"); bridge != "http://127.0.0.1:7470" {
					t.Errorf("the bridge is at %s", bridge)
				}
			}
			for _, ask := range []struct {
				sh      testproc.Program
				command string
			}{
				{here, "skillnode find --json"},
				{there, "skillnode find --json"},
				{here, "skillnode find --json --bridge " + printedAfter(t, local, "Bridge:")},
			} {
				testkit.Eventually(t, func() error {
					if found := decode[ssp.Page](t, ask.sh.Run(t, "-c", ask.command)); found.Total != 3 || !found.Complete {
						return fmt.Errorf("%s found %+v", ask.command, found)
					}
					return nil
				})
			}
		})
	}
}

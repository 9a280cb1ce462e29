//go:build netns && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// prints returns a condition that holds when a command's output has a text, or if not wanted lacks it.
func prints(t *testing.T, sh testproc.Program, command, text string, wanted bool) func() error {
	return func() error {
		if output := sh.Run(t, "-c", command); strings.Contains(output, text) != wanted {
			return fmt.Errorf("%s prints %q", command, output)
		}
		return nil
	}
}

func TestNetnsATeamFormsFromItsCommandsAlone(t *testing.T) {
	t.Parallel()
	internet := newLink(t)
	server := internet.add(publicIP(0))
	founder, laptop := server.shell(), internet.office(publicIP(1), 1)[0].shell()
	serve := func(sh testproc.Program, flags, id string) *testproc.Process {
		return sh.Start(t, "-c", fmt.Sprintf("exec skillnode serve %s --skills '%s'", flags, folderOf(t, id)))
	}
	wantMention(t, printedAfter(t, serve(founder, "", "founders-skill"), "Readers:"), "only this host")
	ticket := founder.Run(t, "-c", "skillnode invite laptop")

	joined := serve(laptop, "--join "+ticket, "laptops-skill")
	printedAfter(t, joined, "Bridge:")
	testkit.Eventually(t, prints(t, laptop, "skillnode find", "founders-skill", true))
	testkit.Eventually(t, prints(t, founder, "skillnode find --publisher laptop", "laptops-skill", true))
	joined.Stop()
	printedAfter(t, serve(laptop, "", "after-a-restart"), "Bridge:")
	testkit.Eventually(t, prints(t, founder, "skillnode find", "after-a-restart", true))

	founder.Run(t, "-c", "skillnode members remove laptop")
	must(t, prints(t, founder, "skillnode find", "after-a-restart", false)())
	must(t, prints(t, founder, "skillnode members", "removed", true)())
	testkit.Eventually(t, prints(t, laptop, "skillnode status || true", "out of its team", true))
	testkit.Eventually(t, prints(t, laptop, "skillnode find || true", "founders-skill", false))
}

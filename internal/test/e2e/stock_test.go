//go:build servers && netns && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

// installed returns the path of a file in testdata, and skips the test if it is not there.
func installed(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(testkit.Root(), "internal", "test", "e2e", "testdata", name)
	if _, err := os.Stat(path); err != nil {
		testkit.Missing(t, "needs the packages that .ci/run installs: %v", err)
	}
	return path
}

// stock returns a third party's program that runs on h, with telemetry off.
func (h *host) stock(path string, env ...string) testproc.Program {
	p := h.program()
	p.Path = path
	p.Env = append([]string{"DO_NOT_TRACK=1", "OTEL_SDK_DISABLED=true", "NO_PROXY=*", "no_proxy=*"}, env...)
	return p
}

// awaitOffered waits until the publisher has skills from so many sources, and the caller lists them all.
func awaitOffered(t *testing.T, publisher, caller *testproc.Node, sources int) {
	t.Helper()
	testkit.Eventually(t, func() error {
		status, err := publisher.Owner().Status(t.Context())
		must(t, err)
		answered, skills := 0, 0
		for _, source := range status.Sources {
			answered += min(source.Skills, 1)
			skills += source.Skills
		}
		found, err := caller.Owner().Find(t.Context(), node.Query{})
		must(t, err)
		if answered != sources || found.Len() != skills {
			return fmt.Errorf("the caller lists %d skills, and the publisher has %+v", found.Len(), status.Sources)
		}
		return nil
	})
}

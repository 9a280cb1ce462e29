package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

func testAgentSkillsPassThrough(t *testing.T, old testproc.Program) {
	const text = "---\nname: notes\ndescription: Takes notes.\n---\nTake notes.\n"
	folder, to := t.TempDir(), t.TempDir()
	must(t, os.Mkdir(filepath.Join(folder, "notes"), 0o700))
	writeFile(t, folder, "notes/SKILL.md", []byte(text))
	publisher := current.Serve(t, "--follow", folder)
	const id = "skills.notes-v1"
	relay := old.Serve(t, "--peer", publisher.Addr())
	awaitListed(t, relay, id)
	relay.Run("get", id)

	publisher.Stop()
	reader := current.Serve(t, "--peer", relay.Addr())
	awaitListed(t, reader, id)
	reader.Run("get", id)
	publisher = publisher.Again()
	testkit.Eventually(t, func() error {
		if got := reader.Try("install", id, "--to", to); got.Status != 0 {
			return fmt.Errorf("got %+v", got)
		}
		return nil
	})
	if got, err := os.ReadFile(filepath.Join(to, "notes", "SKILL.md")); string(got) != text {
		t.Errorf("got %q, %v", got, err)
	}

	// The first release takes a cache that has files.
	reader.Stop()
	publisher.Stop()
	relay.Stop()
	awaitListed(t, old.Serve(t, "--data", reader.Data), id)
}

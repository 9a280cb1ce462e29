//go:build packages && linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

const (
	testVersion = "v0.1.2"

	sampleID   = "com.example.translate-v1"
	sampleText = "languages translate"
)

func samplePath() string {
	return filepath.Join(testkit.Root(), "examples", "skills", "translate.json")
}

func needPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testkit.Missing(t, "needs %s: %v", program, err)
		}
	}
}

// shell runs commands in a folder, with more variables, and behind a wrapper if it has one.
type shell struct {
	dir          string
	env, wrapper []string
}

// try returns what a command printed. An error has its complaints too.
func (s shell) try(words ...string) (string, error) {
	words = append(slices.Clip(s.wrapper), words...)
	var stderr strings.Builder
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), s.env...), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

func (s shell) run(t *testing.T, words ...string) string {
	t.Helper()
	stdout, err := s.try(words...)
	if err != nil {
		t.Fatal(err)
	}
	return stdout
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o755)
	}
	if err == nil {
		err = os.WriteFile(to, content, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// findsTheSample does the main job: a new node joins a peer, finds its skill and fetches the descriptor.
func findsTheSample(t *testing.T, skillnode testproc.Program, peer string) {
	t.Helper()
	if got := skillnode.Run(t, "version"); got != "skillnode "+testVersion {
		t.Errorf("the version is %q, want %s", got, testVersion)
	}
	finder := skillnode.Serve(t, "--peer", peer)
	testproc.AwaitAll(t, []*testproc.Node{finder}, sampleID)
	for _, command := range [][]string{{"find", sampleText}, {"get", sampleID}} {
		if got := finder.Run(command...); !strings.Contains(got, sampleID) {
			t.Errorf("%q printed %q, want %s", command, got, sampleID)
		}
	}
}

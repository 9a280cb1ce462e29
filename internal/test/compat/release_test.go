package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testproc"
)

var current testproc.Program

func TestMain(m *testing.M) { testproc.Main(m, &current) }

func TestFirstRelease(t *testing.T) {
	old, source := testproc.FirstRelease(t)

	for name, test := range map[string]func(*testing.T){
		"its data folder opens":                 func(t *testing.T) { testDataFolder(t, old) },
		"its backup is restored":                func(t *testing.T) { testBackup(t, old, current) },
		"it restores our backup":                func(t *testing.T) { testBackup(t, current, old) },
		"its import folder is known":            func(t *testing.T) { testImportFolder(t, old) },
		"its imported ids are kept":             func(t *testing.T) { testImportedURL(t, old) },
		"its skills reach us":                   func(t *testing.T) { testSync(t, old, current) },
		"our skills reach it":                   func(t *testing.T) { testSync(t, current, old) },
		"it carries a light node's skills":      func(t *testing.T) { testLightPublisher(t, old) },
		"it relays native descriptions' skills": func(t *testing.T) { testNativesPassThrough(t, old) },
		"it answers a light node":               func(t *testing.T) { testLightNode(t, old) },
		"it relays Agent Skills":                func(t *testing.T) { testAgentSkillsPassThrough(t, old) },
		"it leaves no stale native description": func(t *testing.T) { testNativeAfterDowngrade(t, old) },
		"its documented API compiles":           func(t *testing.T) { testEmbedding(t, source) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func run(t *testing.T, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0") // as testproc builds, so that the two share the build cache
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return content
}

func writeFile(t *testing.T, dir, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

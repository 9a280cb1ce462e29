//go:build packages && linux

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

func TestTheModuleWorksOutsideTheCheckout(t *testing.T) {
	needPrograms(t, "git")
	user := newGoUser(t)
	bin := t.TempDir()
	user.env = append(user.env, "GOBIN="+bin)
	user.run(t, "go", "install", mainPackage+"@"+testVersion)

	skills := t.TempDir()
	copyFile(t, samplePath(), filepath.Join(skills, "translate.json"))
	copyFile(t, filepath.Join("testdata", "consumer", "main.go"), filepath.Join(user.dir, "main.go"))
	t.Chdir(user.dir)
	skillnode := testproc.Program{Path: filepath.Join(bin, "skillnode")}
	publisher := skillnode.Serve(t, "--skills", skills)

	t.Run("go install", func(t *testing.T) { findsTheSample(t, skillnode, publisher.Addr()) })

	t.Run("import", func(t *testing.T) {
		user.run(t, "go", "mod", "init", "consumer.invalid/consumer")
		user.run(t, "go", "get", modulePath+"/node@"+testVersion)
		user.run(t, "go", "install", ".")
		consumer := testproc.Program{Path: filepath.Join(bin, "consumer")}
		if got := consumer.Run(t, publisher.Addr(), sampleText); got != sampleID {
			t.Errorf("it found %q, want %s", got, sampleID)
		}
	})
}

// newGoUser returns a shell in an empty folder, whose Go takes skillnode from a local repository.
//
// Its module cache is its own, since the version's content changes from run to run. Other modules
// come from the real cache, or else a proxy. Nothing is fetched from where it is hosted.
func newGoUser(t *testing.T) shell {
	t.Helper()
	checkout := shell{dir: testkit.Root()}
	proxies := strings.FieldsFunc(checkout.run(t, "go", "env", "GOPROXY"), func(r rune) bool { return r == ',' || r == '|' })
	proxies = slices.DeleteFunc(proxies, func(proxy string) bool { return proxy == "direct" || proxy == "off" })
	realCache := "file://" + filepath.Join(checkout.run(t, "go", "env", "GOMODCACHE"), "cache", "download")

	git := []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + filepath.Join(t.TempDir(), "gitconfig"), "GIT_ALLOW_PROTOCOL=file"}
	repository := shell{dir: t.TempDir(), env: git}
	for name := range strings.SplitSeq(strings.TrimSuffix(checkout.run(t, "git", "ls-files", "-z"), "\x00"), "\x00") {
		if _, err := os.Stat(filepath.Join(checkout.dir, name)); err == nil { // else deleted, and not yet committed
			copyFile(t, filepath.Join(checkout.dir, name), filepath.Join(repository.dir, name))
		}
	}
	for _, args := range [][]string{
		{"config", "--global", "url.file://" + repository.dir + ".insteadOf", "https://" + modulePath},
		{"config", "--global", "user.name", "The skillnode authors"},
		{"config", "--global", "user.email", "authors@skillnode.invalid"},
		{"init"}, {"add", "--force", "."}, {"commit", "--message", "Snapshot"}, {"tag", testVersion},
	} {
		repository.run(t, append([]string{"git"}, args...)...)
	}

	return shell{dir: t.TempDir(), env: append(git,
		"GOPRIVATE="+modulePath, "GONOPROXY="+modulePath, "GOVCS="+modulePath+":git,*:off", "GOSUMDB=off",
		"GOPROXY="+strings.Join(append([]string{realCache}, proxies...), ","), "GOMODCACHE="+t.TempDir(),
		// Built as a release is, the dependencies need not be compiled again.
		"GOFLAGS=-modcacherw -trimpath -buildvcs=false", "CGO_ENABLED=0", "GOWORK=off",
	)}
}

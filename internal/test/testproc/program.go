// Package testproc runs the real skillnode binary as real processes, for tests and benchmarks.
//
//	var skillnode testproc.Program
//
//	func TestMain(m *testing.M) { testproc.Main(m, &skillnode) }
//
//	func TestJoin(t *testing.T) {
//		a := skillnode.Serve(t, "--skills", dir)
//		b := skillnode.Serve(t, "--peer", a.Addr())
//		testproc.AwaitAll(t, []*testproc.Node{a, b}, "com.example.translate-v1")
//	}
//
// Every process is ended by its id when its test ends.
package testproc

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

const (
	mainPackage = "./cmd/skillnode"
	// binaryVariable names a binary for Main to use instead of building one.
	binaryVariable = "SKILLNODE_TEST_BINARY"
)

// Program is a binary and the surroundings that it runs in. Only Path is required.
type Program struct {
	Path string
	// Env adds variables to an environment that has an empty home folder and no SKILLNODE_ setting.
	Env []string
	// Wrapper is a command that replaces itself with the binary, such as ip netns exec NAME.
	Wrapper []string
	// Dial reaches the bridges of its nodes. Nil dials directly.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	noteSources func()
}

// Main builds the binary into program, runs the tests and removes it. Call it from TestMain.
// Under -short it builds nothing, and a test that starts a process is skipped.
func Main(m *testing.M, program *Program) {
	flag.Parse()
	if program.Path = os.Getenv(binaryVariable); program.Path != "" || testing.Short() {
		os.Exit(m.Run())
	}
	status := 1
	dir, err := os.MkdirTemp("", "skillnode-binary-")
	if err == nil {
		*program, err = Build(dir)
	}
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// Build compiles the checkout into dir as a release is: without cgo, and so without the race detector.
func Build(dir string) (Program, error) {
	path, err := compile(testkit.Root(), dir)
	if err != nil {
		return Program{}, err
	}
	const ownFiles = `{{if and .Module .Module.Main}}{{.Dir}}{{range .EmbedFiles}}{{"\n"}}{{$.Dir}}/{{.}}{{end}}{{end}}`
	sources, err := goCommand(testkit.Root(), "list", "-deps", "-f", ownFiles, mainPackage)
	// go test reuses a result until a file changes that the test itself opened while it ran.
	noteSources := sync.OnceFunc(func() {
		for source := range strings.Lines(sources) {
			if f, err := os.Open(strings.TrimSpace(source)); err == nil {
				f.Close()
			}
		}
	})
	return Program{Path: path, noteSources: noteSources}, err
}

func compile(source, dir string) (path string, err error) {
	path = filepath.Join(dir, "skillnode")
	if runtime.GOOS == "windows" {
		path += ".exe"
	}
	_, err = goCommand(source, "build", "-race=false", "-buildvcs=false", "-ldflags=-w", "-o", path, mainPackage)
	return path, err
}

func goCommand(dir string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0"), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(stdout), nil
}

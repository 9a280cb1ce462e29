package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	modulePath  = "github.com/skillnode/skillnode"
	mainPackage = modulePath + "/cmd/skillnode"

	checksumsFile = "SHA256SUMS"
)

// release is one run of the command.
type release struct {
	version string
	targets []target
	out     string

	root    string // of the module
	scratch string // for what only goes inside a package
	staged  string // for what goes to out, once everything has been built
}

func (r *release) build(ctx context.Context) error {
	root, err := output(goCommand(ctx, "", nil, "list", "-m", "-f", "{{.Dir}}", modulePath))
	if err != nil {
		return fmt.Errorf("run this inside a checkout of skillnode: %w", err)
	}
	r.root = strings.TrimSpace(root)
	if r.out, err = filepath.Abs(r.out); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp(r.out, ".building-"); err != nil {
		return err
	}
	defer os.RemoveAll(r.scratch)
	r.staged = filepath.Join(r.scratch, "staged")
	if err := os.Mkdir(r.staged, 0o755); err != nil {
		return err
	}

	for _, step := range []func(context.Context) error{r.buildBinaries, r.writeLicences, r.buildDebs} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return r.deliver()
}

func (r *release) buildBinaries(ctx context.Context) error {
	for _, t := range r.targets {
		fmt.Fprintln(os.Stderr, "building", t)
		if err := r.compile(ctx, t, r.binaryPath(t)); err != nil {
			return err
		}
		info, err := os.Stat(r.binaryPath(t))
		if err != nil {
			return err
		}
		if err := t.checkSize(info.Size()); err != nil {
			return fmt.Errorf("%s: %w", t, err)
		}
	}
	return nil
}

func (r *release) binaryPath(t target) string {
	return filepath.Join(r.staged, t.binaryName(r.version))
}

// compile leaves out paths and version control, so that the same source gives the same bytes.
func (r *release) compile(ctx context.Context, t target, path string) error {
	_, err := output(goCommand(ctx, r.root, t.environment(),
		"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X main.version="+r.version, "-o", path, mainPackage))
	if err != nil {
		return fmt.Errorf("%s: %w", t, err)
	}
	return nil
}

// deliver moves the staged files to out, and lists them as sha256sum does.
func (r *release) deliver() error {
	files, err := os.ReadDir(r.staged)
	if err != nil {
		return err
	}
	var sums []byte
	for _, file := range files {
		from, to := filepath.Join(r.staged, file.Name()), filepath.Join(r.out, file.Name())
		content, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		if err := os.Rename(from, to); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), file.Name())
		fmt.Printf("%5.1f MiB  %s\n", float64(len(content))/(1<<20), to)
	}
	return os.WriteFile(filepath.Join(r.out, checksumsFile), sums, 0o644)
}

func goCommand(ctx context.Context, dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	return cmd
}

// output runs a command, whose complaints go straight to the user.
func output(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", cmd.Args[0], cmd.Args[1], err)
	}
	return string(stdout), nil
}

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
)

// nfpm is run by version, which keeps its many dependencies out of go.mod.
const nfpm = "github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.47.0"

// buildDebs packs each Linux binary as deb/nfpm.yaml says.
func (r *release) buildDebs(ctx context.Context) error {
	linux := slices.DeleteFunc(slices.Clone(r.targets), func(t target) bool { return t.os != "linux" })
	if len(linux) == 0 {
		return nil
	}
	host := target{runtime.GOOS, runtime.GOARCH}
	if err := r.writeCompletions(ctx, host); err != nil {
		return err
	}
	for _, t := range linux {
		fmt.Fprintln(os.Stderr, "packing", t.debName(r.version))
		env := append(host.environment(), "VERSION="+r.version, "ARCH="+t.arch,
			"BINARY="+r.binaryPath(t), "LICENCES="+filepath.Join(r.staged, licencesFile), "COMPLETIONS="+r.scratch)
		if _, err := output(goCommand(ctx, filepath.Join(r.root, "packaging", "deb"), env,
			"run", nfpm, "package", "--packager", "deb", "--target", filepath.Join(r.staged, t.debName(r.version)))); err != nil {
			return fmt.Errorf("%s: %w", t.debName(r.version), err)
		}
	}
	return nil
}

// writeCompletions asks a binary that this machine can run for its shell completions.
func (r *release) writeCompletions(ctx context.Context, host target) error {
	binary := r.binaryPath(host)
	if !slices.Contains(r.targets, host) {
		binary = filepath.Join(r.scratch, host.binaryName(r.version))
		if err := r.compile(ctx, host, binary); err != nil {
			return err
		}
	}
	for _, shell := range []string{"bash", "fish", "zsh"} {
		script, err := output(exec.CommandContext(ctx, binary, "completion", shell))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.scratch, shell), []byte(script), 0o644); err != nil {
			return err
		}
	}
	return nil
}

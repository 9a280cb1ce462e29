// Package git asks git what only it knows of a work tree.
package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const timeout = 5 * time.Second

// Output runs a command that only reads, in dir. It starts no program that the repository's settings name.
func Output(dir string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir = dir
	output, err := cmd.Output()
	return string(output), err
}

// MayChange reports whether a file, or what it links to, is in a work tree and not ignored. With no answer from git, it is not ignored.
func MayChange(file string) bool {
	resolved, _ := filepath.EvalSymlinks(file)
	return slices.ContainsFunc(slices.Compact([]string{file, resolved}), func(path string) bool {
		if path == "" || !inWorkTree(path) {
			return false
		}
		_, err := Output(filepath.Dir(path), "check-ignore", "--quiet", "--", "./"+filepath.Base(path))
		return err != nil
	})
}

func inWorkTree(path string) bool {
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if _, err := os.Lstat(filepath.Join(path, ".git")); !errors.Is(err, fs.ErrNotExist) {
			return true
		}
	}
	return false
}

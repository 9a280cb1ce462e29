package mcpclient

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/skillnode/skillnode/internal/upstream"
)

// findProgram prefers a PATH that the entry sets, as MCP clients do.
func findProgram(command *upstream.Command) string {
	if filepath.Base(command.Program) == command.Program {
		for _, dir := range filepath.SplitList(command.Env["PATH"]) {
			if path, err := exec.LookPath(filepath.Join(dir, command.Program)); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return command.Program
}

// script matches an argument that an interpreter would run. Any other file may be data, which changes all the time.
var script = regexp.MustCompile(`\.(py|[cm]?[jt]s|sh|rb|php|jar|dll)$`)

// Stamp changes when a command's program is replaced, or the first script among its arguments.
func Stamp(command *upstream.Command) (stamp string) {
	paths := []string{findProgram(command)}
	if found, err := exec.LookPath(paths[0]); err == nil {
		paths[0] = found
	}
	if i := slices.IndexFunc(command.Args, script.MatchString); i >= 0 {
		paths = append(paths, command.Args[i])
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(command.Dir, path)
		}
		if info, err := os.Stat(path); err == nil {
			resolved, _ := filepath.EvalSymlinks(path) // some package managers only move a link
			stamp += fmt.Sprintln(resolved, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp
}

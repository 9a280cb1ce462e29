package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const licencesFile = "LICENSES.txt"

var licenceName = regexp.MustCompile(`(?i)^(licen[sc]e|unlicense|copying|notice)([-._].*)?$`)

// writeLicences gathers our licence and those of everything linked in, which must travel with a binary.
func (r *release) writeLicences(ctx context.Context) error {
	folders, err := r.linkedModules(ctx)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return err
	}
	for _, module := range slices.Sorted(maps.Keys(folders)) {
		terms, err := licencesIn(folders[module])
		if err != nil {
			return fmt.Errorf("%s: %w", module, err)
		}
		text = fmt.Appendf(text, "\n==== %s ====\n%s", module, terms)
	}
	return os.WriteFile(filepath.Join(r.staged, licencesFile), text, 0o644)
}

// linkedModules returns the folder of each module that is in any of the binaries, Go's own too.
func (r *release) linkedModules(ctx context.Context) (map[string]string, error) {
	const format = `{{if .Standard}}The Go standard library={{.Root}}` +
		`{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Version}}={{.Module.Dir}}{{end}}`
	folders := map[string]string{}
	for _, t := range r.targets {
		list, err := output(goCommand(ctx, r.root, t.environment(), "list", "-buildvcs=false", "-deps", "-f", format, mainPackage))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(list) {
			if module, folder, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
				folders[module] = folder
			}
		}
	}
	return folders, nil
}

func licencesIn(folder string) ([]byte, error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var text []byte
	for _, file := range files {
		if !file.IsDir() && licenceName.MatchString(file.Name()) {
			terms, err := os.ReadFile(filepath.Join(folder, file.Name()))
			if err != nil {
				return nil, err
			}
			text = append(append(text, '\n'), terms...)
		}
	}
	if text == nil { // as where a system's package of Go has moved it
		fmt.Fprintf(os.Stderr, "warning: %s has no licence file; find its terms before you distribute this\n", folder)
	}
	return text, nil
}

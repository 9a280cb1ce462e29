package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/internal/upstream/config"
	"github.com/skillnode/skillnode/skill"
)

// standardStream stands for standard input or output in place of a file.
const standardStream = "-"

func openInput(stdin io.Reader, path string) (io.ReadCloser, error) {
	if path == standardStream {
		return io.NopCloser(stdin), nil
	}
	return os.Open(path)
}

// readDocument reads a descriptor or an index from a file, a pipe or standard input.
func readDocument(stdin io.Reader, path string) (skill.Document, error) {
	from, err := openInput(stdin, path)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	data, err := io.ReadAll(io.LimitReader(from, skill.MaxFileSize+1)) // one more, so that Parse refuses it
	if err != nil {
		return nil, err
	}
	doc, err := skill.Parse(data)
	if err != nil {
		return nil, cmp.Or(needsImport(path, data), err)
	}
	return doc, nil
}

// needsImport returns an error for what import reads, since a list of the members that it lacks would not help.
func needsImport(path string, data []byte) error {
	text, _ := skill.Text(data)                            // if this fails, so does Parse
	if bytes.Contains(text, []byte(`"capability_type"`)) { // a broken descriptor can pass for a tool
		return nil
	}
	doc, err := convert.Parse(data)
	what, flags := "a list of tools", " --endpoint URL"
	switch {
	case config.ListsSources(data):
		what, flags = "a list of servers or sources", ""
	case errors.Is(err, convert.ErrUnknownFormat):
		return nil
	case doc.IsCard():
		what, flags = "an A2A agent card", ""
	case doc.IsRegistry():
		what, flags = "from an MCP registry", ""
	}
	return fmt.Errorf("it is %s, not a descriptor; make descriptors of it with `skillnode import %s%s --out DIR`", what, shellWord(path), flags)
}

// folderFaults is faultsOf for a problem in a skills folder.
func folderFaults(dir string, problem folder.Problem) []fault {
	path := filepath.Join(dir, filepath.FromSlash(problem.Path))
	if _, invalid := errors.AsType[*skill.ValidationError](problem.Err); !invalid || isNativeFile(path) {
		return faultsOf(path, problem.Err)
	}
	data, _ := skill.ReadFile(path) // if it is gone, the problem still stands
	return faultsOf(path, cmp.Or(needsImport(path, data), problem.Err))
}

// readNative returns the native description that is beside a descriptor's file, or nil.
func readNative(path string, d *skill.Descriptor) ([]byte, []fault) {
	if path == standardStream {
		return nil, nil
	}
	path = skill.NativePath(path)
	file, err := readNativeFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = file.CheckOwner(d.Entry())
	}
	if err != nil {
		return nil, faultsOf(path, err)
	}
	return file.JSON, nil
}

func readNativeFile(path string) (*skill.NativeFile, error) {
	data, err := skill.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return skill.ParseNativeFile(data)
}

func isNativeFile(path string) bool { return filepath.Ext(path) == skill.NativeExt }

// withoutNatives leaves out the files that are read with a descriptor among the others, as when a shell expands *.
func withoutNatives(paths []string) []string {
	beside := map[string]bool{}
	for _, path := range paths {
		if !isNativeFile(path) {
			beside[skill.NativePath(path)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return beside[path] })
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return path != standardStream && err == nil && info.IsDir()
}

// fault is one thing that is wrong with a file.
type fault struct {
	File string `json:"file"`
	skill.Fault
}

func (f fault) String() string { return fmt.Sprintf("%s: %s", f.File, f.Fault) }

// faultsOf spells out why a file could not be read or used.
func faultsOf(file string, err error) []fault {
	invalid, ok := errors.AsType[*skill.ValidationError](err)
	if !ok {
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == file {
			err = failed.Err
		}
		return []fault{{file, skill.Fault{Message: err.Error()}}}
	}
	faults := make([]fault, len(invalid.Faults))
	for i, f := range invalid.Faults {
		faults[i] = fault{file, f}
	}
	return faults
}

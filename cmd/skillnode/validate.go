package main

import (
	"context"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/skill"
)

func newValidate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check descriptors, indexes and skills folders",
		Long: `Check files and folders offline, and report every fault with its file, its JSON
Pointer and the fix. A folder is read as serve --skills would read it, so two
descriptors in it may not share an id. NAME.native is checked with NAME.json.
A PATH of - is standard input.`,
		Example: `  skillnode validate skills
  skillnode get com.example.hello-v1 | skillnode validate -`,
		Args: atLeastOne("a file or a folder"),
		RunE: action(runValidate),
	}
	jsonFlag(cmd)
	return cmd
}

type validation struct {
	Valid  bool    `json:"valid"`
	Skills int     `json:"skills"` // those without a fault
	Faults []fault `json:"faults"`
}

func runValidate(_ context.Context, in *invocation) error {
	var v validation
	for _, path := range withoutNatives(in.args) {
		switch {
		case isFolder(path):
			v.checkFolder(in.console, path)
		case isNativeFile(path):
			v.checkNative(path)
		default:
			v.checkFile(in.in, path)
		}
	}
	v.Valid = len(v.Faults) == 0
	var lines []string
	for _, f := range v.Faults {
		lines = append(lines, f.String())
	}
	if v.Valid {
		return in.result(v, "ok: "+count(v.Skills, "valid skill"))
	}
	if err := in.result(v, lines...); err != nil {
		return err
	}
	in.note("%s, %s", count(len(v.Faults), "fault"), count(v.Skills, "valid skill"))
	return errReported
}

func (v *validation) checkFile(stdin io.Reader, path string) {
	doc, err := readDocument(stdin, path)
	switch doc := doc.(type) {
	case *skill.Index:
		v.Skills += len(doc.Skills)
	case *skill.Descriptor:
		_, faults := readNative(path, doc)
		v.Skills, v.Faults = v.Skills+1, append(v.Faults, faults...)
	default:
		v.Faults = append(v.Faults, faultsOf(path, err)...)
	}
}

func (v *validation) checkNative(path string) {
	if _, err := readNativeFile(path); err != nil {
		v.Faults = append(v.Faults, faultsOf(path, err)...)
	}
}

func (v *validation) checkFolder(out console, dir string) {
	contents, err := folder.Read(dir)
	if err != nil {
		v.Faults = append(v.Faults, faultsOf(dir, err)...)
		return
	}
	for _, problem := range contents.Problems {
		v.Faults = append(v.Faults, faultsOf(filepath.Join(dir, filepath.FromSlash(problem.Path)), problem.Err)...)
	}
	v.Skills += len(contents.Skills)
	if len(contents.Skills)+len(contents.Problems) == 0 {
		out.warn("%s holds no skills; only files named *.json are read, and no hidden ones", dir)
	}
}

package main

import (
	"context"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/source/agentskills"
	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/skill"
)

func newValidate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate PATH...",
		Short: "Check descriptors, indexes, skills folders and Agent Skills",
		Long: `Check files and folders offline, and report every fault with its file, its JSON
Pointer and the fix. A folder is read as serve --skills would read it, so two
descriptors in it may not share an id. NAME.native is checked with NAME.json.
A SKILL.md, and each one in a folder, is read as serve --follow would read it.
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
		case agentskills.IsSkillFile(path):
			v.addAgentSkills(in.console, path, agentskills.Read(agentskills.Folder{Path: path}))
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
	found := agentskills.Read(agentskills.Folder{Path: dir})
	v.addAgentSkills(out, dir, found)
	hasAgentSkills := found.HasSkillFiles() || len(found.Problems) > 0
	for _, problem := range contents.Problems {
		path := filepath.Join(dir, filepath.FromSlash(problem.Path))
		switch {
		case found.InSkill(path): // it is that skill's data
		case hasAgentSkills && len(contents.Skills) == 0: // such as a repository's package.json
			out.warn("%s is no valid descriptor; if it is meant as one, validate it by its name", path)
		default:
			v.Faults = append(v.Faults, folderFaults(dir, problem)...)
		}
	}
	v.Skills += len(contents.Skills)
	if len(contents.Skills)+len(contents.Problems) == 0 && !hasAgentSkills {
		out.warn("%s holds no skills; only files named *.json or SKILL.md are read, and no hidden ones", dir)
	}
}

func (v *validation) addAgentSkills(out console, path string, found agentskills.Contents) {
	v.Skills += len(found.Skills)
	if found.Err != nil {
		v.Faults = append(v.Faults, faultsOf(path, found.Err)...)
	}
	for _, problem := range found.Problems {
		v.Faults = append(v.Faults, fault{problem.Path, skill.Fault{Message: problem.Text}})
	}
	for _, note := range found.Notes {
		out.warn("%s", note)
	}
}

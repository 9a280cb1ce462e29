package follow

import (
	"fmt"
	"os"
	"slices"

	"github.com/skillnode/skillnode/internal/source/agentskills"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
)

// A folder is the part of a follower whose target is a folder of Agent Skills.
type folder struct {
	agentskills.Folder
	watcher *agentskills.Watcher
}

// newFolderFollower reads the folder, so that neither a restart nor an edit of its entry withdraws its skills.
func newFolderFollower(s *Source, target upstream.Target, k key) *follower {
	what := agentskills.Folder{Path: target.Folder, Only: target.Only, PublicURL: s.publicURL, Options: target.Options}
	watcher, contents := agentskills.NewWatcher(what)
	return &follower{source: s, target: target, key: k, name: target.Folder, state: stateOfFolder(contents), folder: &folder{what, watcher}}
}

func stateOfFolder(c agentskills.Contents) state {
	next := state{checked: true, agentSkills: map[*source.Skill]*agentskills.Skill{}}
	for _, s := range c.Skills {
		next.skills, next.agentSkills[s.Skill] = append(next.skills, s.Skill), s
	}
	for _, p := range c.Problems {
		next.skipped = append(next.skipped, p.String())
	}
	for _, note := range c.Notes[:min(len(c.Notes), maxRemarks)] {
		next.notes = append(next.notes, note.String())
	}
	switch {
	case c.Err != nil:
		next.err = c.Err.Error()
	case len(c.Notes) > maxRemarks:
		next.notes = append(next.notes, fmt.Sprintf("%d more, which skillnode validate lists", len(c.Notes)-maxRemarks))
	case len(c.Skills)+len(c.Problems) == 0:
		next.notes = append(next.notes, "no SKILL.md is taken from it; a folder of descriptors goes to --skills")
	}
	return next
}

// A cover is what one folder's entry keeps from those with wider access.
type cover struct {
	*follower
	has   map[string]bool // the folders of its skills
	paths []string        // nothing in or around these is published more widely
	lost  bool            // its folder is missing, so its skills may be anywhere
}

// coversOf goes by the whole folder where it can, since two entries do not see a new skill at the
// same moment. So it does if "only" has a name that matches nothing, and may have meant any skill.
func coversOf(followers []*follower) (covers []cover) {
	for _, f := range followers {
		if f.folder == nil || f.target.Access == "" {
			continue
		}
		c, root, unmatched := cover{follower: f, has: map[string]bool{}}, f.folder.Root(), slices.Clone(f.folder.Only)
		for _, s := range f.state.agentSkills {
			c.has[s.Dir], unmatched = true, slices.DeleteFunc(unmatched, s.IsNamed)
			if f.folder.Only != nil || !agentskills.Within(s.Dir, root) {
				c.paths = append(c.paths, s.Dir)
			}
		}
		if len(f.folder.Only) == 0 || len(unmatched) > 0 {
			c.paths = append(c.paths, root)
		}
		_, err := os.Stat(f.target.Folder) // now, since a wider entry may be the first to see it moved
		c.lost = err != nil
		covers = append(covers, c)
	}
	return covers
}

// hides is true of a skill around a hidden one too, as it has all its files.
func (c cover) hides(s *agentskills.Skill) bool {
	return c.lost || slices.ContainsFunc(c.paths, func(path string) bool { return agentskills.Within(s.Dir, path) || agentskills.Within(path, s.Dir) })
}

// uncovered returns a follower's skills, less the Agent Skills that another entry gives narrower access.
// It explains those that the other entry does not publish in their place.
func (f *follower) uncovered(covers []cover) (skills []*source.Skill, problems []problem.Problem) {
	if f.folder == nil {
		return f.state.skills, nil
	}
	for _, own := range f.state.skills {
		s := f.state.agentSkills[own]
		i := slices.IndexFunc(covers, func(c cover) bool { return narrower(c.target.Access, own.Access) && c.hides(s) })
		switch {
		case i < 0:
			skills = append(skills, own)
		case covers[i].lost:
			problems = append(problems, problem.New(problem.Skill, own.ID,
				"it is held back, since the %s entry for %s finds nothing there and may have meant it; correct or remove that entry", covers[i].target.Access, covers[i].name))
		case !covers[i].has[s.Dir]:
			problems = append(problems, problem.New(problem.Skill, own.ID,
				"it is held back, since the %s entry for %s covers some of its files; give it that access too, or correct that entry", covers[i].target.Access, covers[i].name))
		}
	}
	return skills, problems
}

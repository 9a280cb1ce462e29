package follow

import (
	"fmt"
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
		next.notes = append(next.notes, "it has no SKILL.md yet; to publish descriptors, give their folder to --skills")
	}
	return next
}

// A cover is what one folder's entry keeps from those with wider access.
type cover struct {
	*follower
	root string
	has  map[string]bool // the folders of its skills
	dirs []string        // those of them that the root does not stand for
}

func coversOf(followers []*follower) (covers []cover) {
	for _, f := range followers {
		if f.folder == nil || f.target.Access == "" {
			continue
		}
		c := cover{follower: f, root: f.folder.Root(), has: map[string]bool{}}
		for _, s := range f.state.agentSkills {
			c.has[s.Dir] = true
			if f.folder.Only != nil || !agentskills.Within(s.Dir, c.root) {
				c.dirs = append(c.dirs, s.Dir)
			}
		}
		covers = append(covers, c)
	}
	return covers
}

// hides goes by paths and names where it can, since the two entries do not see a new skill at the same moment.
// A skill around a hidden one is hidden too, as it has all its files.
func (c cover) hides(s *agentskills.Skill) bool {
	overlaps := func(dir string) bool { return agentskills.Within(s.Dir, dir) || agentskills.Within(dir, s.Dir) }
	return overlaps(c.root) && c.folder.Takes(s) || slices.ContainsFunc(c.dirs, overlaps)
}

// uncovered returns a follower's skills, less the Agent Skills that another entry gives narrower access.
// It explains those that the other entry does not publish in their place.
func (f *follower) uncovered(covers []cover) (skills []*source.Skill, problems []problem.Problem) {
	if f.folder == nil {
		return f.state.skills, nil
	}
	for _, own := range f.state.skills {
		s := f.state.agentSkills[own]
		i := slices.IndexFunc(covers, func(c cover) bool { return c.target.Outranks(f.target) && c.hides(s) })
		switch {
		case i < 0:
			skills = append(skills, own)
		case !covers[i].has[s.Dir]:
			problems = append(problems, problem.New(problem.Skill, own.ID,
				"it is not published, since it shares files with %s, which is %s; give it that access too", covers[i].name, covers[i].target.Access))
		}
	}
	return skills, problems
}

package follow

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// maxRemarks keeps what a registry skips from filling the status and the log.
const maxRemarks = 5

// A claim is one follower's skill.
type claim struct {
	*source.Skill
	follower *follower
}

func (s *Source) snapshot() source.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshot := source.Snapshot{Parts: []source.Status{}}
	var followers []*follower
	for _, a := range s.arguments {
		followers = append(followers, a.followers...)
		snapshot.Problems = append(snapshot.Problems, a.problems...)
	}
	followers = withoutHidden(followers)
	covers, offers := coversOf(followers), map[*follower][]*source.Skill{}
	for _, f := range followers {
		skills, problems := f.uncovered(covers)
		offers[f], snapshot.Problems = skills, append(snapshot.Problems, problems...)
	}
	winners := settle(followers, offers)
	for _, f := range followers {
		status := source.Status{Name: f.name, Pending: !f.state.checked, Error: f.state.err, Notes: f.state.notes}
		if status.Error != "" {
			snapshot.Problems = append(snapshot.Problems, problem.New(problem.Source, f.name, "%s", status.Error))
		}
		for _, remark := range f.state.skipped {
			snapshot.Problems = append(snapshot.Problems, problem.New(problem.Skill, f.name, "skipped %s", remark))
		}
		for _, own := range offers[f] {
			published, trouble := s.review(claim{own, f}, winners[own.ID])
			if published != nil {
				snapshot.Skills = append(snapshot.Skills, published)
				status.Skills++
			}
			if trouble != "" {
				snapshot.Problems = append(snapshot.Problems, problem.New(problem.Skill, own.ID, "%s", trouble))
			}
		}
		snapshot.Parts = append(snapshot.Parts, status)
	}
	return snapshot
}

// withoutHidden leaves out a server that another argument names with narrower access, even before that one has answered.
func withoutHidden(followers []*follower) []*follower {
	return slices.DeleteFunc(slices.Clone(followers), func(f *follower) bool {
		return slices.ContainsFunc(followers, func(other *follower) bool { return other.target.Hides(f.target) })
	})
}

// settle gives each id to the claim with the narrowest access, then to one that other hosts can use, and then to the first.
func settle(followers []*follower, offers map[*follower][]*source.Skill) map[string]claim {
	winners := map[string]claim{}
	for _, f := range followers {
		for _, own := range offers[f] {
			first, taken := winners[own.ID]
			if !taken || narrower(own.Access, first.Access) || own.Access == first.Access && first.HostOnly && !own.HostOnly {
				winners[own.ID] = claim{own, f}
			}
		}
	}
	return winners
}

// review returns what to publish for a claim, which may be nil, and what its owner should know.
func (s *Source) review(c, winner claim) (published *source.Skill, trouble string) {
	lineage := c.follower.name + "\x00" + skill.Lineage(c.ID)
	before := upstream.Narrowest(s.narrowest[c.ID], s.narrowest[lineage])
	switch {
	case c != winner && bytes.Equal(c.Descriptor, winner.Descriptor) && bytes.Equal(c.Native, winner.Native):
		return nil, ""
	case c != winner:
		return nil, fmt.Sprintf("the skill from %s hides the one from %s; to publish both, give one a prefix in a sources file", winner.follower.name, c.follower.name)
	case c.follower.target.Access == "" && narrower(before, c.Access):
		published, err := withAccess(c.Skill, before)
		if err != nil {
			return nil, fmt.Sprintf("it was %s, and cannot stay so: %v", before, err)
		}
		return published, fmt.Sprintf(`it stays %s, as it was; to make it %s, set "access" in a sources file`, before, c.Access)
	case c.Access == skill.Public:
		delete(s.narrowest, c.ID)
		delete(s.narrowest, lineage)
	default:
		s.narrowest[c.ID], s.narrowest[lineage] = c.Access, c.Access
	}
	return c.Skill, ""
}

func narrower(a, b skill.Access) bool { return upstream.Narrowest(a, b) != b }

func withAccess(original *source.Skill, access skill.Access) (*source.Skill, error) {
	d, err := skill.ParseDescriptor(original.Descriptor)
	if err != nil {
		return nil, err
	}
	changed := *original
	d.Access, changed.Access = access, access
	changed.Descriptor, err = skill.Encode(d)
	return &changed, err
}

func firstFew(remarks []convert.Remark) (lines []string) {
	for _, remark := range remarks[:min(len(remarks), maxRemarks)] {
		if remark.Item != "" {
			remark.Reason = remark.Item + ": " + remark.Reason
		}
		lines = append(lines, remark.Reason)
	}
	if len(remarks) > maxRemarks {
		lines = append(lines, fmt.Sprintf("%d more, which skillnode import lists", len(remarks)-maxRemarks))
	}
	return lines
}

package publisher

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/skillnode/skillnode/internal/trust/proof"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// duplicateMemory is how long after the last sign of a twin the node still reports one.
const duplicateMemory = 10 * time.Minute

type troubles struct {
	files       []problem.Problem
	shadowed    []problem.Problem
	issueErr    error
	duplicateAt time.Time
}

func (p *Publisher) noteFiles(readErr error) {
	var files []problem.Problem
	if readErr != nil {
		files = append(files, problem.New(problem.File, "", "%v; its skills stay as they last were", readErr))
	}
	for _, bad := range p.files.Problems {
		files = append(files, problem.New(problem.File, bad.Path, "%v", bad.Err))
	}
	known := make(map[problem.Problem]bool, len(p.troubles.files))
	for _, old := range p.troubles.files {
		known[old] = true
	}
	for _, found := range files {
		if !known[found] {
			p.cfg.Logger.Warn("a file is not published", "file", found.Subject, "cause", found.Message)
		}
	}
	p.mu.Lock()
	p.troubles.files = files
	p.mu.Unlock()
	p.noteShadowed()
}

func (p *Publisher) noteShadowed() {
	var shadowed []problem.Problem
	if len(p.files.Skills)+len(p.files.HeldBack) > 0 {
		for id := range p.stored {
			if path := p.fileOf(id); path != "" {
				shadowed = append(shadowed, problem.New(problem.Skill, id,
					"the file %q hides a stored copy, which is listed again if the file goes; withdraw the id to remove the copy", path))
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.troubles.shadowed = shadowed
}

func (p *Publisher) noteIssue(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.troubles.issueErr = err
}

func (p *Publisher) noteDuplicate(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.troubles.duplicateAt = now
}

// Problems lists what is not published as its owner meant it. They may name private skills.
func (p *Publisher) Problems() []problem.Problem {
	p.mu.RLock()
	defer p.mu.RUnlock()
	problems := slices.Concat(p.troubles.files, p.troubles.shadowed)
	for at, r := range p.rejected {
		id := at.id
		if r.source.Path != "" {
			problems = append(problems, problem.New(problem.File, r.source.Path, "%q: %v", id, r.cause))
		} else {
			problems = append(problems, problem.New(problem.Skill, id, "%v", r.cause))
		}
	}
	if p.cfg.Edition == skill.SignedEdition {
		problems = append(problems, p.unsigned()...)
	}
	if p.troubles.issueErr != nil {
		problems = append(problems, problem.New(problem.Skill, "", "peers are not getting this node's changes: %v", p.troubles.issueErr))
	}
	if p.cfg.Now().Sub(p.troubles.duplicateAt) < duplicateMemory {
		problems = append(problems, problem.New(problem.DuplicateIdentity, p.cfg.ID.String(),
			"two hosts share one identity, and their skills replace each other's; give one of them an identity.key of its own"))
	}
	return problems
}

func (p *Publisher) unsigned() (problems []problem.Problem) {
	if p.signer == nil {
		return []problem.Problem{problem.New(problem.Unsigned, "", "the index and descriptors are unsigned: %v", errNoSigner)}
	}
	var foreign string
	for _, s := range p.listed {
		id := s.Record.ID
		if s.unsigned != nil {
			problems = append(problems, problem.New(problem.Unsigned, id, "left unsigned: %v", s.unsigned))
		}
		if url := s.Record.DescriptorURL; url != "" && !p.onOurOrigin(url) {
			foreign = min(cmp.Or(foreign, id), id)
		}
	}
	if foreign != "" {
		problems = append(problems, problem.New(problem.Unsigned, "",
			"views of the index that list %q are left unsigned: its descriptor_url is on another origin", foreign))
	}
	return problems
}

func (p *Publisher) onOurOrigin(url string) bool {
	if strings.HasPrefix(url, p.cfg.PublicURL+"/") {
		return true
	}
	origin, err := proof.Origin(url)
	return err == nil && p.Keys().IsFor(origin)
}

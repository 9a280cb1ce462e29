package node

import (
	"log/slog"
	"sync/atomic"

	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/publisher/history"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// versionKeeper has the history follow the node's own Agent Skills.
type versionKeeper struct {
	*history.History // nil without a data folder
	logger           *slog.Logger
	complete         bool                  // every source has answered
	failure          atomic.Pointer[error] // of the last edit that had any
}

func (k *versionKeeper) keep(edit publisher.Edit) {
	var removed []string
	var added []history.Skill
	for _, s := range edit.Removed {
		if s.Record.NativeProtocol() == skill.AgentSkills {
			removed = append(removed, s.Record.ID)
		}
	}
	for _, s := range edit.Added {
		if s.Record.NativeProtocol() != skill.AgentSkills {
			continue
		}
		if manifest, _, err := skill.ParseNative(s.Native); err == nil {
			added = append(added, history.Skill{ID: s.Record.ID, Access: s.Record.Access, Files: manifest.Files, Read: s.ReadFile})
		}
	}
	k.Suspend(edit.Suspended)
	if len(removed)+len(added) > 0 {
		k.note(k.Apply(removed, added))
	}
	k.complete = k.complete || edit.Completes
	if k.complete {
		if err := k.ForgetUnlisted(); err != nil {
			k.note(err)
		}
	}
}

func (k *versionKeeper) note(err error) {
	k.failure.Store(&err)
	if err != nil {
		k.logger.Warn("cannot keep the versions of an Agent Skill", "error", err)
	}
}

func (k *versionKeeper) problems() []Problem {
	if err := k.failure.Load(); err != nil && *err != nil {
		return []Problem{problem.New(problem.Skill, "", "cannot keep the versions of an Agent Skill: %.500v", *err)}
	}
	return nil
}

package node

import (
	"context"
	"fmt"

	"github.com/skillnode/skillnode/skill"
)

// File is DescriptorJSON for one of the files that an Agent Skill's native description lists.
// The contents have the listed hash.
func (n *Node) File(ctx context.Context, s Skill, path string) ([]byte, error) {
	data, err := n.NativeJSON(ctx, s)
	if err != nil {
		return nil, err
	}
	native, _, err := skill.ParseNative(data)
	if err != nil {
		return nil, err
	}
	f, listed := native.File(path)
	own := n.own.Get(s.ID)
	if !listed || own == nil || s.Publisher.PeerID != n.PeerID() || own.Record.Access != s.Access || own.Record.NativeProtocol() != skill.AgentSkills {
		return nil, fmt.Errorf("%q %w", s.ID, ErrNoFile)
	}
	return own.ReadFile(f)
}

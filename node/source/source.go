// Package source is where a node's own skills come from. The skills folder, the
// stored skills and each mirror are a Source, and node.Config.Sources takes more.
package source

import (
	"bytes"
	"context"
	"io/fs"
	"reflect"
	"slices"
	"time"

	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// Source supplies skills for a node to publish. Where two have one id, the earlier source wins.
type Source interface {
	// Name says in messages what it is, such as "the skills folder".
	Name() string
	// Load returns what it has at the start, without waiting on a network. An error stops the node's start.
	Load() (Snapshot, error)
	// Follow calls report with each later snapshot, one call at a time, until ctx ends or
	// there will be no more. It is called once, if Load succeeded, and the node's Close waits for it.
	Follow(ctx context.Context, report func(Snapshot))
}

// A Rememberer is a Source with state that must outlast a restart.
type Rememberer interface {
	// UseMemory is called before Load, if the node has a data folder.
	UseMemory(Memory)
}

// Memory is a source's part of the node's data, and of its backups.
type Memory interface {
	// Recall returns all that is kept.
	Recall() (map[string][]byte, error)
	// Keep durably stores all of the values, or none. A nil value deletes its key.
	Keep(changes map[string][]byte) error
}

// An Approver is a Source that holds some changes back until the node's owner has seen them.
type Approver interface {
	Requests() []Request
	// Approve grants the requests of those names, and passes over the other names.
	Approve(names []string) error
}

// A Caller is a Source that can run the skills that it offers.
type Caller interface {
	// Call runs a skill of the source's snapshot, once the node has checked the grant. It is called from many goroutines.
	// It refuses with call.Changed if the skill is no longer as listed, and gives up when ctx ends.
	// From is the same for all calls of one member, or of one of the node's own tokens, and for no others.
	// An error that is no *call.Error counts as one that may have run, and its text stays on this host.
	Call(ctx context.Context, listed *Skill, from string, req call.Request) (result []byte, err error)
}

// A Request is a change that waits for the owner. Its text comes from files, and is not safe to print raw.
type Request struct {
	Name   string `json:"name"`   // of an entry, or a skill's id
	Source string `json:"source"` // where that is
	Change string `json:"change"` // as in "is new"
	// Targets are the commands that an entry would run and the places that it would read, less their secrets.
	Targets []string `json:"targets,omitempty"`
}

// Snapshot is all that a source has at one moment. It replaces the one before, and must not change once reported.
type Snapshot struct {
	Skills []*Skill
	// HeldBack has ids that neither this source nor a later one may publish, as when a
	// broken file may have been making one private. Each maps to that file's path, or to "".
	// Skills may still have what is known of them.
	HeldBack map[string]string
	// Suspended has the skill.Lineage of each skill that is left out for a fault, and is not withdrawn.
	// The node keeps the earlier versions of such an Agent Skill, and gives them to nobody until it is back.
	Suspended []string
	// Problems are shown to the node's owner until the next snapshot.
	Problems []problem.Problem
	// Expires is when the skills are withdrawn, unless another snapshot has come. Zero is never.
	Expires time.Time
	// Parts are what the node's status shows for the source. Nil shows its name and its number of skills.
	Parts []Status
}

// Status is how a source is doing, or a part of one, such as one followed server.
// Its text may quote servers, and is not safe to print raw.
type Status struct {
	Name    string   `json:"name"`
	Skills  int      `json:"skills"`
	Pending bool     `json:"pending,omitzero"` // its first check has not ended
	Error   string   `json:"error,omitempty"`  // of its last check
	Notes   []string `json:"notes,omitempty"`
}

// Skill is one skill as its owner supplied it. Get one from Parse or Links. It
// keeps no parsed descriptor, so that a node can hold tens of thousands.
type Skill struct {
	skill.Entry // DescriptorURL is set only when an index gave one

	Tags     []string
	Edition  skill.Edition
	Provider skill.Provider
	// Signed says that Descriptor carries a proof. An index's proof does not
	// count, because it does not travel with the entries.
	Signed bool
	// HostOnly says that Descriptor's endpoint can be reached only on this host.
	HostOnly bool
	// Descriptor is the descriptor's compact JSON, or nil for a link.
	Descriptor []byte

	// A source may set the rest before it reports the skill.

	// Native is the JSON of its native description, or nil. A link has none, and a skill with an invalid one is not published.
	Native []byte
	// Files has the files that an agent-skills native description lists. The node opens one whenever
	// it is asked for, from any goroutine, and hands it on only if it still has the listed hash.
	Files fs.FS
	// OfferedTo has who may call it, if the source is a Caller: members, groups, peer ids or call.Everyone.
	// Unless it is empty, so may the node's own callers.
	OfferedTo []string
	// Effect, if set, takes the place of what the annotations of an MCP tool say.
	Effect call.Effect
	// Mirrored marks a link that is another provider's public listing. A private skill does not hide it.
	Mirrored bool
	// Path is the slash-separated path of its file under the skills folder.
	Path string
	// Part is the name of the one of Snapshot.Parts that it is from, for the audit log.
	Part string
	// LeaseEnd is when this one skill is withdrawn. Zero is never.
	LeaseEnd time.Time
}

// Parse validates a document's JSON and returns its skills: one for a descriptor,
// and a link for each entry of an index. skill.Encode makes the JSON of a document.
func Parse(data []byte) ([]*Skill, error) {
	doc, err := skill.Parse(data)
	switch doc := doc.(type) {
	case *skill.Descriptor:
		return []*Skill{{
			Entry: doc.Entry(), Tags: doc.Tags, Edition: doc.Protocol.Edition(), Provider: doc.Provider,
			Signed: doc.Proof != nil, HostOnly: doc.Endpoint.HostOnly(), Descriptor: doc.JSON(),
		}}, nil
	case *skill.Index:
		return Links(doc), nil
	}
	return nil, err
}

// Links returns a link for each entry of an index.
func Links(index *skill.Index) []*Skill {
	links := make([]*Skill, len(index.Skills))
	for i, entry := range index.Skills {
		links[i] = &Skill{Entry: entry, Edition: index.Protocol.Edition(), Provider: index.Provider}
	}
	return links
}

// Equal reports whether two skills, either of which may be nil, say the same.
func (s *Skill) Equal(o *Skill) bool {
	if s == nil || o == nil || s == o {
		return s == o
	}
	// Tags, Signed and HostOnly follow from the descriptor.
	return s.Entry == o.Entry && s.Edition == o.Edition && s.Provider == o.Provider && bytes.Equal(s.Descriptor, o.Descriptor) &&
		bytes.Equal(s.Native, o.Native) && s.Mirrored == o.Mirrored && s.Path == o.Path && s.LeaseEnd.Equal(o.LeaseEnd) &&
		slices.Equal(s.OfferedTo, o.OfferedTo) && s.Effect == o.Effect && s.Part == o.Part && reflect.DeepEqual(s.Files, o.Files)
}

// JSON returns a document that Parse turns back into the skill: its descriptor, or an index of one link.
func (s *Skill) JSON() ([]byte, error) {
	if s.Descriptor != nil {
		return s.Descriptor, nil
	}
	return skill.Encode(&skill.Index{Protocol: skill.Protocol{Version: string(s.Edition)}, Provider: s.Provider, Skills: []skill.Entry{s.Entry}})
}

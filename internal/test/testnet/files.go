package testnet

import (
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"testing/fstest"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// AgentSkill returns an Agent Skill whose files, given by path, are in memory.
func AgentSkill(id string, access skill.Access, contents map[string]string) *source.Skill {
	d := Descriptor(id, skill.Knowledge, access)
	d.Endpoint = skill.Endpoint{URL: skill.AgentSkillEndpoint, Method: "GET"}
	manifest, files := skill.Native{Protocol: skill.AgentSkills, Name: "notes"}, fstest.MapFS{}
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		data := []byte(contents[path])
		manifest.Files = append(manifest.Files, skill.File{Path: path, Size: len(data), SHA256: sha256.Sum256(data)})
		files[path] = &fstest.MapFile{Data: data}
	}
	parsed, err := source.Parse(d.JSON())
	if err != nil {
		panic(err)
	}
	parsed[0].Native, _ = json.Marshal(manifest) // the node reports one that is invalid
	parsed[0].Files = files
	return parsed[0]
}

// Source has the skills that a test last set. It serves a node again after a restart.
type Source struct {
	mu     sync.Mutex
	skills []*source.Skill
	report func(source.Snapshot)
}

// Name implements source.Source.
func (*Source) Name() string { return "the test's source" }

// Load implements source.Source.
func (s *Source) Load() (source.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return source.Snapshot{Skills: s.skills}, nil
}

// Follow implements source.Source.
func (s *Source) Follow(ctx context.Context, report func(source.Snapshot)) {
	s.change(func() { s.report = report })
	<-ctx.Done()
	s.change(func() { s.report = nil })
}

// Set replaces the skills.
func (s *Source) Set(skills ...*source.Skill) { s.change(func() { s.skills = skills }) }

func (s *Source) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	if s.report != nil {
		s.report(source.Snapshot{Skills: s.skills})
	}
}

package follow

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// What a Source stores. Each value is JSON.
const (
	bookKey       = "access"    // an access.Book
	approvalsKey  = "approvals" // see approvals
	listingPrefix = "listing/"  // then a digest of an entry: its last skills, as storedSkills
)

type storedSkill struct {
	Descriptor jsontext.Value `json:"descriptor"`
	Native     jsontext.Value `json:"native"`
	Callable   bool           `json:"callable,omitzero"`
}

// saved is what the memory holds.
type saved struct {
	memory   source.Memory // nil keeps nothing
	values   map[string][]byte
	listings map[string][]access.Skill
}

// UseMemory implements source.Rememberer.
func (s *Source) UseMemory(memory source.Memory) { s.saved.memory = memory }

// recall restores the book, the approvals and each server's last listing.
func (s *Source) recall() error {
	if s.saved.memory == nil {
		return nil
	}
	values, err := s.saved.memory.Recall()
	for key, value := range values {
		switch key {
		case bookKey:
			err = errors.Join(err, json.Unmarshal(value, s.book))
			s.saved.values[key] = value
		case approvalsKey:
			err = errors.Join(err, json.Unmarshal(value, &s.approvals))
			s.saved.values[key] = value
		default:
			s.saved.listings[key] = decodeListing(value)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot read what was stored of the followed sources: %w", err)
	}
	return nil
}

// decodeListing passes over what it cannot read, which the server's next answer brings back.
func decodeListing(value []byte) (skills []access.Skill) {
	var stored []storedSkill
	_ = json.Unmarshal(value, &stored)
	for _, one := range stored {
		if parsed, err := source.Parse(one.Descriptor); err == nil && len(parsed) == 1 {
			parsed[0].Native, parsed[0].Provider = one.Native, skill.Provider{}
			skills = append(skills, access.Skill{Skill: parsed[0], Callable: one.Callable})
		}
	}
	return skills
}

func encodeListing(skills []access.Skill) []byte {
	stored := make([]storedSkill, len(skills))
	for i, s := range skills {
		stored[i] = storedSkill{Descriptor: s.Descriptor, Native: s.Native, Callable: s.Callable}
	}
	value, _ := json.Marshal(stored, jsontext.PreserveRawStrings(true)) // both were parsed before
	return value
}

// save stores what has changed. After a failure, the next call tries all of it again.
func (s *Source) save() error {
	if s.saved.memory == nil {
		return nil
	}
	values, listings := map[string][]byte{}, s.listings()
	for key, value := range map[string]any{bookKey: s.book, approvalsKey: s.approvals} {
		values[key], _ = json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // they are only text
	}
	changes := maps.Clone(values)
	maps.DeleteFunc(changes, func(key string, value []byte) bool { return bytes.Equal(value, s.saved.values[key]) })
	for key := range s.saved.listings {
		if listings[key] == nil {
			changes[key] = nil
		}
	}
	for key, skills := range listings {
		if !slices.EqualFunc(skills, s.saved.listings[key], isSameSkill) {
			changes[key] = encodeListing(skills)
		}
	}
	if len(changes) > 0 {
		if err := s.saved.memory.Keep(changes); err != nil {
			return fmt.Errorf("cannot store what the followed sources have published: %w", err)
		}
	}
	s.saved.values, s.saved.listings = values, listings
	return nil
}

func isSameSkill(a, b access.Skill) bool { return a.Equal(b.Skill) && a.Callable == b.Callable }

// listings returns the skills of each server that has any, by follower.listingKey.
func (s *Source) listings() map[string][]access.Skill {
	all := map[string][]access.Skill{}
	for _, f := range s.followers() {
		if f.active && f.folder == nil && f.state.skills != nil {
			all[f.listingKey()] = f.state.skills
		}
	}
	return all
}

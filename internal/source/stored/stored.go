// Package stored is the source of the skills that were published through the API.
package stored

import (
	"context"

	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/store"
)

// Source keeps skills in node.db. It is the one source that the publisher writes to.
type Source struct {
	Disk *store.Store // nil stores nothing
}

// Name implements source.Source.
func (*Source) Name() string { return "the stored skills" }

// Load reads the stored skills. One that this release finds invalid stays on disk, and is held back.
func (s *Source) Load() (source.Snapshot, error) {
	snapshot := source.Snapshot{HeldBack: map[string]string{}}
	if s.Disk == nil {
		return snapshot, nil
	}
	rows, err := s.Disk.Skills()
	for _, row := range rows {
		skills, invalid := source.Parse(row.Document)
		if invalid != nil {
			snapshot.HeldBack[row.ID] = ""
			snapshot.Problems = append(snapshot.Problems,
				problem.New(problem.Skill, row.ID, "the stored copy is not valid; publish it again, or withdraw it: %v", invalid))
		}
		for _, found := range skills {
			found.Native, found.LeaseEnd = row.Native, row.LeaseEnd
			snapshot.Skills = append(snapshot.Skills, found)
		}
	}
	return snapshot, err
}

// Follow returns at once, since nothing but Put and Delete changes the skills.
func (*Source) Follow(context.Context, func(source.Snapshot)) {}

// Put durably stores all of the skills, or none.
func (s *Source) Put(skills []*source.Skill) error {
	if s.Disk == nil {
		return nil
	}
	rows := make([]store.Skill, len(skills))
	for i, put := range skills {
		document, err := put.JSON()
		if err != nil {
			return err
		}
		rows[i] = store.Skill{ID: put.ID, Document: document, Native: put.Native, LeaseEnd: put.LeaseEnd}
	}
	return s.Disk.PutSkills(rows...)
}

// Delete durably removes all of the skills, or none.
func (s *Source) Delete(ids []string) error {
	if s.Disk == nil || len(ids) == 0 {
		return nil
	}
	return s.Disk.DeleteSkills(ids...)
}

// Suppressed returns, by id, the fingerprints of the public copies that a private skill has hidden.
func (s *Source) Suppressed() (map[string][][32]byte, error) {
	if s.Disk == nil {
		return map[string][][32]byte{}, nil
	}
	return s.Disk.Suppressed()
}

// SetSuppressed durably replaces those of some ids.
func (s *Source) SetSuppressed(changed map[string][][32]byte) error {
	if s.Disk == nil || len(changed) == 0 {
		return nil
	}
	return s.Disk.SetSuppressed(changed)
}

package source

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/skill"
)

func example(t *testing.T, name string) skill.Document {
	t.Helper()
	data, err := skill.ReadFile(filepath.Join(testkit.Root(), "examples", "skills", name))
	if err != nil {
		t.Fatal(err)
	}
	doc, err := skill.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func skillsOf(t *testing.T, doc skill.Document) []*Skill {
	t.Helper()
	data, err := skill.Encode(doc)
	if err != nil {
		t.Fatal(err)
	}
	skills, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return skills
}

func TestADescriptorIsOneSkillAsItsFieldsStand(t *testing.T) {
	d := example(t, "translate.json").(*skill.Descriptor)
	d.Access = skill.Private
	s := skillsOf(t, d)[0]
	carried, err := skill.ParseDescriptor(s.Descriptor)
	if err != nil {
		t.Fatal(err)
	}
	if s.Entry != d.Entry() || carried.Access != skill.Private || !slices.Equal(s.Tags, d.Tags) ||
		s.Provider != d.Provider || s.Edition != skill.BaseEdition || s.Signed {
		t.Errorf("got %+v", s)
	}
}

func TestAnIndexIsLinks(t *testing.T) {
	x := example(t, "index.json").(*skill.Index)
	isLink := func(s *Skill, e skill.Entry) bool {
		return s.Entry == e && s.Descriptor == nil && s.Provider == x.Provider
	}
	if got := skillsOf(t, x); !slices.EqualFunc(got, x.Skills, isLink) {
		t.Errorf("got %+v", got)
	}
}

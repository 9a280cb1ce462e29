// Package source holds skills as their owner supplied them, whether in a
// folder, through the API or from a mirrored index.
package source

import (
	"slices"

	"github.com/skillnode/skillnode/internal/borrow"
	"github.com/skillnode/skillnode/skill"
)

// Skill is one skill as its owner supplied it. It keeps no parsed descriptor,
// so that a node can hold tens of thousands. Once shared, it is never changed.
type Skill struct {
	skill.Entry // DescriptorURL is set only when an index gave one

	Tags     []string
	Edition  skill.Edition
	Provider skill.Provider
	// Signed says that Descriptor carries a proof. An index's proof does not
	// count, because it does not travel with the entries.
	Signed bool
	// Descriptor is the descriptor's compact JSON, or nil for a link.
	Descriptor []byte
	// Path is the slash-separated path, under the skills folder, of the
	// descriptor's file or of a link's index file. It is empty for other sources.
	Path string
}

// Skills returns the skills of a parsed document: one for a descriptor, and a
// link for each entry of an index.
func Skills(doc skill.Document) []*Skill {
	var skills []*Skill
	switch doc := doc.(type) {
	case *skill.Descriptor:
		s := &Skill{
			Entry:      doc.Entry(),
			Tags:       slices.Clone(doc.Tags),
			Edition:    doc.Protocol.Edition(),
			Provider:   doc.Provider,
			Signed:     doc.Proof != nil,
			Descriptor: doc.JSON(),
		}
		borrow.From(s.Descriptor, &s.ID, &s.Name, &s.Description, &s.Version, &s.Provider.Name, &s.Provider.URL)
		skills = append(skills, s)
	case *skill.Index:
		for _, entry := range doc.Skills {
			skills = append(skills, &Skill{Entry: entry, Edition: doc.Protocol.Edition(), Provider: doc.Provider})
		}
	}
	return skills
}

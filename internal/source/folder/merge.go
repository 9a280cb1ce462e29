package folder

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// merge works out what the files publish between them. A skill equal to one in
// previous is given that pointer.
func merge(files map[string]*file, previous map[string]*source.Skill) Contents {
	c := Contents{Skills: make(map[string]*source.Skill, len(files)), HeldBack: map[string]Doubt{}}
	byID := make(map[string][]*source.Skill, len(files))
	for path, f := range files {
		if isNativeFile(path) {
			continue
		}
		if f.err != nil {
			c.Problems = append(c.Problems, Problem{Path: path, Err: f.err})
		}
		for _, id := range f.claims {
			if other, ok := c.HeldBack[id]; !ok || path < other.path {
				c.HeldBack[id] = Doubt{path: path, invalid: true}
			}
		}
		for _, s := range f.skills {
			byID[s.ID] = append(byID[s.ID], s)
		}
	}

	for id, versions := range byID {
		slices.SortFunc(versions, func(a, b *source.Skill) int { return strings.Compare(a.Path, b.Path) })
		s, err := reconcile(versions)
		doubt := c.HeldBack[id]
		if doubt.invalid {
			err = fmt.Errorf("%q has the same id and is not valid; fix or remove that file", doubt.path)
		}
		if err != nil {
			c.HeldBack[id] = Doubt{path: cmp.Or(doubt.path, versions[0].Path), invalid: doubt.invalid, versions: versions}
			err = fmt.Errorf("the skill %q is held back: %w", id, err)
			for _, version := range versions {
				c.Problems = append(c.Problems, Problem{Path: version.Path, Err: err, id: id})
			}
			continue
		}
		s, err = withNative(s, files)
		if err != nil {
			c.Problems = append(c.Problems, Problem{Path: skill.NativePath(s.Path), Err: err, id: id})
		}
		if old := previous[id]; old != nil && old.Equal(s) {
			s = old
		}
		c.Skills[id] = s
	}

	slices.SortFunc(c.Problems, func(a, b Problem) int {
		if a.Path != b.Path {
			return strings.Compare(a.Path, b.Path)
		}
		return strings.Compare(a.Err.Error(), b.Err.Error())
	})
	return c
}

// withNative adds to a descriptor the native description that is beside it. If that
// is at fault it returns the skill as it was. One beside no descriptor is passed over.
func withNative(s *source.Skill, files map[string]*file) (*source.Skill, error) {
	f := files[skill.NativePath(s.Path)]
	if f == nil || s.Descriptor == nil {
		return s, nil
	}
	err := f.err
	if err == nil {
		err = f.native.CheckOwner(s.Entry)
	}
	if err != nil {
		return s, fmt.Errorf("%q goes without its native description: %w", s.ID, err)
	}
	joined := *s
	joined.Native = f.native.JSON
	return &joined, nil
}

// reconcile makes one skill of all that the files say about one id.
func reconcile(versions []*source.Skill) (*source.Skill, error) {
	var descriptor, link *source.Skill
	for _, s := range versions {
		switch {
		case s.Descriptor != nil && descriptor != nil:
			return nil, fmt.Errorf("%q and %q both have that id; remove one, or change its id", descriptor.Path, s.Path)
		case s.Descriptor != nil:
			descriptor = s
		case link == nil:
			link = s
		case link.Entry != s.Entry:
			return nil, fmt.Errorf("the indexes %q and %q list it differently; make them agree, or remove one entry", link.Path, s.Path)
		}
	}
	if descriptor == nil || link == nil {
		return cmp.Or(descriptor, link), nil
	}
	if descriptor.Access != link.Access {
		return nil, fmt.Errorf("its access is %s in %q but %s in %q; make them agree",
			descriptor.Access, descriptor.Path, link.Access, link.Path)
	}
	joined := *descriptor
	joined.DescriptorURL = link.DescriptorURL
	return &joined, skill.ValidateEntry(joined.Entry, joined.Tags) // the URL may take it past the size limit
}

package access

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// Winners gives each id to the claim with the narrowest access, then to one that other hosts can use, and then to the first.
func Winners[Claim any](claims []Claim, skillOf func(Claim) *source.Skill) map[string]Claim {
	winners := make(map[string]Claim, len(claims))
	for _, claim := range claims {
		s := skillOf(claim)
		if first, taken := winners[s.ID]; !taken || beats(s, skillOf(first)) {
			winners[s.ID] = claim
		}
	}
	return winners
}

func beats(s, other *source.Skill) bool {
	return narrower(s.Access, other.Access) || s.Access == other.Access && other.HostOnly && !s.HostOnly
}

// settle leaves one published skill of each id.
func settle(verdicts []*Verdict) {
	var published []*Verdict
	for _, v := range verdicts {
		if v.Published {
			published = append(published, v)
		}
	}
	winners := Winners(published, func(v *Verdict) *source.Skill { return v.Skill })
	for _, v := range published {
		winner := winners[v.ID]
		if v == winner {
			continue
		}
		v.Published, v.Trouble, v.Asked = false, "", ""
		if !v.isSameAs(winner) {
			v.Trouble = fmt.Sprintf("the skill from %s hides the one from %s; to publish both, give one a prefix in a sources file",
				winner.Listing.Shown, v.Listing.Shown)
		}
	}
}

func (v *Verdict) isSameAs(other *Verdict) bool {
	return bytes.Equal(v.Descriptor, other.Descriptor) && bytes.Equal(v.Native, other.Native)
}

// markClashes tells apart the servers that give one id though their files do not show it: those of one sources file,
// and those that have one name in two configurations. Both get a mark, and keep it, so that no id passes from one to the other.
func (b *Book) markClashes(verdicts []*Verdict) {
	type slot struct{ file, id string }
	first, entries := map[slot]*Verdict{}, map[*Listing]key{}
	for _, v := range verdicts {
		l := v.Listing
		if !v.Published || l.Folder != "" || l.Entries == nil {
			continue
		}
		own := l.OwnEntry()
		if entries[l] == "" {
			entries[l] = keyOf(own.File, own.Name, l.Prefix)
		}
		at := slot{id: v.ID}
		if l.Name == "" {
			at.file = own.File
		}
		if other := first[at]; other == nil {
			first[at] = v
		} else if entries[l] != entries[other.Listing] && !v.isSameAs(other) {
			b.Marked[entries[l]] = true
			b.Marked[entries[other.Listing]] = true
		}
	}
	for _, v := range verdicts {
		if entry := entries[v.Listing]; b.Marked[entry] {
			dot := strings.LastIndex(v.ID, ".")
			v.Edit(func(d *skill.Descriptor) { d.ID = fmt.Sprintf("%s-%.6s%s", d.ID[:dot], entry, d.ID[dot:]) })
		}
	}
}

package follow

import (
	"maps"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/internal/upstream/config"
	"github.com/skillnode/skillnode/skill"
)

// approvals has the entries as the owner last saw them, so that a pull or a checkout starts nothing. It is stored as JSON.
type approvals struct {
	Files   map[string]bool     `json:"files"`            // that have been followed, by digest
	Entries map[string][]form   `json:"entries"`          // by Entry.Key; a sources file may name one source several times
	Offers  map[string]offering `json:"offers,omitempty"` // by follower.offerKey
}

// A form is what an entry says. Its members are digests, since they hold secrets.
type form struct {
	Members map[string]string `json:"members"`
	Access  skill.Access      `json:"access,omitzero"`
	Only    []string          `json:"only,omitzero"`
	On      []string          `json:"on,omitzero"`
	Off     []string          `json:"off,omitzero"`
}

func formOf(e upstream.Entry) form {
	return form{Members: e.Members, Access: e.Access, Only: e.Only, On: e.Tools.On, Off: e.Tools.Off}
}

// changesFrom names the members that differ from an earlier form, other than by narrowing.
func (f form) changesFrom(was form) (changed []string) {
	names := maps.Clone(f.Members)
	maps.Copy(names, was.Members)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if f.Members[name] != was.Members[name] {
			changed = append(changed, name)
		}
	}
	if access.Widens(was.Access, f.Access) {
		changed = append(changed, "access")
	}
	if !upstream.Subset(f.Only, was.Only) {
		changed = append(changed, "only")
	}
	if !(upstream.Switches{On: f.On, Off: f.Off}).Within(upstream.Switches{On: was.On, Off: was.Off}) {
		changed = append(changed, "choice of tools")
	}
	return changed
}

// change says how an entry differs from the closest approved form, or nothing if it needs no approval.
func (a approvals) change(e upstream.Entry) string {
	now := formOf(e)
	var changes [][]string
	for _, was := range a.Entries[e.Key] {
		changes = append(changes, now.changesFrom(was))
	}
	if changes == nil {
		return "is new"
	}
	fewest := slices.MinFunc(changes, func(a, b []string) int { return len(a) - len(b) })
	if fewest == nil {
		return ""
	}
	return "has changed in " + strings.Join(fewest, ", ")
}

func (a approvals) waits(e upstream.Entry) bool { return a.change(e) != "" }

// review approves the entries of files that are followed for the first time, and of those that trusts picks.
// It forgets the earlier forms of an entry that needs no approval, so that undoing a narrowing needs one.
func (a approvals) review(loaded config.Result, trusts func(file string) bool) {
	trusted, present, waiting := map[string]bool{}, map[string][]form{}, map[string]bool{}
	for _, e := range loaded.Entries {
		waits := a.waits(e)
		if _, asked := trusted[e.File]; !asked && waits {
			trusted[e.File] = !a.Files[upstream.Digest(e.File)] || trusts(e.File)
		}
		if trusted[e.File] || !waits {
			present[e.Key] = append(present[e.Key], formOf(e))
		} else {
			waiting[e.Key] = true
		}
	}
	for key, forms := range present {
		if !waiting[key] {
			a.Entries[key] = forms
		}
	}
	for _, path := range loaded.Named {
		a.Files[upstream.Digest(path)] = true
	}
}

func (a approvals) approve(e upstream.Entry) {
	a.Entries[e.Key] = append(a.Entries[e.Key], formOf(e))
}

package access

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// A Listing is what one followed entry has now.
type Listing struct {
	upstream.Target
	Shown    string // its name for people
	Skills   []Skill
	Pending  bool           // it has yet to answer, and nothing is known from before
	Withheld bool           // it publishes nothing, and hides as much as any
	Stated   upstream.Offer // the narrowest of the entries that name it

	// Of a folder:
	Root      string // with links resolved
	Unmatched bool   // a name in Only picks no skill, and may have meant any
	Missing   bool   // its skills may have moved anywhere
}

// A Skill is one of a listing's.
type Skill struct {
	*source.Skill
	Dir      string // an Agent Skill's folder, with links resolved
	Callable bool   // it came from a server or an agent that takes calls, and not from a description of one
}

// A Verdict is what becomes of one skill of a listing.
type Verdict struct {
	Listing *Listing
	*source.Skill
	Published bool
	Callable  bool // see Skill
	// Trouble is what the owner should know, if anything.
	Trouble string
	// Asked is the wider access that it would have but for its past. Book.Widen gives it that.
	Asked skill.Access

	dir      string
	twin     skill.Access // of another entry for its server
	id, name key          // under which the book remembers it
}

// A Book decides the access of followed skills, and remembers the narrowest that each has had.
// Store it as JSON. Its keys are hashes, so that it names no private skill.
type Book struct {
	// Narrowest is by id, whatever the major version, and by name, which outlasts a move to another entry.
	Narrowest map[key]skill.Access `json:"narrowest"`
	// Namesakes are the ids that are listed with wider access than another skill of their name.
	Namesakes map[key]bool `json:"namesakes"`
	// Declared has what entries last gave as their access. A change to a wider one is the owner's act.
	Declared map[key][]skill.Access `json:"declared"`
	// Marked are the entries whose ids have a mark, since another entry gave the same.
	Marked map[key]bool `json:"marked"`

	published map[string]bool // by the last decision; nil before the first
}

// NewBook returns a book that remembers nothing.
func NewBook() *Book {
	return &Book{Narrowest: map[key]skill.Access{}, Declared: map[key][]skill.Access{}, Marked: map[key]bool{}}
}

type key string

func keyOf(parts ...string) key {
	return key(fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts))))
}

// entryKey names an entry by how it is written, so that a new value of a variable does not change it.
func (l *Listing) entryKey() key {
	parts := []string{l.Prefix}
	for _, entry := range l.Entries {
		parts = append(parts, entry.File, entry.Name, entry.Project)
	}
	return keyOf(parts...)
}

// Decide takes the listings in order of precedence, and leaves out the skills that one with narrower access publishes in their place.
func (b *Book) Decide(listings []*Listing) []*Verdict {
	verdicts := b.claims(listings)
	b.markClashes(verdicts)
	verdicts = newCovers(listings, verdicts).apply(verdicts)
	b.remember(listings, verdicts)
	verdicts = newCovers(listings, verdicts).apply(verdicts) // a skill that stays private covers its files too
	settle(verdicts)
	b.published, b.Namesakes = map[string]bool{}, map[key]bool{}
	for _, v := range verdicts {
		if v.Published {
			b.published[v.ID] = true
		}
		if v.Published && narrower(b.Narrowest[v.name], v.Access) {
			b.Namesakes[v.id] = true
		}
	}
	return verdicts
}

// claims does not publish the skills of a server that may be one that another entry gives narrower access.
func (b *Book) claims(listings []*Listing) (verdicts []*Verdict) {
	rivals := rivalsAmong(listings)
	for _, l := range listings {
		awaited, twin := rivals.of(l)
		for _, s := range l.Skills {
			if !awaited || b.published == nil || b.published[s.ID] {
				verdicts = append(verdicts, &Verdict{
					Listing: l, Skill: s.Skill, Published: !l.Withheld && twin == "", Callable: s.Callable, dir: s.Dir, twin: twin,
				})
			}
		}
	}
	return verdicts
}

// rivals are the listings that may outrank another.
type rivals struct {
	pending []*Listing
	bySkill map[[2]string][]*Listing // by its name and description
}

func rivalsAmong(listings []*Listing) rivals {
	r := rivals{bySkill: map[[2]string][]*Listing{}}
	for _, l := range listings {
		if !narrower(l.Access, skill.Public) {
			continue
		}
		if l.Pending {
			r.pending = append(r.pending, l)
		}
		for _, s := range l.Skills {
			text := [2]string{s.Name, s.Description}
			r.bySkill[text] = append(r.bySkill[text], l)
		}
	}
	return r
}

// of reports whether l must wait for a rival's first answer, and returns the access of those that seem to be its server.
func (r rivals) of(l *Listing) (awaited bool, twin skill.Access) {
	if l.Folder != "" {
		return false, ""
	}
	awaited = slices.ContainsFunc(r.pending, func(other *Listing) bool {
		bothURLs := l.URL != "" && other.URL != "" // any two may give one id
		return outranks(other.Target, l.Target) && (bothURLs || mayBeOneServer(l.Target, other.Target))
	})
	for _, s := range l.Skills {
		for _, other := range r.bySkill[[2]string{s.Name, s.Description}] {
			if outranks(other.Target, l.Target) && mayBeOneServer(l.Target, other.Target) {
				twin = Narrowest(twin, other.Access)
			}
		}
	}
	return awaited, twin
}

// remember gives each skill the narrowest access that it has had since its entry was last widened.
func (b *Book) remember(listings []*Listing, verdicts []*Verdict) {
	widened := b.widenedEntries(listings)
	servers := map[*Listing]string{}
	for _, l := range listings {
		servers[l] = fmt.Sprint(addressOf(l.URL), l.Path, l.Command)
	}
	for _, v := range verdicts {
		v.id, v.name = keyOf("id", skill.Lineage(v.ID)), keyOf("name", v.Name)
		if v.dir == "" { // a tool's name is its second tag, and means nothing on another server
			v.name = keyOf(servers[v.Listing], v.Tags[1])
		}
		if widened[v.Listing] {
			b.Widen(v)
		}
	}
	for _, v := range verdicts {
		had := b.Narrowest[v.id]
		// A server's entry with an access of its own may be a second listing of it.
		if !b.Namesakes[v.id] && (v.Listing.Folder != "" || v.Listing.Access == "") {
			had = Narrowest(had, b.Narrowest[v.name])
		}
		if v.Published && narrower(had, v.Access) {
			v.Asked = v.Access
			v.Trouble = fmt.Sprintf("it stays %s, as it was; to make it %s, give its id to skillnode approve", had, v.Access)
			v.Edit(func(d *skill.Descriptor) { d.Access = had })
		}
	}
	for _, v := range verdicts {
		if has := Narrowest(v.Access, v.twin); has != skill.Public {
			b.Narrowest[v.id] = Narrowest(b.Narrowest[v.id], has)
			b.Narrowest[v.name] = Narrowest(b.Narrowest[v.name], has)
		}
	}
}

// widenedEntries returns the listings whose entries have been changed to wider access. A change counts once the entry has skills.
func (b *Book) widenedEntries(listings []*Listing) map[*Listing]bool {
	widened, now := map[*Listing]bool{}, map[key][]skill.Access{}
	for _, l := range listings {
		entry := l.entryKey()
		before := b.Declared[entry]
		isWidened := func(was skill.Access) bool { return Widens(was, l.Access) }
		widens := l.Access != "" && !slices.Contains(before, l.Access) && slices.ContainsFunc(before, isWidened)
		widened[l] = widens && !l.Withheld && len(l.Skills) > 0
		if widens == widened[l] {
			now[entry] = append(now[entry], l.Access)
		}
	}
	maps.Copy(b.Declared, now)
	return widened
}

// Widen forgets the access that a skill has had. It counts from the next decision.
func (b *Book) Widen(v *Verdict) {
	delete(b.Narrowest, v.id)
	delete(b.Narrowest, v.name)
}

// Edit replaces the skill with one whose descriptor is changed. If that cannot be, it is not published.
func (v *Verdict) Edit(change func(*skill.Descriptor)) {
	d, err := skill.ParseDescriptor(v.Descriptor)
	if err != nil {
		v.Published, v.Trouble = false, err.Error()
		return
	}
	change(d)
	edited := *v.Skill
	edited.Entry, edited.Descriptor = d.Entry(), d.JSON()
	v.Skill = &edited
}

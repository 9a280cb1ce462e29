package catalog_test

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// The pools are small so that draws collide.
func pick(t *rapid.T, label string, pool ...string) string {
	return rapid.SampledFrom(pool).Draw(t, label)
}

func drawPublisherID(t *rapid.T) string { return pick(t, "publisher", "p", "pp", "q") }
func drawID(t *rapid.T) string          { return pick(t, "id", "1", "11", "2", "3", "4", "5") }
func drawTag(t *rapid.T) string         { return pick(t, "tag", "geo", "GEO", "Été", "été", "x") }
func drawWord(t *rapid.T) string        { return pick(t, "word", "map", "rain", "tide") }

func drawRecords(t *rapid.T, most int, access ...skill.Access) []*tree.Record {
	records := make([]*tree.Record, rapid.IntRange(0, most).Draw(t, "records"))
	for i := range records {
		r := record(drawID(t), drawWord(t), drawWord(t)+" "+drawWord(t))
		r.CapabilityType = rapid.SampledFrom(skill.Types()).Draw(t, "type")
		r.Access = rapid.SampledFrom(access).Draw(t, "access")
		for range rapid.IntRange(0, 2).Draw(t, "tags") {
			r.Tags = append(r.Tags, drawTag(t))
		}
		records[i] = r
	}
	return records
}

func drawQuery(t *rapid.T) catalog.Query {
	sometimes := func() bool { return rapid.IntRange(0, 3).Draw(t, "set") == 3 }
	q := catalog.Query{Private: rapid.Bool().Draw(t, "private"), Verified: sometimes()}
	if sometimes() {
		q.Type = rapid.SampledFrom(skill.Types()).Draw(t, "type")
	}
	if sometimes() {
		q.ID = drawID(t)
	}
	if sometimes() {
		q.Tag = drawTag(t)
	}
	if sometimes() {
		q.Publisher = drawPublisherID(t)
	}
	return q
}

type place struct{ id, publisher string }

func placeOf(s catalog.Skill) place { return place{s.ID, s.Publisher.ID} }

func byPlace(a, b catalog.Skill) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Publisher.ID, b.Publisher.ID))
}

// model is what a catalog should hold, kept beside one in plain maps.
type model struct {
	catalog         *catalog.Catalog
	public, private map[place]*tree.Record
	publishers      map[string]catalog.Publisher
}

func newModel(t *rapid.T) *model {
	m := &model{catalog.New(), map[place]*tree.Record{}, map[place]*tree.Record{}, map[string]catalog.Publisher{}}
	t.Cleanup(m.catalog.Close)
	return m
}

func (m *model) layer(r *tree.Record) map[place]*tree.Record {
	if r.Access == skill.Private {
		return m.private
	}
	return m.public
}

func drawPublisher(t *rapid.T) catalog.Publisher {
	return catalog.Publisher{
		ID: drawPublisherID(t), Name: pick(t, "name", "n", "n", "n", "m"), URL: pick(t, "url", "u", "u", "u", "v"),
		RenewedAt: time.Unix(rapid.Int64Range(0, 2).Draw(t, "renewed"), 0), VerifiedOrigin: "claimed",
	}
}

// step makes one random change to both the catalog and the model.
func (m *model) step(t *rapid.T) {
	p := drawPublisher(t)
	old, known := m.publishers[p.ID]
	if rapid.IntRange(0, 3).Draw(t, "action") == 3 {
		old.VerifiedOrigin = pick(t, "origin", "o", "o", "")
		if m.catalog.SetVerifiedOrigin(p.ID, old.VerifiedOrigin); known {
			m.publishers[p.ID] = old
		}
		return
	}

	access := []skill.Access{skill.Public, skill.Restricted, skill.Private}
	removed, added := drawRecords(t, 3, access...), drawRecords(t, 4, access...)
	m.catalog.Update(p, removed, added)

	touched := slices.Concat(removed, added)
	hidden := len(touched) > 0 && !slices.ContainsFunc(touched, func(r *tree.Record) bool { return r.Access != skill.Private })
	if p.VerifiedOrigin = ""; p.URL == old.URL {
		p.VerifiedOrigin = old.VerifiedOrigin
	}
	if !hidden || len(m.find(catalog.Query{Publisher: p.ID})) == 0 {
		m.publishers[p.ID] = p
	}
	for _, r := range removed {
		delete(m.layer(r), place{r.ID, p.ID})
	}
	for _, r := range added {
		m.layer(r)[place{r.ID, p.ID}] = r
	}
	if len(m.find(catalog.Query{Publisher: p.ID, Private: true})) == 0 {
		delete(m.publishers, p.ID)
	}
}

// find takes text to be one whole word of a name or description.
func (m *model) find(q catalog.Query) []catalog.Skill {
	view := maps.Clone(m.public)
	if q.Private {
		maps.Copy(view, m.private)
	}
	found := []catalog.Skill{}
	for at, r := range view {
		p := m.publishers[at.publisher]
		tagged := slices.ContainsFunc(r.Tags, func(tag string) bool { return strings.EqualFold(tag, q.Tag) })
		if cmp.Or(q.Type, r.CapabilityType) == r.CapabilityType && cmp.Or(q.ID, r.ID) == r.ID &&
			cmp.Or(q.Publisher, p.ID) == p.ID && (q.Tag == "" || tagged) && (!q.Verified || p.VerifiedOrigin != "") &&
			strings.Contains(r.Name+" "+r.Description, q.Text) {
			found = append(found, catalog.Skill{Record: r, Publisher: &p})
		}
	}
	slices.SortFunc(found, byPlace)
	return found
}

func same(t fataler, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestFindAgreesWithTheModel(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m := newModel(t)
		for range 25 {
			m.step(t)
			q := drawQuery(t)
			if rapid.Bool().Draw(t, "search") {
				q.Text = drawWord(t)
			}
			want, whole := m.find(q), find(t, m.catalog, q)
			if q.Text == "" {
				same(t, "list", whole.Skills, want)
			} else {
				same(t, "matches", append([]catalog.Skill{}, slices.SortedFunc(slices.Values(whole.Skills), byPlace)...), want)
			}

			q.Limit = rapid.IntRange(1, 4).Draw(t, "limit")
			paged := []catalog.Skill{}
			for more := true; more; more = q.Cursor != "" {
				page := find(t, m.catalog, q)
				same(t, "total", page.Total, len(want))
				same(t, "page size", len(page.Skills), min(q.Limit, len(want)-len(paged)))
				paged, q.Cursor = append(paged, page.Skills...), page.NextCursor
				same(t, "has a next page", q.Cursor != "", len(paged) < len(want))
			}
			same(t, "pages", paged, whole.Skills)
		}
	})
}

func TestCountsAndGetAgreeWithTheModel(t *testing.T) {
	count := func(skills []catalog.Skill) catalog.Counts {
		counts := catalog.Counts{Total: len(skills), ByType: map[skill.Type]int{}}
		for _, s := range skills {
			counts.ByType[s.CapabilityType]++
		}
		return counts
	}
	testkit.Check(t, func(t *rapid.T) {
		m := newModel(t)
		for range 20 {
			m.step(t)
			private := rapid.Bool().Draw(t, "private")
			same(t, "count", m.catalog.Count(private), count(m.find(catalog.Query{Private: private})))

			publishers := []catalog.PublisherCount{}
			for _, id := range slices.Sorted(maps.Keys(m.publishers)) {
				if own := m.find(catalog.Query{Private: private, Publisher: id}); len(own) > 0 {
					publishers = append(publishers, catalog.PublisherCount{Publisher: own[0].Publisher, Counts: count(own)})
				}
			}
			same(t, "publishers", m.catalog.Publishers(private), publishers)

			tags := []catalog.TagCount{}
			for _, tag := range []string{"geo", "x", "été"} {
				if n := len(m.find(catalog.Query{Private: private, Tag: tag})); n > 0 {
					tags = append(tags, catalog.TagCount{Tag: tag, Count: n})
				}
			}
			slices.SortStableFunc(tags, func(a, b catalog.TagCount) int { return b.Count - a.Count })
			same(t, "tags", m.catalog.Tags(private, 2), tags[:min(2, len(tags))])

			q, got := catalog.Query{Private: private, Publisher: drawPublisherID(t), ID: drawID(t)}, []catalog.Skill{}
			if s, ok := m.catalog.Get(q.Publisher, q.ID, private); ok {
				got = append(got, s)
			}
			same(t, "get", got, m.find(q))
		}
	})
}

func TestPagingUnderChangeNeitherRepeatsNorSkips(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m := newModel(t)
		for range 15 {
			m.step(t)
		}
		q := drawQuery(t)
		q.Limit = rapid.IntRange(1, 3).Draw(t, "limit")
		stayed, seen := m.find(q), map[place]int{}
		for more := true; more; more = q.Cursor != "" {
			now := m.find(q)
			stayed = slices.DeleteFunc(stayed, func(s catalog.Skill) bool {
				_, listed := slices.BinarySearchFunc(now, s, byPlace)
				return !listed
			})
			page := find(t, m.catalog, q)
			for _, s := range page.Skills {
				seen[placeOf(s)]++
				same(t, "times shown", seen[placeOf(s)], 1)
			}
			q.Cursor = page.NextCursor
			m.step(t)
		}
		for _, s := range stayed {
			same(t, fmt.Sprint("times shown: ", placeOf(s)), seen[placeOf(s)], 1)
		}
	})
}

// withoutTimes is what skills say apart from renewals, by place.
func withoutTimes(skills ...catalog.Skill) map[place]string {
	said := map[place]string{}
	for _, s := range skills {
		said[placeOf(s)] = fmt.Sprint(*s.Record, s.Publisher.Name, s.Publisher.URL, s.Publisher.VerifiedOrigin)
	}
	return said
}

func TestRevisionsMoveExactlyWhenAViewChanges(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m := newModel(t)
		q := catalog.Query{Private: rapid.Bool().Draw(t, "private")}
		for range 25 {
			before, content, renewals := m.find(q), m.catalog.Revision(q.Private, false), m.catalog.Revision(q.Private, true)
			m.step(t)
			after := m.find(q)
			same(t, "content moved", m.catalog.Revision(q.Private, false) > content, !maps.Equal(withoutTimes(before...), withoutTimes(after...)))
			same(t, "renewals moved", m.catalog.Revision(q.Private, true) > renewals, !reflect.DeepEqual(before, after))
		}
	})
}

func TestEventsReplayTheView(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m, q := newModel(t), drawQuery(t)
		events, replayed := m.catalog.Watch(t.Context(), q), map[place]string{}
		for range 25 {
			m.step(t)
			for _, e := range drain(events) {
				at := placeOf(e.Skill)
				was, known := replayed[at]
				now := withoutTimes(e.Skill)[at]
				same(t, string(e.Kind)+" is of a known skill", known, e.Kind != catalog.Added)
				same(t, string(e.Kind)+" repeats what was known", now == was, e.Kind == catalog.Removed)
				if replayed[at] = now; e.Kind == catalog.Removed {
					delete(replayed, at)
				}
			}
			same(t, "replay", replayed, withoutTimes(m.find(q)...))
		}
	})
}

func TestPrivateSkillsLeaveNoTraceInThePublicView(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		plain, secretive := newModel(t).catalog, newModel(t).catalog
		observer := func(c *catalog.Catalog) func(catalog.Query) []any {
			events := c.Watch(t.Context(), catalog.Query{})
			return func(q catalog.Query) []any {
				return []any{
					find(t, c, q), c.Count(false), c.Publishers(false), c.Tags(false, 9),
					c.Revision(false, false), c.Revision(false, true), drain(events),
				}
			}
		}
		seePlain, seeSecretive := observer(plain), observer(secretive)
		for range 20 {
			p, removed, added := drawPublisher(t), drawRecords(t, 2, skill.Public), drawRecords(t, 4, skill.Public)
			plain.Update(p, removed, added)
			secretive.Update(p, removed, added)
			if removed, added := drawRecords(t, 2, skill.Private), drawRecords(t, 4, skill.Private); len(removed)+len(added) > 0 {
				secretive.Update(drawPublisher(t), removed, added)
			}

			q := drawQuery(t)
			q.Private, q.Text = false, pick(t, "text", "", "map", "rain tide", "map r")
			q.Limit = rapid.IntRange(0, 5).Draw(t, "limit")
			same(t, "public view", seeSecretive(q), seePlain(q))
		}
	})
}

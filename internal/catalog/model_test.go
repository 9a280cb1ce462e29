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
	"github.com/skillnode/skillnode/node/listing"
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

func drawQuery(t *rapid.T) listing.Query {
	sometimes := func() bool { return rapid.IntRange(0, 3).Draw(t, "set") == 3 }
	q := listing.Query{Private: rapid.Bool().Draw(t, "private"), Verified: sometimes()}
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

func placeOf(s listing.Skill) place { return place{s.ID, s.Publisher.PeerID} }

func byPlace(a, b listing.Skill) int {
	return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Publisher.PeerID, b.Publisher.PeerID))
}

// model is what a catalog should hold, kept beside one in plain maps.
type model struct {
	catalog         *catalog.Catalog
	public, private map[place]*tree.Record
	publishers      map[string]listing.Publisher
}

func newModel(t *rapid.T) *model {
	m := &model{catalog.New(), map[place]*tree.Record{}, map[place]*tree.Record{}, map[string]listing.Publisher{}}
	t.Cleanup(m.catalog.Close)
	return m
}

func (m *model) layer(r *tree.Record) map[place]*tree.Record {
	if r.Access == skill.Private {
		return m.private
	}
	return m.public
}

func drawPublisher(t *rapid.T) listing.Publisher {
	return listing.Publisher{
		PeerID: drawPublisherID(t), Name: pick(t, "name", "n", "n", "n", "m"), ClaimedURL: pick(t, "url", "u", "u", "u", "v"),
		RenewedAt: time.Unix(rapid.Int64Range(0, 2).Draw(t, "renewed"), 0), VerifiedOrigin: pick(t, "origin", "o", "o", ""),
	}
}

// step makes one random change to both the catalog and the model.
func (m *model) step(t *rapid.T) {
	p := drawPublisher(t)
	access := []skill.Access{skill.Public, skill.Restricted, skill.Private}
	removed, added := drawRecords(t, 3, access...), drawRecords(t, 4, access...)
	update(m.catalog, p, removed, added)

	touched := slices.Concat(removed, added)
	hidden := len(touched) > 0 && !slices.ContainsFunc(touched, func(r *tree.Record) bool { return r.Access != skill.Private })
	if !hidden || len(m.find(listing.Query{Publisher: p.PeerID})) == 0 {
		m.publishers[p.PeerID] = p
	}
	for _, r := range removed {
		delete(m.layer(r), place{r.ID, p.PeerID})
	}
	for _, r := range added {
		m.layer(r)[place{r.ID, p.PeerID}] = r
	}
	if len(m.find(listing.Query{Publisher: p.PeerID, Private: true})) == 0 {
		delete(m.publishers, p.PeerID)
	}
}

// find takes text to be one whole word of a name or description.
func (m *model) find(q listing.Query) []listing.Skill {
	view := maps.Clone(m.public)
	if q.Private {
		maps.Copy(view, m.private)
	}
	found := []listing.Skill{}
	for at, r := range view {
		p := m.publishers[at.publisher]
		tagged := slices.ContainsFunc(r.Tags, func(tag string) bool { return strings.EqualFold(tag, q.Tag) })
		if cmp.Or(q.Type, r.CapabilityType) == r.CapabilityType && cmp.Or(q.ID, r.ID) == r.ID &&
			cmp.Or(q.Publisher, p.PeerID) == p.PeerID && (q.Tag == "" || tagged) && (!q.Verified || p.VerifiedOrigin != "") &&
			strings.Contains(r.Name+" "+r.Description, q.Text) {
			found = append(found, listed(r, p))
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
				same(t, "list", skillsOf(whole), want)
			} else {
				matches := append([]listing.Skill{}, slices.SortedFunc(slices.Values(skillsOf(whole)), byPlace)...)
				for i, s := range matches {
					same(t, "a score from 0 to 1", s.Score > 0 && s.Score <= 1, true)
					matches[i].Score = 0
				}
				same(t, "matches", matches, want)
			}

			q.Limit = rapid.IntRange(1, 4).Draw(t, "limit")
			paged := []listing.Skill{}
			for more := true; more; more = q.Cursor != "" {
				page := find(t, m.catalog, q)
				same(t, "total", page.Total, len(want))
				same(t, "page size", len(skillsOf(page)), min(q.Limit, len(want)-len(paged)))
				paged, q.Cursor = append(paged, skillsOf(page)...), page.NextCursor
				same(t, "has a next page", q.Cursor != "", len(paged) < len(want))
			}
			same(t, "pages", paged, skillsOf(whole))
		}
	})
}

func TestCountsAndGetAgreeWithTheModel(t *testing.T) {
	count := func(skills []listing.Skill) map[skill.Type]int {
		counts := map[skill.Type]int{}
		for _, s := range skills {
			counts[s.CapabilityType]++
		}
		return counts
	}
	testkit.Check(t, func(t *rapid.T) {
		m := newModel(t)
		for range 20 {
			m.step(t)
			private := rapid.Bool().Draw(t, "private")
			same(t, "count", m.catalog.Count(private), count(m.find(listing.Query{Private: private})))

			publishers := []listing.PublisherSummary{}
			for _, id := range slices.Sorted(maps.Keys(m.publishers)) {
				if own := m.find(listing.Query{Private: private, Publisher: id}); len(own) > 0 {
					publishers = append(publishers, listing.PublisherSummary{Publisher: own[0].Publisher, Skills: count(own)})
				}
			}
			same(t, "publishers", m.catalog.Publishers(private), publishers)

			tags := []listing.TagCount{}
			for _, tag := range []string{"geo", "x", "été"} {
				if n := len(m.find(listing.Query{Private: private, Tag: tag})); n > 0 {
					tags = append(tags, listing.TagCount{Tag: tag, Count: n})
				}
			}
			slices.SortStableFunc(tags, func(a, b listing.TagCount) int { return b.Count - a.Count })
			same(t, "tags", m.catalog.Tags(private, 2), tags[:min(2, len(tags))])

			q, got := listing.Query{Private: private, Publisher: drawPublisherID(t), ID: drawID(t)}, []listing.Skill{}
			if r := m.catalog.Record(q.Publisher, q.ID, private); r != nil {
				got = append(got, listed(r, m.publishers[q.Publisher]))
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
			stayed = slices.DeleteFunc(stayed, func(s listing.Skill) bool {
				_, listed := slices.BinarySearchFunc(now, s, byPlace)
				return !listed
			})
			page := find(t, m.catalog, q)
			for _, s := range skillsOf(page) {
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
func withoutTimes(skills ...listing.Skill) map[place]string {
	said := map[place]string{}
	for _, s := range skills {
		said[placeOf(s)] = fmt.Sprint(s.Entry, s.Tags, s.Publisher.Name, s.Publisher.ClaimedURL, s.Publisher.VerifiedOrigin)
	}
	return said
}

func TestRevisionsMoveExactlyWhenAViewChanges(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m := newModel(t)
		q := listing.Query{Private: rapid.Bool().Draw(t, "private")}
		for range 25 {
			before, content, renewals := m.find(q), m.catalog.Revision(listing.Entries, q.Private), m.catalog.Revision(listing.Publishers, q.Private)
			m.step(t)
			after := m.find(q)
			same(t, "content moved", m.catalog.Revision(listing.Entries, q.Private) > content, !maps.Equal(withoutTimes(before...), withoutTimes(after...)))
			same(t, "renewals moved", m.catalog.Revision(listing.Publishers, q.Private) > renewals, !reflect.DeepEqual(before, after))
		}
	})
}

func TestEventsReplayTheView(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m, q := newModel(t), drawQuery(t)
		events, replayed := m.catalog.WatchQueue(q), map[place]string{}
		for range 25 {
			m.step(t)
			for _, e := range drain(events) {
				at := placeOf(e.Skill)
				was, known := replayed[at]
				now := withoutTimes(e.Skill)[at]
				same(t, string(e.Kind)+" is of a known skill", known, e.Kind != listing.Added)
				same(t, string(e.Kind)+" repeats what was known", now == was, e.Kind == listing.Removed)
				if replayed[at] = now; e.Kind == listing.Removed {
					delete(replayed, at)
				}
			}
			same(t, "replay", replayed, withoutTimes(m.find(q)...))
		}
	})
}

func TestPrivateSkillsLeaveNoTraceInThePublicView(t *testing.T) {
	testkit.Slow(t)
	testkit.Check(t, func(t *rapid.T) {
		plain, secretive := newModel(t).catalog, newModel(t).catalog
		observer := func(c *catalog.Catalog) func(listing.Query) []any {
			events := c.WatchQueue(listing.Query{})
			return func(q listing.Query) []any {
				found := find(t, c, q)
				return []any{
					skillsOf(found), found.Total, found.NextCursor, c.Count(false), c.Publishers(false), c.Tags(false, 9),
					c.Revision(listing.Entries, false), c.Revision(listing.Publishers, false), drain(events),
				}
			}
		}
		seePlain, seeSecretive := observer(plain), observer(secretive)
		for range 20 {
			p, removed, added := drawPublisher(t), drawRecords(t, 2, skill.Public), drawRecords(t, 4, skill.Public)
			update(plain, p, removed, added)
			update(secretive, p, removed, added)
			if removed, added := drawRecords(t, 2, skill.Private), drawRecords(t, 4, skill.Private); len(removed)+len(added) > 0 {
				update(secretive, drawPublisher(t), removed, added)
			}

			q := drawQuery(t)
			q.Private, q.Text = false, pick(t, "text", "", "map", "rain tide", "map r")
			q.Limit = rapid.IntRange(0, 5).Draw(t, "limit")
			same(t, "public view", seeSecretive(q), seePlain(q))
		}
	})
}

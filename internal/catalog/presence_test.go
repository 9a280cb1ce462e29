package catalog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

const tides = "com.example.tides"

func emptyCatalog(t interface{ Cleanup(func()) }) *catalog.Catalog {
	c := catalog.New()
	t.Cleanup(c.Close)
	return c
}

func listAs(c *catalog.Catalog, name string, presence listing.Presence, records ...*tree.Record) {
	p := listing.Publisher{PeerID: name, Presence: presence}
	if name == "owner" {
		p.VerifiedOrigin = "https://example.com"
	}
	update(c, p, nil, records)
}

func publishersFound(t fataler, c *catalog.Catalog, q listing.Query) (names []string) {
	for s := range find(t, c, q).All() {
		names = append(names, s.Publisher.PeerID)
	}
	return names
}

func TestPresenceMovesOnlyTheRevisionsThatDependOnIt(t *testing.T) {
	c, secret := emptyCatalog(t), record("secret", "Secret", "Shared in private.")
	secret.Access = skill.Private
	listAs(c, "public", listing.Unknown, record(tides, "Tides", "Tide tables."))
	listAs(c, "sharer", listing.Unknown, secret)
	events := c.WatchQueue(listing.Query{Private: true})
	revisions := func() (all []uint64) {
		for _, private := range []bool{false, true} {
			all = append(all, c.Revision(listing.Entries, private), c.Revision(listing.Ranking, private), c.Revision(listing.Publishers, private))
		}
		return all
	}
	for _, step := range []struct {
		name     string
		presence listing.Presence
		moves    string
	}{
		{"public", listing.Connected, "[0 0 1 0 0 1]"},
		{"public", listing.Connected, "[0 0 0 0 0 0]"},
		{"public", listing.Unreachable, "[0 1 1 0 1 1]"},
		{"public", listing.Stopped, "[0 0 1 0 0 1]"},
		{"sharer", listing.Unreachable, "[0 0 0 0 1 1]"},
	} {
		moves := revisions()
		listAs(c, step.name, step.presence)
		for i, now := range revisions() {
			moves[i] = now - moves[i]
		}
		same(t, fmt.Sprint(step), fmt.Sprint(moves), step.moves)
		same(t, "presence", find(t, c, listing.Query{Publisher: step.name, Private: true}).At(0).Publisher.Presence, step.presence)
	}
	same(t, "events", len(drain(events)), 0)
}

func TestPresenceCostsTheSameForAnyNumberOfSkills(t *testing.T) {
	allocations := func(skills int) float64 {
		c := emptyCatalog(t)
		for i := range skills {
			listAs(c, "p", listing.Unknown, record(fmt.Sprint(i), "Tides", "Tide tables."))
		}
		return testing.AllocsPerRun(20, func() {
			listAs(c, "p", listing.Unreachable)
			listAs(c, "p", listing.Connected)
		})
	}
	same(t, "allocations", allocations(2000), allocations(1))
}

func TestWhichCopyStandsForASet(t *testing.T) {
	best, near := record(tides, "Sea", "Tide tables."), record(tides, "Sea", "Tide tables, revised.")
	type copies map[string]*tree.Record
	for name, c := range map[string]struct {
		gone, live copies
		want       string
	}{
		"the same score":      {copies{"gone": best}, copies{"live": best}, "live other gone"},
		"a little lower":      {copies{"gone": best}, copies{"live": near}, "live other gone"},
		"under another id":    {copies{"gone": best}, copies{"live": record("org.example.tides", "Sea", "Tide tables.")}, "live other gone"},
		"far lower":           {copies{"gone": best}, copies{"live": record(tides, "Sea", "Something else.")}, "gone other live"},
		"an impostor":         {copies{"owner": best}, copies{"live": best}, "owner other live"},
		"the copies in order": {copies{"gone": best}, copies{"owner": best, "live": near}, "owner other live gone"},
	} {
		t.Run(name, func(t *testing.T) {
			all := emptyCatalog(t)
			listAs(all, "other", listing.Unknown, record("furniture", "Furniture", "Chairs, tables and other things, brought in with the tide."))
			for name, r := range c.live {
				listAs(all, name, listing.Unknown, r)
			}
			for name, r := range c.gone {
				listAs(all, name, listing.Connected, r)
				find(t, all, listing.Query{Text: "tide"}) // so that the index has to follow the change
				listAs(all, name, listing.Unreachable)
			}
			same(t, "order", strings.Join(publishersFound(t, all, listing.Query{Text: "tide tables"}), " "), c.want)
		})
	}
}

func TestNodesSpreadOverEqualReplicas(t *testing.T) {
	first := map[string]bool{}
	for i := range 30 {
		c := emptyCatalog(t)
		c.Self = fmt.Sprint("node", i)
		for _, name := range []string{"a", "b", "c"} {
			listAs(c, name, listing.Unknown, record(tides, "Tides", "Tide tables."))
		}
		first[publishersFound(t, c, listing.Query{Text: "tide"})[0]] = true
		same(t, "the list", publishersFound(t, c, listing.Query{}), []string{"a", "b", "c"})
	}
	same(t, "replicas that come first somewhere", len(first), 3)
}

func TestPagesOfASearchAgreeWhateverIsGone(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		c := emptyCatalog(t)
		for i := range 20 {
			presence := listing.Presence(pick(t, "presence", "unknown", "stopped"))
			listAs(c, fmt.Sprint(i), presence, drawRecords(t, 6, skill.Public)...)
		}
		q := listing.Query{Text: drawWord(t) + " " + drawWord(t)}
		whole := skillsOf(find(t, c, q))
		for q.Limit = 1; q.Limit < min(len(whole), 10); q.Limit++ {
			same(t, "first page", skillsOf(find(t, c, q)), whole[:q.Limit])
		}
		distinct := slices.CompactFunc(slices.SortedFunc(slices.Values(whole), byPlace), func(a, b listing.Skill) bool { return byPlace(a, b) == 0 })
		same(t, "distinct matches", len(distinct), find(t, c, q).Total)
	})
}

func TestOtherNodesHostOnlySkillsRankLast(t *testing.T) {
	c := emptyCatalog(t)
	c.Self = "self"
	hostOnly := func(r *tree.Record) *tree.Record {
		r.HostOnly = true
		return r
	}
	listAs(c, "exact", listing.Connected, hostOnly(record("tables", "Tides", "Tide tables.")))
	listAs(c, "weak", listing.Connected, record("moon", "Moon", "Phases, risings, settings and tides."))
	listAs(c, "twin", listing.Connected, hostOnly(record("sea", "Sea", "Waves, currents, winds, fog, ice, salt and tides.")))
	listAs(c, "self", listing.Connected, hostOnly(record(tides, "Tides here", "Our own tides.")))
	listAs(c, "stopped", listing.Stopped, record("sea", "Sea", "Waves, currents, winds, fog, ice, salt and tides."))

	want := []string{"self", "weak", "stopped", "exact", "twin"}
	for limit := range want {
		if got := publishersFound(t, c, listing.Query{Text: "tides", Limit: limit + 1}); !slices.Equal(got, want[:limit+1]) {
			t.Errorf("got %q, want %q", got, want[:limit+1])
		}
	}
}

package catalog_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"weak"

	"go.uber.org/goleak"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// The benchmark's baseline starts its workers as soon as it is imported.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// fataler is what testing.T and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func find(t fataler, c *catalog.Catalog, q listing.Query) listing.Result {
	t.Helper()
	result, err := c.Find(q)
	if err != nil {
		t.Fatalf("%+v: %v", q, err)
	}
	return result
}

func update(c *catalog.Catalog, p listing.Publisher, removed, added []*tree.Record) {
	c.Apply(catalog.Change{Publisher: p, Removed: removed, Added: added})
}

func drain(take func(int) []listing.Event) []listing.Event { return take(math.MaxInt) }

func skillsOf(result listing.Result) []listing.Skill {
	return slices.AppendSeq([]listing.Skill{}, result.All())
}

func listed(r *tree.Record, p listing.Publisher) listing.Skill {
	return listing.Skill{Entry: r.Entry, Tags: r.Tags, Edition: r.Edition, Link: r.IsLink(), Publisher: p}
}

func numbered(n int, access skill.Access) []*tree.Record {
	records := make([]*tree.Record, n)
	for i := range records {
		records[i] = record(fmt.Sprint(access, i), "weather", fmt.Sprint("station ", i), "geo")
		records[i].Access = access
	}
	return records
}

func TestBadQueriesSayWhy(t *testing.T) {
	c := filled(t, numbered(3, skill.Public))
	byID := find(t, c, listing.Query{Limit: 1}).NextCursor
	ranked := find(t, c, listing.Query{Limit: 1, Text: "weather"}).NextCursor
	for _, tc := range []struct {
		query listing.Query
		want  string
	}{
		{listing.Query{Limit: -1}, "limit -1 is negative"},
		{listing.Query{Type: "API"}, `unknown type "API"; use one of ["plugin" "api" "knowledge" "task"]`},
		{listing.Query{Text: strings.Repeat("x", catalog.MaxText+1)}, "8 KiB"},
		{listing.Query{Cursor: "?"}, "not one that a page gave"},
		{listing.Query{Cursor: byID[:len(byID)-4]}, "not one that a page gave"},
		{listing.Query{Cursor: ranked}, "another query"},
		{listing.Query{Cursor: byID, Text: "weather"}, "another query"},
		{listing.Query{Cursor: ranked, Text: "station"}, "another query"},
	} {
		if _, err := c.Find(tc.query); !errors.Is(err, catalog.ErrBadQuery) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v, want %q", tc.query, err, tc.want)
		}
	}
	find(t, c, listing.Query{Text: strings.Repeat("x", catalog.MaxText)})
	same(t, "the rest under a huge limit", find(t, c, listing.Query{Text: "weather", Cursor: ranked, Limit: math.MaxInt}).Len(), 2)
}

func TestAnEqualRecordFreesTheOldOneSilently(t *testing.T) {
	old := numbered(1, skill.Public)
	c := filled(t, old)
	find(t, c, listing.Query{Text: "weather"})
	events, revision, freed := c.WatchQueue(listing.Query{}), c.Revision(listing.Publishers, false), weak.Make(old[0])

	update(c, listing.Publisher{PeerID: "peer0"}, old, numbered(1, skill.Public))

	same(t, "matches", find(t, c, listing.Query{Text: "weather"}).Total, 1)
	same(t, "events", len(drain(events)), 0)
	same(t, "revision", c.Revision(listing.Publishers, false), revision)
	c.Close() // waits for the indexer
	runtime.GC()
	same(t, "freed", freed.Value() == nil, true)
	runtime.KeepAlive(c)
}

func TestASlowReaderMissesOnceAndResumes(t *testing.T) {
	c, p := filled(t, nil), listing.Publisher{PeerID: "p"}
	events := c.WatchQueue(listing.Query{})
	update(c, p, nil, numbered(3000, skill.Private))
	same(t, "events of private skills", len(drain(events)), 0)

	flood := numbered(3000, skill.Public)
	update(c, p, nil, flood)
	events(1)
	update(c, p, flood[:1], nil)
	got := drain(events)
	for i, e := range got {
		same(t, "missed", e.Kind == listing.Missed, i == len(got)-1)
	}

	update(c, p, flood[1:2], nil)
	same(t, "after catching up", drain(events), []listing.Event{{Kind: listing.Removed, Skill: listed(flood[1], p)}})
}

func TestWatchesEndWithTheirContextOrTheCatalog(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) { // a channel that stays open is a deadlock here
		c := filled(t, numbered(100, skill.Public))
		c.WarmSearch()
		ctx, cancel := context.WithCancel(t.Context())
		brief, briefErr := c.Watch(ctx, listing.Query{})
		lasting, lastingErr := c.Watch(t.Context(), listing.Query{})
		same(t, "errors", errors.Join(briefErr, lastingErr), nil)
		cancel()
		_, open := <-brief
		same(t, "open after its context", open, false)

		c.Close()
		_, open = <-lasting
		same(t, "open after Close", open, false)
		_, err := c.Watch(t.Context(), listing.Query{})
		same(t, "a watch after Close", err, catalog.ErrClosed)
		_, err = c.Find(listing.Query{Text: "weather"})
		same(t, "a search after Close", err, catalog.ErrClosed)
	})
}

func TestSearchesSeeWholeUpdatesUpToTheRevision(t *testing.T) {
	const batches, size = 200, 5
	c, records := filled(t, nil), numbered(batches*size, skill.Public)
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for revision := 0; revision < batches; {
				revision = int(c.Revision(listing.Entries, false))
				result, err := c.Find(listing.Query{Text: "weather", Limit: 1})
				if err != nil || result.Total%size != 0 || result.Total < revision*size {
					t.Errorf("after revision %d: %d matches, %v", revision, result.Total, err)
					return
				}
			}
		})
	}
	for i := range batches {
		update(c, listing.Publisher{PeerID: fmt.Sprint(i % 7)}, nil, records[i*size:][:size])
		runtime.Gosched()
	}
	readers.Wait()
}

func FuzzFind(f *testing.F) {
	c := filled(f, append(numbered(9, skill.Public), numbered(9, skill.Private)...))
	for _, text := range []string{"", "weather", "天气 get_Stations", `"a" AND -b*`, "\xff\x00"} {
		f.Add(text, find(f, c, listing.Query{Text: text, Limit: 2}).NextCursor, 2)
		f.Add(text, "AAAAAA", -1)
	}
	f.Fuzz(func(t *testing.T, text, cursor string, limit int) {
		result, err := c.Find(listing.Query{Text: text, Cursor: cursor, Limit: limit})
		if err != nil && !errors.Is(err, catalog.ErrBadQuery) || len(skillsOf(result)) > result.Total || result.Total > 9 {
			t.Fatalf("got %+v, %v", result, err)
		}
		for _, s := range skillsOf(result) {
			same(t, "access", s.Access, skill.Public)
		}
	})
}

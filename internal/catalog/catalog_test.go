package catalog_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"weak"

	"go.uber.org/goleak"

	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// The benchmark's baseline starts its workers as soon as it is imported.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// fataler is what testing.T and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func find(t fataler, c *catalog.Catalog, q catalog.Query) catalog.Result {
	t.Helper()
	result, err := c.Find(q)
	if err != nil {
		t.Fatalf("%+v: %v", q, err)
	}
	return result
}

func drain(events <-chan catalog.Event) []catalog.Event {
	var got []catalog.Event
	for range len(events) {
		got = append(got, <-events)
	}
	return got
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
	listed := find(t, c, catalog.Query{Limit: 1}).NextCursor
	ranked := find(t, c, catalog.Query{Limit: 1, Text: "weather"}).NextCursor
	for _, tc := range []struct {
		query catalog.Query
		want  string
	}{
		{catalog.Query{Limit: -1}, "limit -1 is negative"},
		{catalog.Query{Type: "API"}, `unknown type "API"; use one of ["plugin" "api" "knowledge" "task"]`},
		{catalog.Query{Text: strings.Repeat("x", 1025)}, "1 KiB"},
		{catalog.Query{Cursor: "?"}, "not one that a page gave"},
		{catalog.Query{Cursor: listed[:len(listed)-4]}, "not one that a page gave"},
		{catalog.Query{Cursor: ranked}, "another query"},
		{catalog.Query{Cursor: listed, Text: "weather"}, "another query"},
		{catalog.Query{Cursor: ranked, Text: "station"}, "another query"},
	} {
		if _, err := c.Find(tc.query); !errors.Is(err, catalog.ErrBadQuery) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v, want %q", tc.query, err, tc.want)
		}
	}
	find(t, c, catalog.Query{Text: strings.Repeat("x", 1024)})
	same(t, "the rest under a huge limit", len(find(t, c, catalog.Query{Text: "weather", Cursor: ranked, Limit: math.MaxInt}).Skills), 2)
}

func TestAnEqualRecordFreesTheOldOneSilently(t *testing.T) {
	old := numbered(1, skill.Public)
	c := filled(t, old)
	find(t, c, catalog.Query{Text: "weather"})
	events, revision, freed := c.Watch(t.Context(), catalog.Query{}), c.Revision(false, true), weak.Make(old[0])

	c.Update(catalog.Publisher{ID: "peer0"}, old, numbered(1, skill.Public))

	same(t, "matches", find(t, c, catalog.Query{Text: "weather"}).Total, 1)
	same(t, "events", len(events), 0)
	same(t, "revision", c.Revision(false, true), revision)
	c.Close() // waits for the indexer
	runtime.GC()
	same(t, "freed", freed.Value() == nil, true)
	runtime.KeepAlive(c)
}

func TestASlowReaderMissesOnceAndResumes(t *testing.T) {
	c, p := filled(t, nil), catalog.Publisher{ID: "p"}
	events := c.Watch(t.Context(), catalog.Query{})
	c.Update(p, nil, numbered(3000, skill.Private))
	same(t, "events of private skills", len(events), 0)

	flood := numbered(3000, skill.Public)
	c.Update(p, nil, flood)
	<-events
	c.Update(p, flood[:1], nil)
	got := drain(events)
	for i, e := range got {
		same(t, "missed", e.Kind == catalog.Missed, i == len(got)-1)
	}

	c.Update(p, flood[1:2], nil)
	same(t, "after catching up", drain(events), []catalog.Event{{Kind: catalog.Removed, Skill: catalog.Skill{Record: flood[1], Publisher: &p}}})
}

func TestWatchesEndWithTheirContextOrTheCatalog(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) { // a channel that stays open is a deadlock here
		c := filled(t, numbered(100, skill.Public))
		c.WarmSearch()
		ctx, cancel := context.WithCancel(t.Context())
		brief, lasting := c.Watch(ctx, catalog.Query{}), c.Watch(t.Context(), catalog.Query{})
		cancel()
		_, open := <-brief
		same(t, "open after its context", open, false)

		c.Close()
		_, open = <-lasting
		same(t, "open after Close", open, false)
		_, open = <-c.Watch(t.Context(), catalog.Query{})
		same(t, "opened after Close", open, false)
		_, err := c.Find(catalog.Query{Text: "weather"})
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
				revision = int(c.Revision(false, false))
				result, err := c.Find(catalog.Query{Text: "weather", Limit: 1})
				if err != nil || result.Total%size != 0 || result.Total < revision*size {
					t.Errorf("after revision %d: %d matches, %v", revision, result.Total, err)
					return
				}
			}
		})
	}
	for i := range batches {
		c.Update(catalog.Publisher{ID: fmt.Sprint(i % 7)}, nil, records[i*size:][:size])
		runtime.Gosched()
	}
	readers.Wait()
}

func FuzzFind(f *testing.F) {
	c := filled(f, append(numbered(9, skill.Public), numbered(9, skill.Private)...))
	for _, text := range []string{"", "weather", "天气 get_Stations", `"a" AND -b*`, "\xff\x00"} {
		f.Add(text, find(f, c, catalog.Query{Text: text, Limit: 2}).NextCursor, 2)
		f.Add(text, "AAAAAA", -1)
	}
	f.Fuzz(func(t *testing.T, text, cursor string, limit int) {
		result, err := c.Find(catalog.Query{Text: text, Cursor: cursor, Limit: limit})
		if err != nil && !errors.Is(err, catalog.ErrBadQuery) || len(result.Skills) > result.Total || result.Total > 9 {
			t.Fatalf("got %+v, %v", result, err)
		}
		for _, s := range result.Skills {
			same(t, "access", s.Access, skill.Public)
		}
	})
}

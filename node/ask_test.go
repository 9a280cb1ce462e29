package node_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

var topics = []string{"weather", "forecast", "translate", "invoice", "calendar", "search", "radar"}

// fullNodes starts nodes that each publish so many skills, of two types and many texts, and returns once all have all.
func fullNodes(t *testing.T, mock *testnet.Mock, count, each int) (nodes []*testnet.Machine) {
	var all []string
	for i := range count {
		m := mock.Add(node.Config{}, nodes[:min(1, i)]...)
		var docs []skill.Document
		for j := i * each; j < (i+1)*each; j++ {
			d := testnet.Descriptor(fmt.Sprint("skill-", j), []skill.Type{skill.API, skill.Task}[j%2], skill.Public)
			d.Description = topics[j%7] + " " + topics[j%5] + strings.Repeat(" more", j%11)
			d.Tags = []string{topics[j%3]}
			docs, all = append(docs, d), append(all, d.ID)
		}
		testnet.Publish(t, m.Node, docs...)
		nodes = append(nodes, m)
	}
	testnet.AwaitAll(t, mock.Running(), all...)
	time.Sleep(time.Second)
	return nodes
}

func find(t *testing.T, n *node.Node, q node.Query) node.Result {
	t.Helper()
	found, err := n.FindContext(t.Context(), q)
	must(t, err)
	return found
}

func idsOf(found node.Result) (ids []string) {
	for s := range found.All() {
		ids = append(ids, s.ID)
	}
	return ids
}

// pages follows a query's cursors, and describes each page.
func pages(t *testing.T, n *node.Node, q node.Query) (described []string) {
	t.Helper()
	for {
		found := find(t, n, q)
		page := fmt.Sprintf("total %d, complete %v:", found.Total, found.Complete)
		for s := range found.All() {
			page += fmt.Sprint(" ", s.Entry, s.Tags, s.Publisher.PeerID, s.Score)
		}
		described = append(described, page)
		if q.Cursor = found.NextCursor; q.Cursor == "" {
			return described
		}
	}
}

func wantSamePages(t *testing.T, light, full *node.Node, q node.Query) {
	t.Helper()
	if got, want := pages(t, light, q), pages(t, full, q); !slices.Equal(got, want) {
		t.Errorf("%+v gives\n%.2000q, want\n%.2000q", q, got, want)
	}
}

func wantIDs(t *testing.T, found node.Result, complete bool, want ...string) {
	t.Helper()
	if got := idsOf(found); !slices.Equal(got, want) || found.Complete != complete || found.Total != len(want) {
		t.Errorf("found %q of %d, complete %v; want %q, complete %v", got, found.Total, found.Complete, want, complete)
	}
}

func TestALightNodeHasTheHitsOfAFullOne(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 5, 100)
		for _, cfg := range []node.Config{{Light: true}, {Client: true}} {
			light := mock.Add(cfg, full[0])
			for _, q := range []node.Query{
				{}, {Limit: 70}, {Type: skill.Task, Limit: 100}, {Type: skill.Plugin}, {Tag: "WEATHER", Limit: 60}, {ID: "skill-7"}, {ID: "none"},
				{Publisher: full[2].ID(), Limit: 50}, {Text: "weather radar", Limit: 40}, {Text: "transl", Type: skill.API, Tag: "forecast"}, {Text: "nothing \xff"},
			} {
				wantSamePages(t, light.Node, full[1].Node, q)
			}
			for _, q := range []node.Query{{Cursor: "wrong"}, {Limit: -1}, {Type: "robot"}, {ID: "\xff"}, {Text: strings.Repeat("a", 9<<10)}} {
				_, err := light.FindContext(t.Context(), q)
				wantError(t, err, node.ErrBadQuery)
			}
			_, err := light.FindContext(t.Context(), node.Query{Verified: true})
			wantError(t, err, node.ErrLight)
		}
	})
}

package node_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"

	"github.com/skillnode/skillnode/internal/test/testkit"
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

func TestALightNodeReadsByIDWithNoSearch(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 3, 1)
		d := testnet.Descriptor("tool", skill.API, skill.Public)
		testnet.PublishNative(t, full[1].Node, d, testnet.Native("sum"))
		time.Sleep(time.Second)
		for _, cfg := range []node.Config{{Light: true}, {Client: true}} {
			must(t, hasDescriptor(t, mock.Add(cfg, full[0]).Node, d))
			if native, err := mock.Add(cfg, full[0]).Native(t.Context(), node.Ref{ID: d.ID}); err != nil || native.Protocol != skill.MCP {
				t.Errorf("the native description is %v, %v", native, err)
			}
			if presence, err := mock.Add(cfg, full[0]).Check(t.Context(), full[1].ID(), false); err != nil || presence != node.Connected {
				t.Errorf("the publisher is %q, %v", presence, err)
			}
			_, err := mock.Add(cfg, full[0]).Get(node.Ref{ID: "none"})
			wantError(t, err, node.ErrNotFound)
		}
		light := mock.Add(node.Config{Light: true}, full[0])
		_, err := light.Get(node.Ref{ID: d.ID})
		must(t, err)
		testnet.Publish(t, full[2].Node, d)
		time.Sleep(time.Second)
		if _, err := light.Get(node.Ref{ID: d.ID}); !errors.As(err, new(*node.AmbiguousError)) {
			t.Errorf("with two publishers the error is %v", err)
		}
	})
}

func TestALightNodeAppliesItsLists(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 4, 30)
		for _, cfg := range []node.Config{{BlockPublishers: []string{full[0].ID()}}, {AllowPublishers: []string{full[2].ID(), full[3].ID()}}} {
			same := mock.Add(cfg, full[0])
			cfg.Light = true
			light := mock.Add(cfg, full[0])
			time.Sleep(5 * time.Second)
			for _, q := range []node.Query{{Limit: 7}, {Type: skill.API}, {Publisher: full[0].ID()}, {ID: "skill-0"}} {
				wantSamePages(t, light.Node, same.Node, q)
			}
			// Words are weighed over all that the holders have, so only the order may differ.
			got, want := find(t, light.Node, node.Query{Text: "weather", Limit: 5}), find(t, same.Node, node.Query{Text: "weather"})
			if got.Len() != 5 || got.Total != want.Total || slices.ContainsFunc(idsOf(got), func(id string) bool { return !slices.Contains(idsOf(want), id) }) {
				t.Errorf("found %q of %d, want 5 of %q", idsOf(got), got.Total, idsOf(want))
			}
		}
	})
}

func TestALightNodeListsItsOwnAndSharedSkillsOnce(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 3, 10)
		var sent bytes.Buffer
		var mu sync.Mutex
		mock.WrapHost = func(h host.Host) host.Host {
			return testnet.Tap(h, func(network.Stream) testnet.StreamTap {
				return testnet.StreamTap{Read: func([]byte) {}, Wrote: func(data []byte) {
					mu.Lock()
					defer mu.Unlock()
					sent.Write(data)
				}}
			})
		}
		sharer := mock.Prepare(node.Config{}, full[0])
		light := mock.Add(node.Config{Light: true}, full[0], sharer)
		mock.WrapHost, sharer.Config.ShareWith = nil, []string{light.ID()}
		sharer.Start()
		about := func(id string, access skill.Access) *skill.Descriptor {
			d := testnet.Descriptor(id, skill.API, access)
			d.Description = "weather"
			return d
		}
		testnet.Publish(t, sharer.Node, about("skill-1-secret-shared", skill.Private))
		testnet.Publish(t, light.Node, about("skill-2-early", skill.Public))
		time.Sleep(time.Minute)
		testnet.Publish(t, light.Node, about("skill-3-late", skill.Public), about("skill-4-secret", skill.Private), about("zzz-secret", skill.Private))

		for _, q := range []node.Query{{Limit: 1}, {Limit: 4}, {}, {Text: "weather", Limit: 1}, {Text: "weather", Limit: 3}} {
			want := idsOf(find(t, full[0].Node, node.Query{Text: q.Text}))
			want = append(want, "skill-3-late")
			for _, q.Private = range []bool{false, true} {
				if q.Private {
					want = append(want, "skill-1-secret-shared", "skill-4-secret", "zzz-secret")
				}
				want = slices.Compact(slices.Sorted(slices.Values(want)))
				var got []string
				for page := q; ; {
					found := find(t, light.Node, page)
					if got = append(got, idsOf(found)...); found.Total != len(want) || !found.Complete {
						t.Fatalf("%+v has a total of %d, complete %v; want %d", q, found.Total, found.Complete, len(want))
					}
					if page.Cursor = found.NextCursor; page.Cursor == "" {
						break
					}
				}
				if q.Searches() {
					slices.Sort(got)
				}
				if !slices.Equal(got, want) {
					t.Errorf("%+v finds %q, want %q", q, got, want)
				}
			}
		}
		must(t, hasDescriptor(t, light.Node, about("skill-4-secret", skill.Private)))
		_, err := light.Descriptor(t.Context(), node.Ref{ID: "skill-1-secret-shared", Publisher: sharer.ID(), Private: true})
		must(t, err)
		if got := idsOf(find(t, light.Node, node.Query{Text: " zzz-secret", Private: true})); got[0] != "zzz-secret" {
			t.Errorf("a search for a private id finds %q", got)
		}
		wantIDs(t, find(t, light.Node, node.Query{ID: "zzz-secret", Type: skill.Task, Private: true}), false)
		mu.Lock()
		defer mu.Unlock()
		if !bytes.Contains(sent.Bytes(), []byte("weather")) || bytes.Contains(sent.Bytes(), []byte("secret")) {
			t.Error("the queries were not seen, or one named a private skill")
		}
	})
}

func TestASharedSkillDoesNotTakeOverAnIDOnALightNode(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		owner := fullNodes(t, mock, 1, 1)[0]
		sharer := mock.Prepare(node.Config{}, owner)
		light := mock.Add(node.Config{Light: true}, owner, sharer)
		sharer.Config.ShareWith = []string{light.ID()}
		sharer.Start()
		testnet.Publish(t, sharer.Node, testnet.Descriptor("skill-0", skill.API, skill.Private))
		time.Sleep(time.Minute)

		if s, err := light.Get(node.Ref{ID: "skill-0", Private: true}); !errors.As(err, new(*node.AmbiguousError)) {
			t.Errorf("with no publisher named, it gives %+v, %v", s, err)
		}
		for _, publisher := range []string{owner.ID(), sharer.ID()} {
			_, err := light.Descriptor(t.Context(), node.Ref{ID: "skill-0", Publisher: publisher, Private: true})
			must(t, err)
		}
	})
}

func TestPrivateSkillsChangeNothingInARemoteAnswer(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		holder := fullNodes(t, mock, 1, 20)[0]
		sharer := mock.Add(node.Config{Light: true, ShareWith: []string{holder.ID()}}, holder)
		light := mock.Add(node.Config{Light: true}, holder)
		answers := func() (all []string) {
			for _, q := range []node.Query{{Limit: 3}, {Text: "weather", Limit: 3}, {ID: "weather-1"}, {Publisher: sharer.ID()}, {Tag: "hidden"}} {
				q.Private = true
				all = append(all, pages(t, light.Node, q)...)
			}
			return all
		}
		before := answers()
		for i, publisher := range []*testnet.Machine{holder, sharer} {
			d := testnet.Descriptor(fmt.Sprint("weather-", i), skill.API, skill.Private)
			d.Tags = []string{"hidden"}
			testnet.Publish(t, publisher.Node, d)
		}
		testkit.Eventually(t, func() error {
			return testnet.Lists(holder.Node, node.Query{Tag: "hidden", Private: true}, "weather-0", "weather-1")
		})
		if after := answers(); !slices.Equal(before, after) {
			t.Errorf("the answers went from\n%q to\n%q", before, after)
		}
	})
}

func TestALightNodeThatIsCutOffAnswersFromItsCache(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 3, 2)
		light := mock.Add(node.Config{Light: true, DataDir: t.TempDir()}, full[0])
		api := node.Query{Type: skill.API}
		wantIDs(t, find(t, light.Node, api), true, "skill-0", "skill-2", "skill-4")
		d, err := light.Descriptor(t.Context(), node.Ref{ID: "skill-2"})
		must(t, err)
		must(t, full[2].Withdraw("skill-4"))
		time.Sleep(time.Second)
		wantIDs(t, find(t, light.Node, api), true, "skill-0", "skill-2")

		mock.Partition(light)
		for range 2 {
			wantIDs(t, find(t, light.Node, api), false, "skill-0", "skill-2")
			must(t, hasDescriptor(t, light.Node, d))
			_, err = light.Get(node.Ref{ID: "skill-1"})
			wantError(t, err, node.ErrUnreachable)
			light.Stop()
			light.Start()
		}
		mock.Partition()
		wantIDs(t, find(t, light.Node, node.Query{Type: skill.Task}), true, "skill-1", "skill-3", "skill-5")

		mock.Partition(light)
		time.Sleep(node.DefaultTTL)
		wantIDs(t, find(t, light.Node, api), false)
	})
}

func TestALightNodeKeepsItsCacheSmall(t *testing.T) {
	testkit.Slow(t)
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 2, 1500)
		cfg := node.Config{Light: true, DataDir: t.TempDir(), Cache: node.CacheLimits{EntryBytes: 100 << 10}}
		light := mock.Add(cfg, full[0])
		first := find(t, light.Node, node.Query{ID: "skill-0"}).At(0)
		for _, q := range []node.Query{{Limit: 900}, {Text: "weather", Limit: 300}, {Publisher: full[1].ID(), Limit: 1000}} {
			wantSamePages(t, light.Node, full[0].Node, q)
		}
		if held := light.Status(false).Skills.Network; held == 0 || held > 1000 {
			t.Errorf("it holds %d skills", held)
		}
		must(t, testnet.Lists(light.Node, node.Query{ID: first.ID}))
		_, err := light.DescriptorJSON(t.Context(), first)
		must(t, err)

		if found := find(t, light.Node, node.Query{}); found.Len() != node.MaxLightPage || found.Total != 3000 || found.Complete || found.NextCursor == "" {
			t.Errorf("with no limit it finds %d of %d, complete %v", found.Len(), found.Total, found.Complete)
		}
		wantSamePages(t, mock.Add(node.Config{Client: true}, full[0]).Node, full[0].Node, node.Query{})
	})
}

func TestADataFolderMayChangeBetweenFullAndLight(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 2, 600)
		m := mock.Add(node.Config{Light: true, DataDir: t.TempDir()}, full[0])
		find(t, m.Node, node.Query{ID: "skill-1"})
		for i, light := range []bool{false, true, false} {
			m.Stop()
			must(t, full[0].Withdraw(fmt.Sprint("skill-", 10+i)))
			m.Config.Light, m.Config.Cache = light, node.CacheLimits{}
			if light {
				m.Config.Cache.EntryBytes = 80 << 10 // more than the largest page, and less than either publisher's
			}
			m.Start()
			must(t, m.WaitReady(t.Context()))
			time.Sleep(time.Second)
			if status := m.Status(false); !status.Complete || light != (status.Skills.Network < 600) || status.Skills.Network == 0 {
				t.Errorf("its status is %+v", status)
			}
			wantSamePages(t, m.Node, full[0].Node, node.Query{Limit: 500})
		}
	})
}

func TestAClientThatAsksAfterALookupIsCompleteOnlyIfItLacksNothing(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		full := fullNodes(t, mock, 1, 2)[0]
		client := mock.Add(node.Config{Client: true}, full)
		must(t, client.Lookup(t.Context()))
		must(t, full.Withdraw("skill-1"))
		testnet.Publish(t, full.Node, testnet.Descriptor("new", skill.Task, skill.Public), testnet.Descriptor("other", skill.Plugin, skill.Public))
		wantIDs(t, find(t, client.Node, node.Query{Type: skill.Task}), true, "new")
		if found, err := client.Find(node.Query{}); err != nil || found.Complete {
			t.Error("it is complete without the other new page")
		}
		must(t, client.Lookup(t.Context()))
		must(t, testnet.AllList([]*node.Node{client.Node}, "skill-0", "new", "other"))
	})
}

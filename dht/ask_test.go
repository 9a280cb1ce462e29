package dht_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const opCompare, opFetch, opQuery = 2, 3, 8

// hearing is a network with a dishonest holder, which is in the routing tables as any other.
type hearing struct {
	*testing.T
	mock     *testnet.Mock
	honest   []*testnet.Machine
	liar     *relay
	address  *testnet.Machine // the liar's
	old, now *tree.Tree       // of one publisher; the honest hold the second
}

var queries = []node.Query{{Type: skill.API, Text: "weather", Limit: 3}, {Type: skill.API, Limit: 3}, {Text: "weather", Limit: 100}}

func withLiar(t *testing.T, honest int, test func(*hearing)) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		h := &hearing{T: t, mock: testnet.NewMock(t)}
		h.address = h.mock.Add(node.Config{})
		for range honest {
			h.honest = append(h.honest, h.mock.Add(node.Config{}, h.address))
		}
		ids := []string{"weather", "weather-map", "weather-map-of-europe", "weather-map-of-the-world-by-night", "weather-report-for-all-the-ships-at-sea", "zebra"}
		author := testnet.NewAuthor(t)
		h.old, h.now = author.Tree(append(ids, "a-weather")...), author.Tree(ids...)
		time.Sleep(time.Second)
		source := newRelay(t, h.mock.Prepare(node.Config{}).Boot())
		source.link(h.honest[0].Host)(source.hold(h.now))
		testnet.AwaitAll(t, h.mock.Running(), ids...)
		must(t, source.host.Close())
		h.liar = newRelay(t, h.address.Host)
		test(h)
	})
}

// hit names the one page of a tree.
func hit(t *tree.Tree, id string, score float32) map[int]any {
	return map[int]any{1: onWire([]tree.Version{t.Head.Version})[0], 2: t.Head.Pages[skill.API][0], 3: id, 4: score}
}

// says makes the liar hold a tree, and answer every query with some of its ids.
func (h *hearing) says(t *tree.Tree, total int, ids ...string) {
	h.liar.hold(t)
	h.on(opQuery, func(s frames) {
		_ = s.send(map[int]any{1: len(ids), 2: total, 3: total > len(ids)})
		for _, id := range ids {
			_ = s.send(hit(t, id, 1))
		}
	})
}

func (h *hearing) on(op int, do func(frames)) {
	h.liar.change(func() {
		others := h.liar.intercept
		h.liar.intercept = func(asked int, s frames) bool {
			if asked == op {
				do(s)
			}
			return asked == op || others != nil && others(asked, s)
		}
	})
}

func describe(found node.Result, err error) string {
	text := fmt.Sprintf("total %d, more %v, complete %v, error %v:", found.Total, found.NextCursor != "", found.Complete, err)
	for s := range found.All() {
		text += fmt.Sprint(" ", s.ID, " ", s.Score)
	}
	return text
}

func stall(s frames) { _, _ = io.Copy(io.Discard, s); time.Sleep(10 * time.Second) }

func TestADishonestHolderChangesNoAnswer(t *testing.T) {
	testkit.Slow(t)
	lies := map[string]func(*hearing){
		"withholds all": func(h *hearing) { h.says(h.now, 0) },
		"withholds the best": func(h *hearing) {
			h.says(h.now, 4, "weather-report-for-all-the-ships-at-sea", "weather-map-of-the-world-by-night")
		},
		"names a false id":    func(h *hearing) { h.says(h.now, 1, "a-false-weather") },
		"serves a stale head": func(h *hearing) { h.says(h.old, 1, "a-weather") },
		"serves an expired head": func(h *hearing) {
			author := testnet.NewAuthor(h)
			author.Now = func() time.Time { return time.Now().Add(-2 * time.Hour) }
			h.says(author.Tree("a-weather"), 1, "a-weather")
		},
		"forges a head": func(h *hearing) {
			t := testnet.NewAuthor(h).Tree("a-weather")
			t.Head.Bytes = bytes.Replace(t.Head.Bytes, []byte("Author"), []byte("Forger"), 1)
			h.says(t, 1, "a-weather")
		},
		"forges a page": func(h *hearing) {
			h.says(h.now, 1, "a-weather")
			h.liar.change(func() {
				h.liar.pages[h.now.Head.Pages[skill.API][0]] = h.old.Page(h.old.Head.Pages[skill.API][0]).Bytes
			})
		},
		"withholds a page":  func(h *hearing) { h.says(&tree.Tree{Head: h.now.Head}, 1, "weather") },
		"repeats a hit":     func(h *hearing) { h.says(h.now, 2, "weather", "weather") },
		"stalls in a query": func(h *hearing) { h.on(opQuery, stall) },
		"stalls in a fetch": func(h *hearing) {
			h.says(h.now, 1, "weather")
			h.on(opFetch, stall)
		},
		"trickles": func(h *hearing) {
			h.on(opQuery, func(s frames) {
				for _, err := s.Write([]byte{100}); err == nil; _, err = s.Write([]byte{0}) {
					time.Sleep(500 * time.Millisecond)
				}
			})
		},
		"resets the query": func(h *hearing) {
			h.on(opQuery, func(s frames) { _ = s.Reset() })
		},
	}
	for name, lie := range lies {
		for honest := 1; honest <= 2; honest++ {
			t.Run(fmt.Sprint(name, " beside ", honest), func(t *testing.T) {
				withLiar(t, honest, func(h *hearing) {
					lie(h)
					h.wantTruth(queries...)
				})
			})
		}
	}
}

// wantTruth asks through new light nodes, which have different holders nearest, and know only the liar.
func (h *hearing) wantTruth(queries ...node.Query) {
	h.Helper()
	var compared atomic.Bool
	h.mock.WrapHost = func(inner host.Host) host.Host {
		return testnet.Tap(inner, func(network.Stream) testnet.StreamTap {
			return testnet.StreamTap{Read: func([]byte) {}, Wrote: func(data []byte) {
				if len(data) > 3 && bytes.Equal(data[2:4], []byte{1, opCompare}) && data[1]>>4 == 0xa { // a map whose key 1 is the operation
					compared.Store(true)
				}
			}}
		})
	}
	for _, q := range slices.Repeat(queries, 3) {
		light := h.mock.Add(node.Config{Light: true}, h.address)
		for range 2 { // the second time from the holders that it remembers
			began := time.Now()
			if got, want := describe(light.FindContext(h.Context(), q)), describe(h.honest[0].Find(q)); got != want || time.Since(began) > 4*time.Second {
				h.Errorf("%+v after %v gives\n%s, want\n%s", q, time.Since(began), got, want)
			}
		}
		h.mock.Remove(light)
	}
	if compared.Load() {
		h.Error("it began to sync")
	}
	time.Sleep(time.Minute) // for the liar's goroutines
}

func TestOneLiarIsOutvotedOnRanksAndTotals(t *testing.T) {
	for name, ids := range map[string][]string{
		"turns the order round":     {"weather-map-of-europe", "weather-map", "weather"},
		"promotes a weak hit":       {"weather-report-for-all-the-ships-at-sea", "weather", "weather-map"},
		"names what does not match": {"zebra"},
		"pads the true ranking": {
			"weather", "weather-map", "weather-map-of-europe", "weather-map-of-the-world-by-night",
			"weather-report-for-all-the-ships-at-sea", "zebra",
		},
		"inflates only its figures": {"weather", "weather-map", "weather-map-of-europe"},
	} {
		t.Run(name, func(t *testing.T) {
			withLiar(t, 2, func(h *hearing) {
				h.says(h.now, 1_000_000, ids...)
				h.wantTruth(queries...)
			})
		})
	}
}

// A holder of another release may cut text into words in its own way.
func TestAHitNeedNotHaveAWordOfTheText(t *testing.T) {
	withLiar(t, 1, func(h *hearing) {
		kill(h.mock, h.honest[0])
		h.says(h.now, 1, "zebra")
		light := h.mock.Add(node.Config{Light: true}, h.address)
		const want = "total 1, more false, complete true, error <nil>: zebra 1"
		if got := describe(light.FindContext(h.Context(), node.Query{Text: "striped horse"})); got != want {
			h.Errorf("it gave %s", got)
		}
		for _, q := range []node.Query{{Type: skill.Task}, {ID: "weather"}, {Tag: "striped"}, {Publisher: h.address.ID()}} {
			q.Text = "striped horse"
			if found, err := light.FindContext(h.Context(), q); found.Len() > 0 || found.Complete {
				h.Errorf("%+v gave %s", q, describe(found, err))
			}
		}
	})
}

func TestAHeadThatWasSeenOutlastsEveryHonestHolder(t *testing.T) {
	withLiar(t, 1, func(h *hearing) {
		h.says(h.old, 1, "a-weather")
		light := h.mock.Add(node.Config{Light: true}, h.address)
		want := describe(light.FindContext(h.Context(), queries[1]))
		kill(h.mock, h.honest[0])
		if got := describe(light.FindContext(h.Context(), queries[1])); got != strings.Replace(want, "complete true", "complete false", 1) {
			h.Errorf("it gave\n%s and then\n%s", want, got)
		}
	})
}

func TestALightNodeGoesOnPastHoldersThatArePartial(t *testing.T) {
	inFleet(t, 1, func(f *fleet) {
		var partial *testnet.Machine
		for range 6 {
			partial = f.add(node.Config{BlockPublishers: []string{f.live[0].ID()}})
		}
		time.Sleep(time.Minute)
		for range 5 {
			found, err := f.mock.Add(node.Config{Light: true}, partial).FindContext(f.Context(), node.Query{Text: "live"})
			if found.Len() != 1 || !found.Complete {
				f.Error(describe(found, err))
			}
		}
	})
}

func TestQueriesAreMetered(t *testing.T) {
	inFleet(t, 1, func(f *fleet) {
		asker := newRelay(f, f.mock.Prepare(node.Config{}).Boot())
		ask := func(query map[int]any) error {
			s := asker.open(f.live[0].Host, map[int]any{1: opQuery, 10: query})
			defer s.Close()
			var reply map[int]any
			if err := s.receive(&reply); err != nil {
				return err
			}
			return s.receive(&reply)
		}
		began := time.Now()
		for range 512 + 160 {
			must(f, ask(map[int]any{8: 1}))
		}
		if took := time.Since(began); took < 10*time.Second || took > 11*time.Second {
			f.Errorf("160 queries past the burst took %v", took)
		}
		began = time.Now()
		if found, err := f.mock.Add(node.Config{Light: true}, f.live[0]).FindContext(f.Context(), node.Query{}); found.Len() != 1 || time.Since(began) > 0 {
			f.Errorf("after %v another peer got %s", time.Since(began), describe(found, err))
		}
		for _, query := range []map[int]any{{8: 1, 3: strings.Repeat("live ", 2000)}, {8: 1, 1: "robot"}, {}, {8: 1001}, {8: 1, 9: -1}} {
			if time.Sleep(2 * time.Minute); ask(query) == nil {
				f.Errorf("it answered %.40v", query)
			}
		}
	})
}

// get does what get --peer does, from start to exit, and returns how long that took.
func (f *fleet) get(id string, routeTo func(peer.ID) route, peers ...*testnet.Machine) time.Duration {
	f.Helper()
	began := time.Now()
	client := f.client(routeTo, peers...)
	_, err := client.Descriptor(f.Context(), node.Ref{ID: id})
	must(f, err)
	f.mock.Remove(client)
	return time.Since(began)
}

func TestAFrozenPeerCostsAQueryLittle(t *testing.T) {
	for name, frozen := range map[string]route{
		"before the handshake": {silent: true}, "in Kademlia": {stalls: dht.KademliaProtocol}, "in the query": {stalls: dht.SyncProtocol},
		"in a fetch": {stalls: dht.SyncProtocol, after: 400},
	} {
		for _, roundTrip := range []time.Duration{2 * time.Millisecond, 100 * time.Millisecond, 300 * time.Millisecond} {
			t.Run(fmt.Sprint(name, " at ", roundTrip), func(t *testing.T) {
				inFleet(t, 5, func(f *fleet) {
					frozen.roundTrip = roundTrip
					usual := f.get("live-0", routes(roundTrip, nil, route{}), f.live[0])
					for _, peers := range [][]*testnet.Machine{f.live[:1], f.live[:2]} {
						if took := f.get("live-0", routes(roundTrip, f.live[1], frozen), peers...); took > usual+time.Second+10*roundTrip {
							f.Errorf("with %d peers given it took %v, against %v", len(peers), took, usual)
						}
					}
				})
			})
		}
	}
}

func TestAQueryIsAnsweredOverASlowLink(t *testing.T) {
	inFleet(t, 2, func(f *fleet) {
		testnet.PublishIDs(f, f.live[0].Node, testnet.IDs("large", 2000)...)
		time.Sleep(time.Second)
		if took := f.get("large-1", func(peer.ID) route { return route{rate: 4 << 10} }, f.live[0]); took < 5*time.Second {
			f.Errorf("it took only %v, so the link was not slow", took)
		}
	})
}

func TestALightNodeThatHearsNothingAnswersFromItsCacheInTime(t *testing.T) {
	inFleet(t, 3, func(f *fleet) {
		var frozen atomic.Bool
		f.mock.WrapHost = func(h host.Host) host.Host {
			return farHost{h, func(peer.ID) route {
				if frozen.Load() {
					return route{silent: true, roundTrip: time.Hour}
				}
				return route{}
			}}
		}
		light := f.mock.Add(node.Config{Light: true}, f.live[0])
		time.Sleep(time.Second) // a query during the join may dial a second connection, whose streams farHost does not see
		want := describe(light.FindContext(f.Context(), node.Query{}))
		frozen.Store(true)
		began := time.Now()
		got := describe(light.FindContext(f.Context(), node.Query{}))
		if got != strings.Replace(want, "complete true", "complete false", 1) || !strings.Contains(got, "live-2") || time.Since(began) > 8*time.Second {
			f.Errorf("it gave\n%s and after %v\n%s", want, time.Since(began), got)
		}
		if status := light.Status(false); status.Complete {
			f.Errorf("its status gives no reason: %+v", status)
		}
	})
}

package query_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/mesh"
	"github.com/skillnode/skillnode/dht/internal/query"
	"github.com/skillnode/skillnode/dht/internal/testpeer"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/dht/internal/xslices"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
)

func meshOf(p *testpeer.Peer) *mesh.Mesh {
	return mesh.New(p.Env, mesh.Config{Replica: p.Replica, Transport: p.Transport, Router: p.Router, OnContacts: func() {}})
}

type holder struct {
	*testpeer.Peer
	asked atomic.Pointer[query.Query] // the last
}

// addHolder starts a peer that holds a tree, and whose every search finds these ids of its publisher.
func addHolder(net *testpeer.Net, t *tree.Tree, ids ...string) *holder {
	h := &holder{Peer: net.Add()}
	testkit.Must(net, h.Hold(t, ""))
	answerer := query.NewAnswerer(h.Replica, func(q query.Query) (listing.Result, error) {
		h.asked.Store(&q)
		return listing.Result{Total: len(ids), Complete: true}.WithSkills(len(ids), func(i int) (s listing.Skill) {
			s.ID = ids[i]
			s.Publisher.PeerID = t.Head.Version.Publisher.String()
			return s
		}), nil
	})
	trees := meshOf(h.Peer)
	h.Transport.Serve(func(s *wire.Stream, req *wire.Request) error {
		if req.Op == wire.OpFetch {
			return trees.ServeFetch(s, req.Publishers)
		}
		return answerer.Serve(s, req.Query)
	})
	synctest.Wait()
	return h
}

// ask puts a query from a new peer with a cache of so many bytes.
func ask(net *testpeer.Net, q query.Query, keep int, holders ...*holder) ([]query.Answer, *replica.Replica, error) {
	p := net.Add(xslices.Map(holders, func(h *holder) *testpeer.Peer { return h.Peer })...)
	cache := replica.New(replica.Config{
		Self: p.Self, Keep: keep, Now: time.Now, Budget: replica.Budget{Publishers: 10}, OnChange: func(replica.Change) {},
	})
	q.Limit = query.MaxHits
	asker := query.NewAsker(p.Env, cache, p.Transport, p.Router, meshOf(p))
	answers, err := asker.Ask(net.Context(), query.Question{Query: q, Matches: func([]query.Hit) bool { return true }})
	return answers, cache, err
}

func idsOf(a query.Answer) []string {
	return xslices.Map(a.Hits, func(hit query.Hit) string { return hit.Record.ID })
}

func TestHitsAreProvenWhateverTheCacheHolds(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		ids := testnet.IDs("skill", 900)
		published := testnet.NewAuthor(net).Tree(ids...)
		h := addHolder(net, published, ids...)
		for keep, wantAll := range map[int]bool{1 << 20: true, 50 << 10: false} {
			answers, cache, err := ask(net, query.Query{}, keep, h)
			testkit.Must(net, err)
			testkit.WantEqual(net, "the hits", idsOf(answers[0]), ids)
			cached := cache.Tree(published.Head.Version.Publisher)
			testkit.WantEqual(net, "whether every page is cached", len(cached.Pages) == len(published.Pages), wantAll)
		}
	})
}

func TestAHolderNamesNoSkillThatIsInNoTree(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		h := addHolder(net, testnet.NewAuthor(net).Tree("public"), "public", "private")
		answers, _, err := ask(net, query.Query{}, 1<<20, h)
		testkit.Must(net, err)
		testkit.WantEqual(net, "the hits", idsOf(answers[0]), []string{"public"})
		testkit.WantEqual(net, "sound", answers[0].Sound, true)
		testkit.WantEqual(net, "complete", answers[0].Complete, false)
	})
}

func TestTheNewestHeadDecides(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		author := testnet.NewAuthor(net)
		old := author.Tree("withdrawn")
		stale, current := addHolder(net, old, "withdrawn"), addHolder(net, author.Tree("other"))
		answers, _, err := ask(net, query.Query{}, 1<<20, stale, current)
		testkit.Must(net, err)
		testkit.WantEqual(net, "the number of answers", len(answers), 2)
		for _, a := range answers {
			isStale := a.Total == 1
			testkit.WantEqual(net, "the number of hits", len(a.Hits), 0)
			testkit.WantEqual(net, "sound", a.Sound, !isStale)
			testkit.WantEqual(net, "current", a.Current[old.Head.Version.Publisher], !isStale)
		}
	})
}

func TestListsOfPublishersArriveWholeUpToTheirLimit(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		h := addHolder(net, testnet.NewAuthor(net).Tree())
		for _, length := range []int{512, 513, query.MaxListed} {
			list := slices.Repeat([]peer.ID{h.Self}, length)
			_, _, err := ask(net, query.Query{Only: list, Except: list}, 1<<20, h)
			testkit.Must(net, err)
			asked := h.asked.Load()
			testkit.WantEqual(net, "the lengths", []int{len(asked.Only), len(asked.Except)}, []int{length, length})
		}
		tooLong := slices.Repeat([]peer.ID{h.Self}, query.MaxListed+1)
		if _, _, err := ask(net, query.Query{Only: tooLong}, 1<<20, h); !errors.Is(err, wire.ErrUnreachable) {
			net.Errorf("past the limit the error is %v", err)
		}
	})
}

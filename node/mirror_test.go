package node_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// provider serves an index of these ids, or 503 while it has none.
func provider(t *testing.T, ids *atomic.Pointer[[]string]) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		listed := ids.Load()
		if listed == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var docs []*skill.Descriptor
		for _, id := range *listed {
			docs = append(docs, testnet.Descriptor(id, skill.API, skill.Public))
		}
		text, _ := skill.Encode(indexOf("https://example.com/d.json", docs...))
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestMirroredSkillsSurviveARestartDuringAnOutage(t *testing.T) {
	var ids atomic.Pointer[[]string]
	ids.Store(&[]string{"kept", "removed"})
	cfg := node.Config{DataDir: t.TempDir(), Mirrors: []string{provider(t, &ids)}}
	n := testnet.Start(t, cfg)
	testnet.AwaitAll(t, []*node.Node{n}, "kept", "removed")
	testnet.Close(t, n)

	ids.Store(nil)
	n = testnet.Start(t, cfg)
	testkit.Eventually(t, func() error { return testnet.HasProblem(n, "mirror") })
	must(t, testnet.Lists(n, node.Query{}, "kept", "removed"))
	testnet.Close(t, n)

	ids.Store(&[]string{"kept"})
	n = testnet.Start(t, cfg)
	testnet.AwaitAll(t, []*node.Node{n}, "kept")
	testnet.Close(t, n)

	cfg.Mirrors = nil
	must(t, testnet.Lists(testnet.Start(t, cfg), node.Query{}))
}

func TestRestartsDoNotKeepADeadMirrorsLinks(t *testing.T) {
	var ids atomic.Pointer[[]string]
	var c clock
	ids.Store(&[]string{"link"})
	cfg := node.Config{DataDir: t.TempDir(), Mirrors: []string{provider(t, &ids)}, TTL: time.Hour, Now: c.now}
	n := testnet.Start(t, cfg)
	testnet.AwaitAll(t, []*node.Node{n}, "link")
	ids.Store(nil)
	for restart, want := range [][]string{{"link"}, {"link"}, nil, nil} {
		testnet.Close(t, n)
		c.set(time.Duration(restart+1) * 25 * time.Minute)
		n = testnet.Start(t, cfg)
		must(t, testnet.Lists(n, node.Query{}, want...))
	}
}

func TestOnlyAPublicSkillDisplacesAMirroredOne(t *testing.T) {
	var ids atomic.Pointer[[]string]
	ids.Store(&[]string{"both"})
	n := testnet.Start(t, node.Config{Mirrors: []string{provider(t, &ids)}})
	testnet.AwaitAll(t, []*node.Node{n}, "both")
	wantError(t, n.Withdraw("both"), node.ErrConflict)
	wantMirrored := func(private, want bool) {
		t.Helper()
		if s, err := n.Get(node.Ref{ID: "both", Private: private}); err != nil || s.Mirrored != want {
			t.Fatalf("got %+v, %v", s, err)
		}
	}
	before := door.Of(n).Revision(listing.Publishers, false)
	testnet.Publish(t, n, testnet.Descriptor("both", skill.API, skill.Private))
	wantMirrored(true, false)
	if wantMirrored(false, true); door.Of(n).Revision(listing.Publishers, false) != before {
		t.Error("a private skill changed the public view")
	}
	testnet.PublishIDs(t, n, "both")
	wantMirrored(false, false)
	must(t, n.Withdraw("both"))
	wantMirrored(false, true)
}

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
)

// offeredBy returns a condition that holds when n lists one id, from exactly these publishers.
func offeredBy(t *testing.T, n *testproc.Node, id *string, publishers ...*testproc.Node) func() error {
	return func() error {
		found, err := n.Client("").Find(t.Context(), node.Query{})
		if err != nil {
			return err
		}
		var got, want []string
		for s := range found.All() {
			if *id == "" {
				*id = s.ID
			}
			got = append(got, s.Publisher.PeerID+" "+s.ID)
		}
		for _, publisher := range publishers {
			want = append(want, publisher.PeerID+" "+*id)
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	}
}

func TestFollowedReplicaGoesAndReturns(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	must(t, err)
	startServer := func(address string) *testproc.Process {
		return testproc.Program{Path: self, Env: []string{testmcp.Variable + "=" + address}}.Start(t, "high_water")
	}
	b := skillnode.Serve(t)
	var addresses []string
	var replicas nodes
	for range 2 {
		address := fmt.Sprintf("127.0.0.1:%d", testproc.FreePort(t))
		addresses = append(addresses, address)
		replicas = append(replicas, skillnode.Serve(t, "--peer", b.Addr(), "--follow", "http://"+address+"/mcp", "--follow-interval", "1s"))
	}
	doomed := startServer(addresses[0])
	startServer(addresses[1])
	var id string
	testkit.Eventually(t, offeredBy(t, b, &id, replicas...))
	wantMention(t, replicas[0].Run("status"), "Sources:\n  http://"+addresses[0]+"/mcp: 1 skill")

	doomed.Kill()
	testkit.Eventually(t, offeredBy(t, b, &id, replicas[1]))
	wantMention(t, b.Run("get", id), addresses[1])
	wantMention(t, replicas[0].Run("status"), "/mcp: 0 skills\n    error: ", "refused")
	must(t, replicas[0].HasProblem("source"))
	if status := decode[view.Status](t, replicas[0].Run("status", "--json")); len(status.Sources) != 1 || status.Sources[0].Error == "" {
		t.Errorf("the owner sees %+v", status.Sources)
	}
	if status := decode[view.Status](t, download(t, replicas[0].HTTP(), replicas[0].Bridge+"/status", "")); status.Sources != nil {
		t.Errorf("a stranger sees %+v", status.Sources)
	}

	startServer(addresses[0])
	testkit.Eventually(t, offeredBy(t, b, &id, replicas...))
	replicas[0].Stop()
}

// Any new head would be written to the cache of both nodes.
func TestUnchangedServerCausesNoWriteOnAnyNode(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server := testmcp.Streamable(testmcp.New("tides", "high_water"))
	url := testmcp.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		server.ServeHTTP(w, r)
	}))
	a := skillnode.Serve(t, "--follow", url, "--follow-interval", "1s")
	b := skillnode.Serve(t, "--peer", a.Addr())
	testkit.Eventually(t, offeredBy(t, b, new(string), a))

	written := func() map[string]time.Time {
		times := map[string]time.Time{}
		for _, n := range (nodes{a, b}) {
			must(t, filepath.Walk(n.Data, func(path string, info fs.FileInfo, err error) error {
				if err == nil {
					times[path] = info.ModTime()
				}
				return err
			}))
		}
		return times
	}
	before, since := written(), requests.Load()
	testkit.Eventually(t, func() error {
		if now := written(); !maps.Equal(now, before) { // joining causes some writes
			before, since = now, requests.Load()
		}
		if checks := requests.Load() - since; checks < 4 {
			return fmt.Errorf("only %d checks without a write", checks)
		}
		return nil
	})
}

func TestBridgeInAConfigurationIsPassedOver(t *testing.T) {
	t.Parallel()
	file := writeFile(t, t.TempDir(), "mcp.json", fmt.Appendf(nil, `{"servers": {"discovery": {"url": "%s/mcp"}}}`, skillnode.Serve(t).Bridge))
	n := skillnode.Serve(t, "--follow", file)
	testkit.Eventually(t, func() error {
		if status := n.Run("status"); !strings.Contains(status, "/mcp): 0 skills\n    note: it is skillnode") {
			return errors.New(status)
		}
		return nil
	})
}

func TestFollowFlagsAreChecked(t *testing.T) {
	t.Parallel()
	tooOften := skillnode.Launch(t, "--follow", "http://127.0.0.1:1", "--follow-interval", "500ms").Wait()
	wantMention(t, tooOften.Stderr, "--follow-interval", "at least 1s")
	fromVariable := skillnode
	fromVariable.Env = []string{"SKILLNODE_FOLLOW=http://127.0.0.1:1," + filepath.Join(t.TempDir(), "gone.json")}
	missing := fromVariable.Launch(t).Wait()
	wantMention(t, missing.Stderr, "SKILLNODE_FOLLOW", "gone.json")
	if tooOften.Status != 2 || missing.Status != 1 {
		t.Errorf("exit statuses %d and %d", tooOften.Status, missing.Status)
	}
}

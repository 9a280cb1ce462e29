package httpbridge

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func (s site) awaitNode(t *testing.T, id string, presence node.Presence, headers ...string) (found node.Summary) {
	t.Helper()
	testkit.Eventually(t, func() error {
		var body view.Network
		must(t, json.Unmarshal([]byte(s.get("/network", headers...).body), &body))
		i := slices.IndexFunc(body.Nodes, func(n node.Summary) bool { return n.PeerID == id && n.Presence == presence })
		if i < 0 {
			return fmt.Errorf("%s is not %s in %v", id, presence, body.Nodes)
		}
		found = body.Nodes[i]
		return nil
	})
	return found
}

func TestNetworkSaysWhoIsGoneAndSinceWhen(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		reader := mock.Add(node.Config{})
		s := site{reader.Node, New(reader.Node, Options{})}
		for _, ids := range [][]string{nil, {"tides"}} {
			for presence, leave := range map[node.Presence]func(*testnet.Machine){
				node.Stopped: (*testnet.Machine).Stop, node.Unreachable: (*testnet.Machine).Unplug,
			} {
				other := mock.Add(node.Config{}, reader)
				testnet.PublishIDs(t, other.Node, ids...)
				time.Sleep(time.Minute)
				here := s.awaitNode(t, other.ID(), node.Connected)
				equal(t, "its skills", here.Total(), len(ids))
				equal(t, "a stranger gets addresses", len(here.Addrs), 0)
				equal(t, "it has a time while connected", here.LastHeard.IsZero(), true)

				leftAt := time.Now()
				leave(other)
				time.Sleep(time.Minute)
				gone := s.awaitNode(t, other.ID(), presence, s.asOwner())
				equal(t, "it was last heard as it left", gone.LastHeard.Sub(leftAt).Abs() < 5*time.Second, true)
				equal(t, "the owner gets addresses", len(gone.Addrs) > 0, true)
			}
		}
	})
}

func TestNetworkNamesANodeWithNoSkills(t *testing.T) {
	hub, s := newPair(t, node.Config{Name: "hub"}, node.Config{})
	testkit.Eventually(t, func() error {
		// A goodbye goes over a link, and the name may come after the connection.
		name, links := s.awaitNode(t, hub.PeerID(), node.Connected).Name, min(hub.Stats().Neighbours, s.Stats().Neighbours)
		if name != "hub" || links == 0 {
			return fmt.Errorf("it is named %q, and has %d links", name, links)
		}
		return nil
	})
	must(t, hub.Close())
	equal(t, "its name once it is gone", s.awaitNode(t, hub.PeerID(), node.Stopped).Name, "hub")
}

func TestNetworkHidesWhoSharesPrivateSkills(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		reader := mock.Add(node.Config{})
		sharer := mock.Add(node.Config{ShareWith: []string{reader.ID()}}, reader)
		s := site{reader.Node, New(reader.Node, Options{})}
		time.Sleep(time.Minute)
		before := s.get("/network").String()

		testnet.Publish(t, sharer.Node, descriptor("secret", skill.API, skill.Private))
		time.Sleep(time.Minute)
		equal(t, "the owner's count", s.awaitNode(t, sharer.ID(), node.Connected, s.asOwner()).Total(), 1)
		equal(t, "a stranger's view", s.get("/network").String(), before)
	})
}

func TestNetworkPutsTheNodeAndItsPeersFirst(t *testing.T) {
	ids := []string{"small", "large", "peer", "self"}
	nodes := []node.Summary{
		{PeerID: "small", Skills: map[skill.Type]int{skill.API: 2}}, {PeerID: "large", Skills: map[skill.Type]int{skill.API: 1, skill.Task: 2}},
	}
	slices.SortFunc(ids, nearestAndLargest(nodes, "self", []string{"peer"}))
	equal(t, "the order", fmt.Sprint(ids), "[self peer large small]")
}

func TestAnOffsetPassesOverEntries(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		full := mock.Add(node.Config{})
		ids := testnet.IDs("tool", node.MaxLightPage+10)
		slices.Sort(ids)
		testnet.PublishIDs(t, full.Node, ids...)
		light := mock.Add(node.Config{Light: true}, full)
		time.Sleep(time.Minute)
		for _, n := range []*node.Node{full.Node, light.Node} {
			s := site{n, New(n, Options{})}
			idsAt := func(query string) (ids []string) {
				var page ssp.Page
				must(t, json.Unmarshal([]byte(s.get("/skills?"+query).want(t, 200).body), &page))
				for _, found := range page.Skills {
					ids = append(ids, found.ID)
				}
				return ids
			}
			testkit.WantEqual(t, "a page of the list", idsAt("offset=7&limit=3"), ids[7:10])
			testkit.WantEqual(t, "a page of a search", idsAt("q=skill&offset=7&limit=3"), idsAt("q=skill&limit=10")[7:])
			testkit.WantEqual(t, "past the end", len(idsAt("id="+ids[0]+"&offset=1")), 0)
			s.get("/skills?offset=-1").want(t, 400)
		}
		site{light.Node, New(light.Node, Options{})}.get(fmt.Sprint("/skills?offset=", node.MaxLightPage+1)).want(t, 400)
	})
}

func TestALightNodeThatHasLeftFades(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		full := mock.Add(node.Config{})
		job := mock.Add(node.Config{Light: true}, full)
		time.Sleep(time.Minute)
		job.Stop()
		equal(t, "it is light", site{full.Node, New(full.Node, Options{})}.awaitNode(t, job.ID(), node.Unknown).Light, true)
		time.Sleep(6 * time.Minute)
		equal(t, "the nodes", len(full.Nodes(false)), 1)
	})
}

func TestTheEndOfTheLog(t *testing.T) {
	s := newSite(t, node.Config{DataDir: t.TempDir()}, Options{})
	for _, id := range []string{"first", "second", "third"} {
		testnet.PublishIDs(t, s.Node, id)
	}
	all := strings.SplitAfter(s.get("/log", s.asOwner()).want(t, 200).body, "\n")
	equal(t, "the last two", s.get("/log?last=2", s.asOwner()).want(t, 200).body, strings.Join(all[1:], ""))
	s.get("/log?last=0", s.asOwner()).want(t, 400)
}

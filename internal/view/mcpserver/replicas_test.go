package mcpserver_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

type replica struct {
	PeerID   string `json:"peer_id"`
	Presence string `json:"presence"`
}

type replicaSet struct {
	Publisher replica   `json:"publisher"`
	Replicas  int       `json:"replicas"`
	Others    []replica `json:"other_replicas"`
}

// sets returns the skills in either tool's answer.
func (a agent) sets(tool string, arguments args) []replicaSet {
	a.t.Helper()
	var got struct {
		Skills []replicaSet `json:"skills"`
		Skill  replicaSet   `json:"skill"`
	}
	if err := json.Unmarshal([]byte(a.text(tool, arguments, false)), &got); err != nil {
		a.t.Fatal(err)
	}
	return append(got.Skills, got.Skill)
}

func stop(t *testing.T, n, watcher *node.Node) {
	t.Helper()
	testnet.Close(t, n)
	testkit.Eventually(t, func() error {
		found, err := watcher.Find(node.Query{Publisher: n.PeerID()})
		if err == nil && found.At(0).Publisher.Presence != node.Stopped {
			return errors.New("it is not listed as stopped")
		}
		return err
	})
}

func TestToolsNameALiveReplicaAndTheOthers(t *testing.T) {
	reader := testnet.Start(t, node.Config{})
	var replicas []*node.Node
	for range 3 {
		replicas = append(replicas, testnet.Start(t, node.Config{}, reader))
		testnet.PublishIDs(t, replicas[len(replicas)-1], "tides")
	}
	testnet.AwaitAll(t, []*node.Node{reader}, "tides", "tides", "tides")
	stop(t, replicas[2], reader)
	a, stopped := connect(t, reader), replica{replicas[2].PeerID(), "stopped"}

	named := map[string]bool{}
	for range 40 {
		s := a.sets("find_skills", args{"query": "tides"})[0]
		if s.Publisher.Presence != "connected" || s.Replicas != 3 || len(s.Others) != 2 || s.Others[1] != stopped {
			t.Fatalf("got %+v", s)
		}
		named[s.Publisher.PeerID] = true
	}
	if len(named) != 2 {
		t.Errorf("named %v, want both live replicas", named)
	}
	if s := a.sets("get_skill", args{"id": "tides", "publisher": stopped.PeerID})[0]; s.Publisher != stopped || len(s.Others) != 2 {
		t.Errorf("got %+v, want the one that was asked for, and the two others", s)
	}
	if text := a.refusal("get_skill", args{"id": "tides"}); !strings.HasSuffix(text, stopped.PeerID+" (unverified, stopped)") {
		t.Errorf("the stopped one is not last in %q", text)
	}
}

func TestAVersionThatIsGoneFollowsALiveOneButNoImpostor(t *testing.T) {
	const id = "localhost.tides"
	reader := testnet.Start(t, node.Config{VerifyOrigins: new(true), AllowPrivateOrigins: true})
	owner, old, current := verifiable(t, reader), testnet.Start(t, node.Config{}, reader), testnet.Start(t, node.Config{}, reader)
	newer := testnet.Descriptor(id, skill.API, skill.Public)
	newer.Version = "2.0.0"
	testnet.Publish(t, current, newer)
	testnet.PublishIDs(t, old, id)
	testnet.PublishIDs(t, owner, id)
	testkit.Eventually(t, func() error {
		return errors.Join(testnet.Lists(reader, node.Query{}, id, id, id), testnet.Lists(reader, node.Query{Verified: true}, id))
	})
	stop(t, old, reader)
	stop(t, owner, reader)
	a := connect(t, reader)

	var got []string
	for _, s := range a.call("find_skills", nil).Skills {
		got = append(got, s.Publisher.PeerID)
	}
	if want := []string{owner.PeerID(), current.PeerID(), old.PeerID()}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := a.call("get_skill", args{"id": id}).Skill; !got.Publisher.OwnsID {
		t.Errorf("get_skill chose %+v, want the owner", got)
	}
}

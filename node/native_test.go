package node_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

func nativeOf(t *testing.T, n *node.Node, id string) ([]byte, error) {
	t.Helper()
	s, err := n.Get(node.Ref{ID: id, Private: true})
	must(t, err)
	return n.NativeJSON(t.Context(), s)
}

func wantNative(t *testing.T, n *node.Node, id string, want []byte) {
	t.Helper()
	if got, err := nativeOf(t, n, id); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: got %.200s, %v; want %.200s", id, got, err, want)
	}
}

func TestANativeDescriptionIsEditedCachedAndRemoved(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		publisher := mock.Add(node.Config{})
		reader := mock.Add(node.Config{DataDir: t.TempDir()}, publisher)
		largest := testnet.Native(strings.Repeat("x", skill.MaxNativeSize-len(testnet.Native(""))))
		for _, native := range [][]byte{testnet.Native("first"), largest} {
			for _, id := range []string{"kept", "plain"} {
				testnet.PublishNative(t, publisher.Node, testnet.Descriptor(id, skill.API, skill.Public), native)
			}
			time.Sleep(time.Second)
			wantNative(t, reader.Node, "plain", native)
		}
		wantError(t, publisher.PublishNative(0, testnet.Descriptor("large", skill.API, skill.Public), bytes.Replace(largest, []byte("xx"), []byte("xxx"), 1)), skill.ErrTooLarge)
		testnet.PublishIDs(t, publisher.Node, "plain")
		time.Sleep(time.Second)

		publisher.Stop()
		reader.Stop()
		reader.Start()
		wantNative(t, reader.Node, "kept", largest)
		_, err := nativeOf(t, reader.Node, "plain")
		wantError(t, err, node.ErrNoNative)
	})
}

func TestANativeDescriptionGoesNoFartherThanItsDescriptor(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		wires := tap(mock)
		friend := mock.Add(node.Config{DataDir: t.TempDir()})
		stranger := mock.Add(node.Config{}, friend)
		publisher := mock.Add(node.Config{ShareWith: []string{friend.ID()}, PublicURL: "https://skills.invalid"}, friend)
		restricted := testnet.Descriptor("restricted", skill.API, skill.Restricted)
		restricted.Protocol.Version = string(skill.SignedEdition)
		testnet.PublishNative(t, publisher.Node, restricted, testnet.Native("needs-a-token"))
		for i := range 2 {
			native := testnet.Native(fmt.Sprint(marker, i))
			testnet.PublishNative(t, publisher.Node, testnet.Descriptor("private", skill.API, skill.Private), native)
			time.Sleep(time.Second)
			wantNative(t, friend.Node, "private", native)
		}
		wantNative(t, publisher.Node, "restricted", testnet.Native("needs-a-token"))
		_, err := nativeOf(t, friend.Node, "restricted")
		wantError(t, err, node.ErrLink)
		_, err = friend.Native(t.Context(), node.Ref{ID: "private"})
		wantError(t, err, node.ErrNotFound)

		friend.Stop()
		if wires.hasHeard(stranger, marker) || isOnDisk(t, friend, marker) {
			t.Error("a private native description left the share")
		}
		if wires.hasHeard(stranger, "needs-a-token") || wires.hasHeard(friend, "needs-a-token") {
			t.Error("a restricted native description of edition 1.0 left its node")
		}
	})
}

func TestAStoredNativeDescriptionSurvivesABackup(t *testing.T) {
	n := testnet.Start(t, node.Config{DataDir: t.TempDir()})
	testnet.PublishNative(t, n, testnet.Descriptor("a", skill.API, skill.Public), testnet.Native("kept"))
	testnet.PublishNative(t, n, testnet.Descriptor("b", skill.API, skill.Private), testnet.Native(marker))
	must(t, n.Withdraw("b"))
	var archive bytes.Buffer
	must(t, n.Backup(&archive))
	if bytes.Contains(archive.Bytes(), []byte(marker)) {
		t.Error("the backup has a withdrawn native description")
	}
	restored := filepath.Join(t.TempDir(), "data")
	must(t, store.Restore(restored, &archive))
	wantNative(t, testnet.Start(t, node.Config{DataDir: restored}), "a", testnet.Native("kept"))
}

func TestAHostOnlySkillIsChosenLastByOtherNodes(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		local := mock.Add(node.Config{})
		usable := mock.Add(node.Config{}, local)
		d := testnet.Descriptor("a", skill.API, skill.Public)
		testnet.Publish(t, usable.Node, d)
		d.Endpoint.URL = "http://localhost:3001/mcp"
		testnet.Publish(t, local.Node, d)
		time.Sleep(time.Second)

		for m, want := range map[*testnet.Machine]int{usable: 1, local: 2} {
			found, err := m.Find(node.Query{})
			must(t, err)
			chosen := map[string]bool{}
			for range 40 {
				picked, err := m.Pick(t.Context(), node.Ref{ID: "a", Any: true})
				must(t, err)
				publisher, err := node.Choose("a", []node.Publisher{found.At(0).Publisher, found.At(1).Publisher}, true)
				must(t, err)
				chosen[picked.Publisher.PeerID], chosen[publisher.PeerID] = true, true
			}
			if len(chosen) != want || !chosen[usable.ID()] {
				t.Errorf("%s chose %v, want %d publishers", m.ID(), chosen, want)
			}
			if notes := m.Notes(); len(notes) != want-1 || len(m.Problems()) > 0 {
				t.Errorf("%s has the notes %v and the problems %v", m.ID(), notes, m.Problems())
			}
		}
	})
}

package node_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
)

const admissionProtocol = "/skillnode/admission/1.0.0"

// bareHost is a libp2p host on loopback that is no node, connected to one.
func bareHost(t *testing.T, to *node.Node) (host.Host, peer.ID) {
	h, err := libp2p.New(libp2p.NoListenAddrs, libp2p.DisableMetrics(), libp2p.ResourceManager(&network.NullResourceManager{}))
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	info, err := peer.AddrInfoFromString(to.Addrs()[0])
	must(t, err)
	must(t, h.Connect(t.Context(), *info))
	return h, info.ID
}

func TestAFounderTakesItsNameBack(t *testing.T) {
	founder := testnet.Start(t, node.Config{Name: "headquarters"})
	// libp2p takes a moment to bring what it tells up to date.
	awaitTold := func(wantName bool) {
		testkit.Eventually(t, func() error {
			h, id := bareHost(t, founder)
			protocols, _ := h.Peerstore().GetProtocols(id)
			agent, _ := h.Peerstore().Get(id, "AgentVersion")
			if told := fmt.Sprint(agent, protocols); strings.Contains(told, "headquarters") != wantName {
				return fmt.Errorf("an outsider is told %s", told)
			}
			return nil
		})
	}
	awaitTold(true)
	testnet.Invite(t, founder, node.Invitation{Name: "desk"})
	awaitTold(false)
}

func TestAnOutsiderLearnsNothingAndPublishesNothing(t *testing.T) {
	testkit.Slow(t)
	inTeam(t, node.Config{}, func(c *crew) {
		testnet.PublishIDs(c, c.founder.Node, "team-skill")
		var mu sync.Mutex
		var heard []byte
		c.mock.WrapHost = func(h host.Host) host.Host {
			return testnet.Tap(h, func(network.Stream) testnet.StreamTap {
				return testnet.StreamTap{Wrote: func([]byte) {}, Read: func(data []byte) {
					mu.Lock()
					defer mu.Unlock()
					heard = append(heard, data...)
				}}
			})
		}
		c.invite(node.Invitation{Name: "unused"})
		outsiders := []*testnet.Machine{c.mock.Add(node.Config{}, c.founder), c.mock.Add(node.Config{Light: true}, c.founder)}
		otherTeam := c.mock.Add(node.Config{}, c.founder)
		testnet.Invite(c, otherTeam.Node, node.Invitation{Name: "theirs"})
		outsiders = append(outsiders, otherTeam)
		c.mock.WrapHost = nil

		// This member dials them, and so speaks first.
		desk := c.mock.Prepare(node.Config{Join: c.invite(node.Invitation{Name: "member-name"})}, outsiders[0], otherTeam)
		desk.Start()
		for _, m := range outsiders {
			testnet.PublishIDs(c, m.Node, "outside")
		}
		time.Sleep(5 * time.Minute)

		for _, m := range []*testnet.Machine{c.founder, desk} {
			must(c.T, testnet.Lists(m.Node, node.Query{}, "team-skill"))
			testkit.WantEqual(c, "the nodes that a member knows", len(m.Nodes(true)), 2)
		}
		for _, m := range outsiders {
			must(c.T, finds(m.Node, node.Query{ID: "team-skill"}))
		}
		mu.Lock()
		defer mu.Unlock()
		for _, word := range []string{"team-skill", "member-name", "unused", string(desk.Host.ID())} {
			if len(heard) == 0 || strings.Contains(string(heard), word) {
				c.Errorf("of %d bytes that outsiders heard, some are %q", len(heard), word)
			}
		}
	})
}

func TestAnOutsiderGetsNoAnswerOnAnyProtocol(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		c.add("desk", node.Config{})
		outsider := c.mock.Prepare(node.Config{}).Boot()
		// Each is a request that a member would get an answer to: a comparison, a search for peers, and a call.
		for p, request := range map[protocol.ID]string{
			dht.SyncProtocol: "\x03\xa1\x01\x02", dht.KademliaProtocol: "\x05\x08\x04\x12\x01k", "/skillnode/call/1.0.0": "\x04\xa1\x01\x61a",
		} {
			began := time.Now()
			s, err := outsider.NewStream(c.Context(), c.founder.Host.ID(), p)
			must(c.T, err)
			_, _ = io.WriteString(s, request)
			if answer, _ := io.ReadAll(s); len(answer) > 0 || time.Since(began) > 10*time.Second {
				c.Errorf("%s answered %q after %v", p, answer, time.Since(began))
			}
			time.Sleep(time.Second)
			testkit.WantEqual(c, "its connections", len(outsider.Network().Conns()), 0)
		}
	})
}

func TestACrowdOfOutsidersKeepsNoMemberOut(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		ticket := c.invite(node.Invitation{Name: "desk"})
		for range 100 {
			must(c.T, c.mock.Prepare(node.Config{}).Boot().Connect(c.Context(), peer.AddrInfo{ID: c.founder.Host.ID()}))
		}
		time.Sleep(time.Second)
		testkit.WantEqual(c, "the connections that wait", len(c.founder.Host.Network().Conns()), 64)
		c.host(ticket, node.Config{}).Start()
		time.Sleep(10 * time.Second)
		testkit.WantEqual(c, "those left", len(c.founder.Host.Network().Conns()), 1)
	})
}

func TestAnOutsiderHoldsOnlyAFewStreams(t *testing.T) {
	founder := testnet.Start(t, node.Config{})
	testnet.Invite(t, founder, node.Invitation{Name: "desk"})
	h, id := bareHost(t, founder)
	const tried = 50
	ended := make(chan struct{}, tried)
	for range tried {
		s, err := h.NewStream(context.Background(), id, admissionProtocol)
		must(t, err)
		go func() {
			_, _ = s.Read(make([]byte, 1))
			ended <- struct{}{}
		}()
	}
	for range tried - 6 {
		<-ended
	}
	if h.Network().Connectedness(id) != network.Connected {
		t.Error("the streams ended only with the connection")
	}
}

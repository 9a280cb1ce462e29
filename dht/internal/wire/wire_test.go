package wire_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht/internal/testpeer"
	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/internal/test/testkit"
)

// echo answers a request with its hops.
func echo(s *wire.Stream, req *wire.Request) error { return s.Send(req.Hops) }

func stall(s *wire.Stream, _ *wire.Request) error {
	<-s.Context().Done()
	return s.Context().Err()
}

func askForEcho(ctx context.Context, from, to *testpeer.Peer) error {
	return from.Transport.Exchange(ctx, to.Self, wire.Request{Op: wire.OpWitness, Hops: 3}, func(s *wire.Stream) error {
		var hops int
		if err := s.Receive(&hops); err != nil || hops == 3 {
			return err
		}
		return fmt.Errorf("the echo is %d", hops)
	})
}

func TestAPeerThatBreaksTheProtocolIsShunnedForAMinute(t *testing.T) {
	for name, frame := range map[string][]byte{"too large": make([]byte, wire.MaxMessageSize+1), "malformed": {0xff}} {
		t.Run(name, func(t *testing.T) {
			testpeer.Run(t, func(net *testpeer.Net) {
				server := net.Add()
				server.Transport.Serve(func(s *wire.Stream, req *wire.Request) error {
					if req.Op == wire.OpFetch {
						return s.Receive(new(int))
					}
					return echo(s, req)
				})
				honest, rogue := net.Add(server), net.Add(server)
				// How the rogue's own stream ends is of no interest.
				_ = rogue.Transport.Exchange(net.Context(), server.Self, wire.Request{Op: wire.OpFetch}, func(s *wire.Stream) error {
					return errors.Join(s.WriteFrame(frame), s.Flush(), s.Receive(new(int)))
				})
				synctest.Wait()

				testkit.WantEqual(net, "offences", server.Transport.Offences(), 1)
				if askForEcho(net.Context(), rogue, server) == nil {
					net.Error("the rogue is still served")
				}
				testkit.Must(net, askForEcho(net.Context(), honest, server))
				time.Sleep(time.Minute)
				testkit.Must(net, askForEcho(net.Context(), rogue, server))
			})
		})
	}
}

func TestAPeerThatSpendsItsBudgetSlowsOnlyItself(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		server := net.Add()
		server.Transport.Serve(echo)
		greedy, modest := net.Add(server), net.Add(server)
		testkit.Must(net, server.Transport.Charge(net.Context(), greedy.Self, 512<<20))
		server.Tasks.Go(func(ctx context.Context) { _ = server.Transport.Charge(ctx, greedy.Self, 32<<20) })
		synctest.Wait()

		began := time.Now()
		testkit.Must(net, askForEcho(net.Context(), modest, server))
		testkit.WantEqual(net, "the modest peer's wait", time.Since(began), 0)
		testkit.Must(net, askForEcho(net.Context(), greedy, server))
		testkit.WantEqual(net, "the greedy peer's wait", time.Since(began).Round(time.Second), 2*time.Second)
	})
}

func TestAReadEndsIfThePeerSaysNothing(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		server := net.Add()
		server.Transport.Serve(stall)
		began := time.Now()
		if askForEcho(net.Context(), net.Add(server), server) == nil {
			net.Error("no error")
		}
		testkit.WantEqual(net, "the wait", time.Since(began), 20*time.Second)
	})
}

func TestACallerGivesUpOnASilentPeerOnceAnotherHasAnswered(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		prompt, frozen := net.Add(), net.Add()
		prompt.Transport.Serve(echo)
		frozen.Transport.Serve(stall)
		client := net.Add(prompt, frozen)
		caller := client.Transport.NewCaller(wire.Brief, client.Transport.DialWithBackoff)
		defer caller.Close()
		call := func(to *testpeer.Peer) error {
			return caller.Call(net.Context(), to.Self, func(ctx context.Context) error { return askForEcho(ctx, client, to) })
		}

		began := time.Now()
		testkit.Must(net, call(prompt))
		for range 2 { // the second time with no wait
			if err := call(frozen); !errors.Is(err, wire.ErrSilent) || !caller.GaveUp() {
				net.Errorf("got %v", err)
			}
		}
		testkit.WantEqual(net, "the wait", time.Since(began), wire.Brief.Reply)
	})
}

func TestAStreamThatIsBoundToAConnectionTakesNoOther(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		server := net.Add()
		server.Transport.Serve(echo)
		client := net.Add(server)
		bound := wire.Over(net.Context(), client.Transport.Conns(server.Self)[0])
		testkit.Must(net, askForEcho(bound, client, server))

		net.Cut(client, server)()
		testkit.Must(net, askForEcho(net.Context(), client, server))
		if err := askForEcho(bound, client, server); !errors.Is(err, network.ErrNoConn) {
			net.Errorf("got %v", err)
		}
	})
}

func TestANewConnectionTakesBackAGoodbye(t *testing.T) {
	testpeer.Run(t, func(net *testpeer.Net) {
		stays, leaves := net.Add(), net.Add()
		stays.Transport.NoteGoodbye(leaves.Self)
		testkit.WantEqual(net, "said goodbye", stays.Transport.SaidGoodbye(leaves.Self), true)
		testkit.Must(net, leaves.Transport.Dial(net.Context(), stays.Info()))
		synctest.Wait()
		testkit.WantEqual(net, "said goodbye", stays.Transport.SaidGoodbye(leaves.Self), false)
	})
}

func TestAPerPeerTableForgetsThoseUsedLongestAgo(t *testing.T) {
	table := wire.NewPerPeer(func() *int { return new(int) })
	table.Get("idle")
	for i := range 5000 {
		*table.Get("busy")++
		table.Get(peer.ID(strconv.Itoa(i)))
	}
	_, kept := table.Peek("idle")
	testkit.WantEqual(t, "the idle peer is kept", kept, false)
	testkit.WantEqual(t, "the busy peer's value", *table.Get("busy"), 5000)
}

//go:build bench && linux

package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const skillsEach = 10

// loopbackNetwork starts publishers in this process, and waits until the baseline finds them all too.
func loopbackNetwork(t *testing.T, size int, listen string) []*node.Node {
	var nodes []*node.Node
	for i := range size {
		n := testnet.Start(t, node.Config{Listen: []string{listen}}, nodes[rand.N(max(i, 1)):][:min(i, 1)]...)
		must(t, n.WaitReady(t.Context()))
		nodes = append(nodes, n)
	}
	awaitQuiet(t)
	for i, n := range nodes {
		testnet.Publish(t, n, descriptors(i*skillsEach, skillsEach)...)
	}
	awaitQuiet(t)
	testkit.Within(t, 5*time.Minute, func() error {
		if _, found := textbookQuery(t, nodes[0].Addrs()[0]); found != size*skillsEach {
			return fmt.Errorf("the textbook query finds %d skills", found)
		}
		return nil
	})
	t.Cleanup(func() { // together, or each would hand its skills to the next
		var closing sync.WaitGroup
		for _, n := range nodes {
			closing.Go(func() { testnet.Close(t, n) })
		}
		closing.Wait()
	})
	return nodes
}

// awaitQuiet waits until the process is nearly idle, so that one measurement does not pay for the last.
func awaitQuiet(t *testing.T) {
	const window = 300 * time.Millisecond
	runtime.GC()
	used := func() time.Duration {
		var usage syscall.Rusage
		must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	testkit.Within(t, 5*time.Minute, func() error {
		before := used()
		time.Sleep(window)
		if busy := used() - before; busy > window/4 {
			return fmt.Errorf("%v of CPU in %v", busy, window)
		}
		return nil
	})
}

func TestJoin(t *testing.T) {
	const publishers = 200
	// Over TCP this many would need more file descriptors than a process is often allowed.
	nodes := loopbackNetwork(t, publishers, "/ip4/127.0.0.1/udp/0/quic-v1")
	var ours, lookups, baseline []time.Duration
	answer := func(cfg node.Config, entry *node.Node, wait func(*node.Node) error) time.Duration {
		awaitQuiet(t)
		var n *node.Node
		took := timed(func() {
			n = testnet.Start(t, cfg, entry)
			must(t, wait(n))
			if found, err := n.Find(node.Query{Type: skill.API}); err != nil || !found.Complete || found.Total != publishers*skillsEach {
				t.Fatalf("found %+v, %v", found.Total, err)
			}
		})
		testnet.Close(t, n)
		return took
	}
	for range 9 {
		entry := nodes[rand.N(publishers)]
		ours = append(ours, answer(node.Config{DataDir: t.TempDir()}, entry, func(n *node.Node) error { return n.WaitReady(t.Context()) }))
		lookups = append(lookups, answer(node.Config{Client: true}, entry, func(n *node.Node) error { return n.Lookup(t.Context(), skill.API) }))
		awaitQuiet(t)
		took, _ := textbookQuery(t, entry.Addrs()[0])
		baseline = append(baseline, took)
	}
	speedup := median(baseline).Seconds() / median(ours).Seconds()
	report(speedup >= 3, "3 times faster", "new node to a complete answer: %s; textbook query %s; %.1f times faster; client lookup by key %s",
		ms(median(ours)), ms(median(baseline)), speedup, ms(median(lookups)))
}

func TestPropagation(t *testing.T) {
	nodes := loopbackNetwork(t, 50, testnet.Loopback)
	var publishes, withdrawals, baseline []time.Duration
	for round := range 15 {
		publisher, d := nodes[rand.N(len(nodes))], descriptor(1000+round)
		publishes = append(publishes, untilAllSee(t, nodes, d.ID, func() error { return publisher.Publish(d) }))
		withdrawals = append(withdrawals, untilAllSee(t, nodes, d.ID, func() error { return publisher.Withdraw(d.ID) }))
		awaitQuiet(t)
		took, _ := textbookQuery(t, publisher.Addrs()[0])
		baseline = append(baseline, took)
	}
	ratio := max(median(publishes), median(withdrawals)).Seconds() / median(baseline).Seconds()
	report(ratio <= 2, "at most twice a textbook query", "until all of 50 nodes answer: publish %s, withdraw %s; textbook query %s; ratio %.2f",
		ms(median(publishes)), ms(median(withdrawals)), ms(median(baseline)), ratio)
}

func untilAllSee(t *testing.T, nodes []*node.Node, id string, change func() error) time.Duration {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var watches []<-chan node.Event
	for _, n := range nodes {
		events, err := n.Watch(ctx, node.Query{ID: id})
		must(t, err)
		watches = append(watches, events)
	}
	awaitQuiet(t)
	return timed(func() {
		must(t, change())
		for _, events := range watches {
			if _, ok := <-events; !ok {
				t.Fatal("a node never saw the change")
			}
		}
	})
}

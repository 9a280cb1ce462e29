//go:build bench && linux

package bench

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testembed"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
)

type scaleFigures struct {
	load, sync, restart  time.Duration
	firstSearch, indexed time.Duration // from the end of a restart
	reader, publisher    memory
	withVectors          memory // of a reader
}

// memory is a process's resident set in MiB.
type memory struct{ now, peak float64 }

func (m memory) String() string { return fmt.Sprintf("%.0f MiB (peak %.0f)", m.now, m.peak) }

func procFile(t *testing.T, n *testproc.Node, name string) []byte {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.PID(), name))
	must(t, err)
	return data
}

// cpuTicks returns a node's user and system time, in hundredths of a second.
func cpuTicks(t *testing.T, n *testproc.Node) (sum int) {
	fields := strings.Fields(string(procFile(t, n, "stat")))
	for _, field := range fields[13:15] {
		value, err := strconv.Atoi(field)
		must(t, err)
		sum += value
	}
	return sum
}

// resident reads a node's memory once it has answered a search and gone quiet.
func resident(t *testing.T, n *testproc.Node) memory {
	n.Run("find", "weather", "--limit", "10")
	testkit.Within(t, 5*time.Minute, func() error {
		before := cpuTicks(t, n)
		time.Sleep(2 * time.Second)
		if cpuTicks(t, n)-before > 10 {
			return errors.New("still busy")
		}
		return nil
	})
	status := procFile(t, n, "status")
	field := func(name string) float64 {
		kib, err := strconv.Atoi(string(regexp.MustCompile(name + `:\s+(\d+)`).FindSubmatch(status)[1]))
		must(t, err)
		return float64(kib) / 1024
	}
	return memory{field("VmRSS"), field("VmHWM")}
}

func awaitTotal(t *testing.T, n *testproc.Node, total int) *testproc.Node {
	testkit.Within(t, 5*time.Minute, func() error {
		found, err := n.Client("").Find(t.Context(), node.Query{Limit: 1})
		if err == nil && found.Total != total {
			return fmt.Errorf("%d skills of %d", found.Total, total)
		}
		return err
	})
	return n
}

// medianOf times starting a node, which it stops again after each run.
func medianOf(runs int, start func() *testproc.Node) time.Duration {
	var times []time.Duration
	for range runs {
		var n *testproc.Node
		times = append(times, timed(func() { n = start() }))
		n.Stop()
	}
	return median(times)
}

// measureScale runs two publishers of half the skills each, and a reader that joins them and keeps their descriptors.
func measureScale(t *testing.T, total int) (f scaleFigures) {
	folders := []string{skillsFolder(t, withParameters(t, 0, total/2)), skillsFolder(t, withParameters(t, total/2, total/2))}
	f.load = medianOf(3, func() *testproc.Node { return skillnode.Serve(t, "--skills", folders[0]) })
	first := skillnode.Serve(t, "--skills", folders[0])
	second := skillnode.Serve(t, "--skills", folders[1], "--peer", first.Addr())
	awaitTotal(t, first, total)
	resident(t, second)
	resident(t, first)

	join := func() *testproc.Node { return awaitTotal(t, skillnode.Serve(t, "--peer", first.Addr()), total) }
	f.sync = medianOf(3, join)
	reader := join()
	f.reader, f.publisher = resident(t, reader), resident(t, first)
	reader.Stop()
	embedder := skillnode.Serve(t, "--peer", first.Addr(), "--embeddings", new(testembed.API).Serve(t), "--embeddings-model", "mock")
	testkit.Within(t, 30*time.Minute, func() error {
		status, err := embedder.Client("").Status(t.Context())
		if err == nil && status.Embeddings.Embedded != total {
			return fmt.Errorf("%+v", status.Embeddings)
		}
		return err
	})
	f.withVectors = resident(t, embedder)
	embedder.Stop()
	first.Stop()
	second.Stop()
	f.restart = medianOf(3, func() *testproc.Node { return awaitTotal(t, reader.Again(), total) })

	restarted, began := reader.Again(), time.Now()
	testkit.Within(t, 5*time.Minute, func() error {
		found, err := restarted.Client("").Find(t.Context(), node.Query{Text: descriptor(0).Provider.Name, Limit: 10}) // which every skill has
		f.indexed = time.Since(began)
		f.firstSearch = cmp.Or(f.firstSearch, f.indexed)
		if err == nil && found.Total < total {
			return fmt.Errorf("%d skills of %d are indexed", found.Total, total)
		}
		return err
	})
	restarted.Stop()
	return f
}

func TestScale(t *testing.T) {
	idle := resident(t, skillnode.Serve(t, "--peer", skillnode.Serve(t).Addr()))
	report(idle.now <= 50, "50 MiB", "resident, idle: %v", idle)

	small, large := measureScale(t, *networkSize/10), measureScale(t, *networkSize)
	grows := func(name string, from, to float64, unit string) {
		report(to/from <= 12, "at most 12 times", "%s, %d to %d skills: %.4g to %.4g %s; %.1f times", name, *networkSize/10, *networkSize, from, to, unit, to/from)
	}
	grows("load", small.load.Seconds(), large.load.Seconds(), "s")
	grows("sync", small.sync.Seconds(), large.sync.Seconds(), "s")
	grows("restart", small.restart.Seconds(), large.restart.Seconds(), "s")
	report(large.firstSearch < time.Second, "under a second", "the first search after a restart: %s; one of the whole index: %s", ms(large.firstSearch), ms(large.indexed))
	grows("memory", small.reader.now, large.reader.now, "MiB")
	report(max(large.reader.now, large.publisher.now) <= 300, "300 MiB",
		"resident with %d skills: %v; on a node that publishes half of them from files: %v", *networkSize, large.reader, large.publisher)
	report(large.withVectors.now <= 400, "400 MiB", "resident with a vector of %d dimensions for each: %v", testembed.Dimensions, large.withVectors)
}

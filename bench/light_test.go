//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

var askedSkills = flag.Int("asked-skills", 100_000, "the skills in the network that light nodes ask")

const holders = 4

// serveHolders runs full nodes that each publish an equal part of the skills, and returns once they are quiet.
func serveHolders(t *testing.T, total int) (nodes []*testproc.Node) {
	for i := range holders {
		args := []string{"--skills", skillsFolder(t, descriptors(i*total/holders, total/holders))}
		if i > 0 {
			args = append(args, "--peer", nodes[0].Addr())
		}
		nodes = append(nodes, skillnode.Serve(t, args...))
	}
	for _, n := range nodes {
		awaitTotal(t, n, total)
	}
	for _, n := range nodes {
		resident(t, n)
	}
	return nodes
}

// moved returns the KiB that some nodes read and write while do runs. That is their traffic, and a little more.
func moved(t *testing.T, nodes []*testproc.Node, do func()) float64 {
	count := func() (sum int) {
		for _, n := range nodes {
			for _, field := range regexp.MustCompile(`[rw]char: (\d+)`).FindAllSubmatch(procFile(t, n, "io"), -1) {
				bytes, err := strconv.Atoi(string(field[1]))
				must(t, err)
				sum += bytes
			}
		}
		return sum
	}
	before := count()
	do()
	return float64(count()-before) / 1024
}

func idsIn(t *testing.T, output string) (ids []string) {
	var found struct {
		Skills []skill.Entry `json:"skills"`
	}
	must(t, json.Unmarshal([]byte(output), &found))
	for _, entry := range found.Skills {
		ids = append(ids, entry.ID)
	}
	return ids
}

// request returns a text to search for, which differs with its number.
func request(number int) string {
	if number == 0 {
		return "weather forecast"
	}
	return descriptor(number * 31).Name
}

// measureCopying is the baseline of asking: a new full node, until it lists every skill.
func measureCopying(t *testing.T, full []*testproc.Node) (took time.Duration, bytes float64) {
	var copier *testproc.Node
	bytes = moved(t, full, func() {
		took = timed(func() { copier = awaitTotal(t, skillnode.Serve(t, "--peer", full[0].Addr()), *askedSkills) })
	})
	copier.Stop()
	return took, bytes
}

func measureCommands(t *testing.T, full []*testproc.Node) {
	const runs = 9
	var times []time.Duration
	var bytes, getBytes []float64
	same := 0
	for i := range runs {
		args := []string{"find", "--limit", "10", "--json", "--peer", full[i%holders].Addr(), "--", request(i)}
		var output string
		bytes = append(bytes, moved(t, full, func() { times = append(times, timed(func() { output = skillnode.Run(t, args...) })) }))
		want, err := full[0].Client("").Find(t.Context(), node.Query{Text: request(i), Limit: 10})
		must(t, err)
		if slices.EqualFunc(idsIn(t, output), slices.Collect(want.All()), func(id string, s node.Skill) bool { return id == s.ID }) {
			same++
		}
		id := descriptor(i * *askedSkills / runs).ID
		getBytes = append(getBytes, moved(t, full, func() { skillnode.Run(t, "get", id, "--peer", full[i%holders].Addr()) }))
	}
	copyTime, copyBytes := measureCopying(t, full)
	report(slices.Max(bytes) <= 1024, "1 MiB", "find --peer TEXT --limit 10 moves %.0f KiB, at most %.0f; a full copy %.0f",
		median(bytes), slices.Max(bytes), copyBytes)
	faster := float64(copyTime) / float64(median(times))
	report(faster >= 10, "10 times faster", "it takes %s; a full copy %s; %.1f times", ms(median(times)), ms(copyTime), faster)
	report(same == runs, "all", "%d of %d answers have the hits of a full node, in order", same, runs)
	report(slices.Max(getBytes) <= 256, "256 KiB", "get --peer ID moves %.0f KiB, at most %.0f", median(getBytes), slices.Max(getBytes))
}

func measureChanges(t *testing.T, full []*testproc.Node) {
	writer, reader := skillnode.Serve(t, "--light", "--peer", full[0].Addr()), skillnode.Serve(t, "--light", "--peer", full[1].Addr())
	testkit.Eventually(t, testproc.Each([]*testproc.Node{writer, reader}, (*testproc.Node).Ready))
	var times []time.Duration
	for i := range 21 {
		d := descriptor(*askedSkills + i)
		times = append(times, timed(func() {
			must(t, writer.Owner().Publish(t.Context(), d.ID, d.JSON(), 0))
			testkit.Eventually(t, func() error { return reader.Lists(node.Query{Type: skill.API, ID: d.ID}, d.ID) })
		}))
		time.Sleep(200 * time.Millisecond) // a publisher's changes are paced
	}
	report(slices.Max(times) <= time.Second, "1 s", "a light node's change, until another answers with it: %s, at most %s", ms(median(times)), ms(slices.Max(times)))
}

// lightMemory is that of a light node that has searched until its cache is full, many times over.
func lightMemory(t *testing.T, full []*testproc.Node) memory {
	light := skillnode.Serve(t, "--light", "--peer", full[0].Addr())
	defer light.Stop()
	for i := range 100 {
		found, err := light.Client("").Find(t.Context(), node.Query{Text: request(i), Limit: 10})
		if must(t, err); !found.Complete {
			t.Fatalf("the answer to %q is not complete", request(i))
		}
	}
	return resident(t, light)
}

// lightIdleTraffic is that of a light node that publishes one skill and has made one search, in bytes a second.
func lightIdleTraffic(t *testing.T, total int) (rate float64) {
	const idle = 12 * time.Hour
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock, ms := meteredMock(t)
		var full []*testnet.Machine
		for i := range holders {
			full = append(full, mock.Add(node.Config{}, full[:min(i, 1)]...))
			testnet.Publish(t, full[i].Node, descriptors(i*total/holders, total/holders)...)
		}
		light := mock.Add(node.Config{Light: true}, full[0])
		testnet.Publish(t, light.Node, descriptor(total))
		time.Sleep(time.Minute)
		if found, err := light.FindContext(t.Context(), node.Query{Limit: 10}); err != nil || found.Total != total+1 {
			t.Fatalf("it finds %d skills: %v", found.Total, err)
		}
		rate = float64(ms.during([]*testnet.Machine{light}, onTheWire, func() { time.Sleep(idle) })[0]) / idle.Seconds()
	})
	return rate
}

func TestAsking(t *testing.T) {
	sizes := []int{*askedSkills / 10, *askedSkills}
	var held [2]memory
	var traffic [2]float64
	for i, size := range sizes {
		t.Run(fmt.Sprint(size, " skills"), func(t *testing.T) {
			traffic[i] = lightIdleTraffic(t, size)
			full := serveHolders(t, size)
			held[i] = lightMemory(t, full)
			if size == *askedSkills {
				measureCommands(t, full)
				measureChanges(t, full)
			}
		})
	}
	withinATenth := func(small, large float64) bool { return math.Abs(large-small) <= small/10 }
	report(held[1].now <= 50 && withinATenth(held[0].now, held[1].now), "50 MiB, and within a tenth",
		"a light node after 100 searches, with %d and %d skills: %v and %v", sizes[0], sizes[1], held[0], held[1])
	report(withinATenth(traffic[0], traffic[1]), "within a tenth", "its idle traffic: %.1f and %.1f bytes a second", traffic[0], traffic[1])
}

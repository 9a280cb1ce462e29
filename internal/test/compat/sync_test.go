package compat

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func public(id string) *skill.Descriptor  { return testnet.Descriptor(id, skill.API, skill.Public) }
func private(id string) *skill.Descriptor { return testnet.Descriptor(id, skill.API, skill.Private) }

func publish(t *testing.T, n *testproc.Node, d *skill.Descriptor, flags ...string) {
	t.Helper()
	n.Run(append([]string{"publish", writeFile(t, t.TempDir(), "skill.json", d.JSON())}, flags...)...)
}

// lists returns an error unless the output of find --json has exactly these ids.
func lists(output string, want ...string) error {
	var found struct {
		Skills []skill.Entry `json:"skills"`
	}
	if err := json.Unmarshal([]byte(output), &found); err != nil {
		return err
	}
	var got []string
	for _, entry := range found.Skills {
		got = append(got, entry.ID)
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("found %q, want %q", got, want)
	}
	return nil
}

// awaitListed waits until the node's owner finds exactly these ids.
func awaitListed(t *testing.T, n *testproc.Node, want ...string) {
	t.Helper()
	testkit.Eventually(t, func() error { return lists(n.Run("find", "--json"), want...) })
}

// serves returns an error unless the node gives its owner this descriptor.
func serves(n *testproc.Node, d *skill.Descriptor) error {
	if got := n.Try("get", d.ID, "--json"); got.Stdout != string(d.JSON())+"\n" {
		return fmt.Errorf("got %+v, want %s", got, d.JSON())
	}
	return nil
}

func testSync(t *testing.T, from, to testproc.Program) {
	data := filepath.Join(t.TempDir(), "data")
	publisher := from.Serve(t, "--share-with", to.Run(t, "id", "--data", data))
	publish(t, publisher, public("early"))
	publish(t, publisher, private("shared"))

	reader := to.Serve(t, "--data", data, "--peer", publisher.Addr())
	publish(t, reader, public("answer"))
	publish(t, publisher, public("late"))
	testproc.AwaitAll(t, []*testproc.Node{publisher, reader}, "answer", "early", "late")
	awaitListed(t, reader, "answer", "early", "late", "shared")
	must(t, serves(reader, public("early")))
	must(t, serves(reader, private("shared")))
	must(t, serves(publisher, public("answer")))

	for _, edited := range []*skill.Descriptor{public("early"), private("shared")} {
		edited.Description = "Edited."
		publish(t, publisher, edited)
		testkit.Eventually(t, func() error { return serves(reader, edited) })
	}
	publisher.Run("withdraw", "late", "shared")
	awaitListed(t, reader, "answer", "early")

	// With the reader gone, only a node of the other version can answer.
	reader.Run("withdraw", "answer")
	awaitListed(t, publisher, "early")
	reader.Stop()
	must(t, lists(to.Run(t, "find", "--type", "api", "--json", "--peer", publisher.Addr()), "early"))
}

func testLightPublisher(t *testing.T, old testproc.Program) {
	first := old.Serve(t)
	second := old.Serve(t, "--peer", first.Addr())
	light := current.Serve(t, "--light", "--peer", first.Addr())
	publish(t, light, public("kept"))
	publish(t, light, public("withdrawn"))
	testproc.AwaitAll(t, []*testproc.Node{first, second}, "kept", "withdrawn")

	light.Run("withdraw", "withdrawn")
	light.Stop()
	for _, n := range []*testproc.Node{first, second} {
		awaitListed(t, n, "kept")
		must(t, serves(n, public("kept")))
	}
}

func testLightNode(t *testing.T, old testproc.Program) {
	holder := old.Serve(t)
	publish(t, holder, public("weather"))
	publish(t, holder, public("atlas"))
	light := current.Serve(t, "--light", "--peer", holder.Addr())
	publish(t, light, public("own"))
	awaitListed(t, holder, "atlas", "own", "weather")
	must(t, light.Lists(node.Query{}, "atlas", "own", "weather"))
	must(t, lists(light.Run("find", "weather", "--json"), "weather"))
	must(t, serves(light, public("atlas")))
	must(t, lists(current.Run(t, "find", "weather", "--limit", "1", "--json", "--peer", holder.Addr()), "weather"))
	current.Run(t, "get", "own", "--peer", holder.Addr())

	holder.Run("withdraw", "weather")
	awaitListed(t, light, "atlas", "own")
	if found, err := light.Client("").Find(t.Context(), node.Query{}); err != nil || !found.Complete {
		t.Errorf("the answer is not complete: %v", err)
	}

	// As the network is upgraded, it goes on to ask the new nodes.
	testproc.AwaitAll(t, []*testproc.Node{current.Serve(t, "--peer", holder.Addr())}, "atlas", "own")
	must(t, light.Lists(node.Query{}, "atlas", "own"))
}

package cache_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/replica/cache"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

func descriptorOf(id string) (tree.Hash, []byte) {
	data := testnet.Descriptor(id, skill.API, skill.Public).JSON()
	return tree.Sum(data), data
}

// open runs a cache on dir, and returns the trees that it held and a function that stops it.
func open(t *rapid.T, dir string) (*cache.Cache, map[peer.ID]*tree.Tree, func()) {
	disk, err := store.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	c, trees := cache.New(disk, 1<<20, time.Now), map[peer.ID]*tree.Tree{}
	err = c.Load(func(head *tree.Head, pages map[tree.Hash]*tree.Page) *tree.Tree {
		trees[head.Version.Publisher] = &tree.Tree{Head: head, Pages: pages}
		return trees[head.Version.Publisher]
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.Run(ctx)
	}()
	return c, trees, func() {
		cancel()
		<-done
		if err := disk.Close(); err != nil || c.Problems() != nil {
			t.Fatal(err, c.Problems())
		}
	}
}

func TestCacheMatchesAModelAcrossRestarts(t *testing.T) {
	testkit.Slow(t)
	author, newFolder := testnet.NewAuthor(t), t.TempDir
	publisher, universe := author.Tree().Head.Version.Publisher, testnet.IDs("skill", 4)
	testkit.Check(t, func(t *rapid.T) {
		dir := newFolder()
		c, _, stop := open(t, dir)
		defer func() { stop() }()
		var current *tree.Tree
		var listed, held []string
		for range 12 {
			switch rapid.IntRange(0, 7).Draw(t, "action") {
			case 0:
				current, listed, held = nil, nil, nil
				c.SetTree(publisher, nil)
			case 1:
				stop()
				var trees map[peer.ID]*tree.Tree
				c, trees, stop = open(t, dir)
				if got := trees[publisher]; (got == nil) != (current == nil) || got != nil && (got.Head.Version != current.Head.Version || len(got.Pages) != len(current.Pages)) {
					t.Fatalf("restored %v, want %v", got, current)
				}
			case 2, 3:
				listed = rapid.SliceOfDistinct(rapid.SampledFrom(universe), rapid.ID).Draw(t, "ids")
				held = slices.DeleteFunc(held, func(id string) bool { return !slices.Contains(listed, id) })
				current = author.Tree(listed...)
				c.SetTree(publisher, current)
			default:
				if len(listed) > 0 {
					id := rapid.SampledFrom(listed).Draw(t, "id")
					if hash, data := descriptorOf(id); c.Put(publisher, tree.Blob{Hash: hash}, data) {
						held = append(held, id)
					}
				}
			}
			for _, id := range universe {
				hash, data := descriptorOf(id)
				if got := slices.Equal(c.Get(publisher, hash), data); got != slices.Contains(held, id) {
					t.Fatalf("%s is held: %v; the model holds %v", id, got, held)
				}
			}
		}
	})
}

func TestTheLargestPublisherPaysForDescriptors(t *testing.T) {
	const budget, size = 10_000, 100
	c := cache.New(nil, budget, time.Now)
	fill := func(publisher peer.ID, count int) {
		c.SetTree(publisher, testnet.NewAuthor(t).Tree("listed"))
		for i := range count {
			c.Put(publisher, tree.Blob{Hash: tree.Sum(fmt.Append(nil, i))}, make([]byte, size))
		}
	}
	held := func(publisher peer.ID) (count int) {
		for i := range 1000 {
			if c.Has(publisher, tree.Sum(fmt.Append(nil, i))) {
				count++
			}
		}
		return count
	}
	fill("greedy", 1000)
	fill("modest", 20)
	if greedy, modest := held("greedy"), held("modest"); modest != 20 || greedy < 60 || (greedy+modest)*size > budget {
		t.Errorf("the greedy publisher has %d descriptors and the modest one %d", greedy, modest)
	}
}

func TestTheDescriptorsOfTheDepartedGiveWayFirst(t *testing.T) {
	now := time.Now()
	c := cache.New(nil, 300, func() time.Time { return now })
	hash := tree.Sum(nil)
	put := func(publisher peer.ID, size int, stopped bool) {
		now = now.Add(time.Second)
		author := testnet.NewAuthor(t)
		author.Now, author.Stopped = func() time.Time { return now }, stopped
		c.SetTree(publisher, author.Tree("listed"))
		c.Put(publisher, tree.Blob{Hash: hash}, make([]byte, size))
	}
	wantHeld := func(want ...peer.ID) {
		t.Helper()
		got := slices.DeleteFunc([]peer.ID{"large", "killed", "stopped", "new", "newer", "late"}, func(id peer.ID) bool { return !c.Has(id, hash) })
		if !slices.Equal(got, want) {
			t.Errorf("held: %q, want %q", got, want)
		}
	}
	put("large", 200, false)
	put("killed", 50, false)
	put("stopped", 50, true)
	now = now.Add(time.Second)
	c.SetUnreachable("killed", true)

	put("new", 50, false)
	wantHeld("large", "killed", "new")
	put("newer", 50, false)
	wantHeld("large", "new", "newer")
	put("late", 50, true)
	wantHeld("large", "new", "newer")
}

func TestASharedBlobStaysUntilNoRecordNamesIt(t *testing.T) {
	author, native := testnet.NewAuthor(t), testnet.Native("shared")
	treeOf := func(ids map[skill.Type]string) *tree.Tree { // with a page for each
		var b tree.Builder
		for capability, id := range ids {
			r := testnet.Record(id)
			r.CapabilityType, r.Native = capability, &tree.Native{Protocol: skill.MCP, Hash: tree.Sum(native), Size: len(native)}
			b.Add(r)
		}
		hashes, pages := b.Pages()
		return &tree.Tree{Head: author.Head(hashes), Pages: pages}
	}
	c := cache.New(nil, 1<<20, time.Now)
	c.SetTree("p", treeOf(map[skill.Type]string{skill.API: "a", skill.Task: "b"}))
	c.Put("p", tree.Blob{Hash: tree.Sum(native)}, native)
	c.SetTree("p", treeOf(map[skill.Type]string{skill.API: "a"}))
	if !c.Has("p", tree.Sum(native)) {
		t.Error("it went with the first of its records")
	}
	c.SetTree("p", author.Tree("a"))
	if c.Has("p", tree.Sum(native)) {
		t.Error("it outlived its records")
	}
}

package cache_test

import (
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
)

// agentSkill returns a skill that has a file with each of the contents.
func agentSkill(id string, contents ...string) tree.Skill {
	files, r := map[string]string{"SKILL.md": ""}, testnet.Record(id)
	r.Native = &tree.Native{Protocol: skill.AgentSkills}
	for i, text := range contents {
		files[fmt.Sprint(i)] = text
		r.Native.FileBytes += len(text)
	}
	manifest := testnet.AgentSkill(id, skill.Public, files).Native
	r.Native.Hash, r.Native.Size = tree.Sum(manifest), len(manifest)
	return tree.Skill{Record: r, Native: manifest}
}

func treeWith(author *testnet.Author, skills ...tree.Skill) *tree.Tree {
	var b tree.Builder
	for _, s := range skills {
		b.Add(s.Record)
	}
	hashes, pages := b.Pages()
	return &tree.Tree{Head: author.Head(hashes), Pages: pages}
}

func putManifest(c *cache.Cache, id peer.ID, s tree.Skill) {
	c.Put(id, s.Record.Blob(tree.NativeBlob), s.Native)
}

func putFile(c *cache.Cache, id peer.ID, text string) bool {
	return c.Put(id, tree.Blob{Kind: tree.FileBlob, Hash: tree.Sum([]byte(text))}, []byte(text))
}

func TestAFileIsHeldWhileAManifestNamesIt(t *testing.T) {
	testkit.Slow(t)
	author, newFolder := testnet.NewAuthor(t), t.TempDir
	publisher, universe := author.Tree().Head.Version.Publisher, []string{"a", "b", "c", "d"}
	testkit.Check(t, func(t *rapid.T) {
		dir := newFolder()
		c, _, stop := open(t, dir)
		defer func() { stop() }()
		var held []string
		for range 6 {
			var skills []tree.Skill
			var named []string
			for _, id := range rapid.SliceOfDistinct(rapid.SampledFrom([]string{"x", "y", "z"}), rapid.ID).Draw(t, "ids") {
				contents := rapid.SliceOfN(rapid.SampledFrom(universe), 0, 3).Draw(t, "contents")
				skills, named = append(skills, agentSkill(id, contents...)), append(named, contents...)
			}
			c.SetTree(publisher, treeWith(author, skills...))
			for _, s := range skills {
				putManifest(c, publisher, s)
			}
			text := rapid.SampledFrom(universe).Draw(t, "file")
			putFile(c, publisher, text)
			held = slices.DeleteFunc(append(held, text), func(text string) bool { return !slices.Contains(named, text) })
			if rapid.IntRange(0, 3).Draw(t, "restart") == 0 {
				stop()
				c, _, stop = open(t, dir)
			}
			for _, text := range universe {
				if got := string(c.Get(publisher, tree.Sum([]byte(text)))) == text; got != slices.Contains(held, text) {
					t.Fatalf("%s is held: %v; the model holds %v", text, got, held)
				}
			}
		}
	})
}

func TestFilesDoNotWaitForEverForAManifest(t *testing.T) {
	author, now := testnet.NewAuthor(t), time.Now()
	c := cache.New(nil, 1<<20, func() time.Time { return now })
	before, after := agentSkill("a", "old"), agentSkill("a", "new")
	c.SetTree("p", treeWith(author, before))
	putManifest(c, "p", before)
	putFile(c, "p", "old")
	for _, want := range []bool{true, false} {
		c.SetTree("p", treeWith(author, after))
		if held, awaited := c.Has("p", tree.Sum([]byte("old"))), c.Awaited("p"); held != want || len(awaited) > 0 != want {
			t.Errorf("held: %v, awaited: %v; want %v", held, awaited, want)
		}
		now = now.Add(time.Hour)
	}
}

func TestFilesCountAgainstTheBudget(t *testing.T) {
	s := agentSkill("a", "four", "more")
	c := cache.New(nil, len(s.Native)+7, time.Now)
	c.SetTree("p", treeWith(testnet.NewAuthor(t), s))
	putManifest(c, "p", s)
	if first, second := putFile(c, "p", "four"), putFile(c, "p", "more"); !first || second {
		t.Errorf("there was room: %v, %v", first, second)
	}
}

// A descriptor is checked against its record when it arrives, and a file is not.
func TestAFileNeverPassesForADescriptor(t *testing.T) {
	author := testnet.NewAuthor(t)
	hash, descriptor := descriptorOf("later")
	s, later := agentSkill("a", string(descriptor)), tree.Skill{Record: testnet.Record("later")}
	c := cache.New(nil, 1<<20, time.Now)
	c.SetTree("p", treeWith(author, s))
	putManifest(c, "p", s)
	putFile(c, "p", string(descriptor))
	asFile := c.Has("p", hash)
	c.SetTree("p", treeWith(author, s, later))
	putFile(c, "p", string(descriptor))
	if !asFile || c.Has("p", hash) {
		t.Errorf("held as a file: %v; as a descriptor: %v", asFile, c.Has("p", hash))
	}
}

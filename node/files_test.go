package node_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

type files = map[string]string

func publishing(cfg node.Config, skills ...*source.Skill) (node.Config, *testnet.Source) {
	src := new(testnet.Source)
	src.Set(skills...)
	cfg.Sources = []source.Source{src}
	return cfg, src
}

func fileOf(t *testing.T, m *testnet.Machine, id, path string) ([]byte, error) {
	t.Helper()
	s, err := m.Get(node.Ref{ID: id, Private: true})
	must(t, err)
	return m.File(t.Context(), s, path)
}

func wantFiles(t *testing.T, m *testnet.Machine, id string, want files) {
	t.Helper()
	for path, contents := range want {
		if got, err := fileOf(t, m, id, path); err != nil || string(got) != contents {
			t.Fatalf("%s of %s: got %.80q, %v; want %.80q", path, id, got, err, contents)
		}
	}
}

// timesHeard counts a text in all that was sent to a machine, and the streams that it came on.
func (w *wiretap) timesHeard(m *testnet.Machine, text string) (times, streams int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, sent := range w.sentTo[m.ID()] {
		count := bytes.Count(sent.Bytes(), []byte(text))
		times, streams = times+count, streams+min(count, 1)
	}
	return times, streams
}

func TestFilesOutliveTheirPublisherAndKeepers(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		large := make([]byte, skill.MaxSkillBytes-100)
		_, _ = rand.NewChaCha8([32]byte{}).Read(large)
		want := files{"SKILL.md": "Do it.", "empty": "", "assets/large.bin": string(large), "assets/same.md": "Do it."}
		cfg, _ := publishing(node.Config{}, testnet.AgentSkill("a", skill.Public, want))
		keeper := mock.Add(node.Config{})
		publisher := mock.Add(cfg, keeper)
		time.Sleep(5 * time.Second)
		wantFiles(t, publisher, "a", want)
		publisher.Stop()

		next := mock.Add(node.Config{DataDir: t.TempDir()}, keeper)
		time.Sleep(5 * time.Second)
		keeper.Stop()
		next.Stop()
		next.Start()
		wantFiles(t, next, "a", want)
		_, err := fileOf(t, next, "a", "assets")
		wantError(t, err, node.ErrNoFile)
	})
}

func TestEachFileMovesOnce(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		wires := tap(mock)
		version := func(instructions string) files {
			all := files{"SKILL.md": instructions}
			for i := range 100 {
				all[fmt.Sprint("file", i)] = fmt.Sprint("unchanged ", i)
			}
			return all
		}
		cfg, src := publishing(node.Config{}, testnet.AgentSkill("v1", skill.Public, version("first")), testnet.AgentSkill("b", skill.Public, version("other")))
		publisher := mock.Add(cfg)
		var others []*testnet.Machine // three keepers, and two that only read
		for range 5 {
			others = append(others, mock.Add(node.Config{}, publisher))
		}
		check := func(id, instructions string) {
			t.Helper()
			time.Sleep(2 * time.Second)
			for _, m := range others {
				wantFiles(t, m, id, version(instructions))
				synctest.Wait() // a reader may have its bytes before the writer's tap does
				if times, streams := wires.timesHeard(m, "unchanged "); times != 100 || streams > 2 {
					t.Fatalf("100 files took %d transfers on %d streams", times, streams)
				}
			}
		}
		check("v1", "first")
		check("b", "other")
		src.Set(testnet.AgentSkill("v1", skill.Public, version("edited")))
		check("v1", "edited")
		src.Set(testnet.AgentSkill("v2", skill.Public, version("renamed")))
		check("v2", "renamed")
	})
}

func TestFilesThatAreNotPublicGoOnlyToNamedPeers(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		wires := tap(mock)
		stranger := mock.Add(node.Config{DataDir: t.TempDir()})
		friend := mock.Add(node.Config{DataDir: t.TempDir(), ShareWith: []string{stranger.ID()}}, stranger)
		secret := files{"SKILL.md": marker, "more": marker + "2"}
		// The node itself lists the secret's hash in a public skill, whose own folder lacks it.
		borrower := testnet.AgentSkill("borrower", skill.Public, secret)
		borrower.Files = fstest.MapFS{}
		cfg, _ := publishing(node.Config{ShareWith: []string{friend.ID()}},
			testnet.AgentSkill("restricted", skill.Restricted, secret), testnet.AgentSkill("private", skill.Private, secret), borrower)
		publisher := mock.Add(cfg, friend)
		time.Sleep(5 * time.Second)

		for _, id := range []string{"restricted", "private"} {
			wantFiles(t, publisher, id, secret)
			wantFiles(t, friend, id, secret)
		}
		_, err := fileOf(t, stranger, "restricted", "more")
		wantError(t, err, node.ErrWithheld)
		_, err = fileOf(t, stranger, "borrower", "more")
		wantError(t, err, node.ErrUnreachable)
		_, err = fileOf(t, publisher, "borrower", "more")
		wantError(t, err, node.ErrFileChanged)

		publisher.Stop()
		time.Sleep(time.Second)
		_, err = fileOf(t, friend, "restricted", "more")
		wantError(t, err, node.ErrUnreachable)
		friend.Stop()
		if !wires.hasHeard(friend, marker) || wires.hasHeard(stranger, marker) || isOnDisk(t, friend, marker) {
			t.Error("the files went further than the named peer's memory, or not that far")
		}
	})
}

func TestRestrictingASkillTakesItsFilesBack(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		want := files{"SKILL.md": "Do it."}
		cfg, src := publishing(node.Config{}, testnet.AgentSkill("a", skill.Public, want))
		publisher := mock.Add(cfg)
		keeper := mock.Add(node.Config{}, publisher)
		time.Sleep(2 * time.Second)
		wantFiles(t, keeper, "a", want)
		src.Set(testnet.AgentSkill("a", skill.Restricted, want))
		time.Sleep(2 * time.Second)
		_, err := fileOf(t, keeper, "a", "SKILL.md")
		wantError(t, err, node.ErrWithheld)

		src.Set(testnet.AgentSkill("a", skill.Public, want))
		time.Sleep(2 * time.Second)
		publisher.Stop()
		wantFiles(t, keeper, "a", want)
	})
}

func TestAFileIsHandedOnOnlyAsItWasListed(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		wires := tap(mock)
		listed := testnet.AgentSkill("a", skill.Public, files{"SKILL.md": strings.Repeat("x", len(marker))})
		moved := *listed
		listed.Files = fstest.MapFS{"SKILL.md": {Data: []byte(marker)}}
		cfg, src := publishing(node.Config{}, listed)
		publisher := mock.Add(cfg)
		reader := mock.Add(node.Config{}, publisher)
		time.Sleep(2 * time.Second)
		if data, err := fileOf(t, reader, "a", "SKILL.md"); err == nil || wires.hasHeard(reader, marker) {
			t.Errorf("got %q", data)
		}
		src.Set(&moved)
		wantFiles(t, reader, "a", files{"SKILL.md": strings.Repeat("x", len(marker))})
	})
}

func TestAPublishersFilesAreLimited(t *testing.T) {
	largest := testnet.AgentSkill("a", skill.Public, files{"SKILL.md": strings.Repeat("x", skill.MaxSkillBytes)})
	var skills []*source.Skill
	for _, id := range testnet.IDs("skill", 17) {
		s := testnet.AgentSkill(id, skill.Public, nil)
		s.Native, s.Files = largest.Native, largest.Files
		skills = append(skills, s)
	}
	cfg, _ := publishing(node.Config{}, skills...)
	n := testnet.Start(t, cfg)
	past := func(p node.Problem) bool { return strings.Contains(p.Message, "at most 256 MiB of files") }
	if listed := n.Status(true).Skills.Network; listed != 16 || !slices.ContainsFunc(n.Problems(), past) {
		t.Errorf("%d are listed, and the problems are %v", listed, n.Problems())
	}
	wantError(t, n.PublishNative(0, testnet.Descriptor("stored", skill.Knowledge, skill.Private), largest.Native), node.ErrUnpublishable)
}

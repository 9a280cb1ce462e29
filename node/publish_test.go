package node_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func indexOf(url string, docs ...*skill.Descriptor) *skill.Index {
	index := &skill.Index{Protocol: skill.Protocol{Version: "1.0.0"}, Provider: skill.Provider{Name: "Linked provider"}}
	for _, d := range docs {
		entry := d.Entry()
		entry.DescriptorURL = url
		index.Skills = append(index.Skills, entry)
	}
	return index
}

func writeFile(t *testing.T, dir, name string, doc skill.Document) {
	t.Helper()
	text, err := skill.Encode(doc)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
}

func TestPublishIsAllOrNothing(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	good, bad := testnet.Descriptor("good", skill.API, skill.Public), testnet.Descriptor("bad", "tool", skill.Public)
	if _, ok := errors.AsType[*skill.ValidationError](n.Publish(good, bad)); !ok {
		t.Error("an invalid descriptor is not a validation error")
	}
	wantError(t, n.Publish(good, good), node.ErrUnpublishable)
	must(t, testnet.Lists(n, node.Query{}))

	testnet.Publish(t, n, good)
	wantError(t, n.Withdraw("good", "unknown"), node.ErrNotFound)
	good.Description = "Edited after publishing."
	if listed, err := n.Get(node.Ref{ID: "good"}); err != nil || listed.Description == good.Description {
		t.Errorf("the node lists %+v, %v", listed, err)
	}

	testnet.Close(t, n)
	wantError(t, n.Publish(good), node.ErrClosed)
}

func TestPublishPastALimitIsRefused(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	var entries []*skill.Descriptor
	for _, id := range testnet.IDs("large", 1200) {
		d := testnet.Descriptor(id, skill.API, skill.Public)
		d.Description = strings.Repeat("word ", 6000)
		entries = append(entries, d)
	}
	err := n.Publish(indexOf("https://example.com/d.json", entries...))
	if wantError(t, err, node.ErrLimit); !strings.Contains(err.Error(), "32 MiB") {
		t.Errorf("the error does not name the limit: %v", err)
	}
	testnet.PublishIDs(t, n, "small")
	must(t, testnet.Lists(n, node.Query{}, "small"))
}

func TestLinksSurviveARestart(t *testing.T) {
	const url = "https://example.com/skills/a.json"
	cfg := node.Config{DataDir: t.TempDir()}
	n := testnet.Start(t, cfg)
	testnet.Publish(t, n, indexOf(url, testnet.Descriptor("a", skill.API, skill.Public), testnet.Descriptor("b", skill.Task, skill.Public)))
	must(t, n.Withdraw("b"))
	testnet.Close(t, n)

	other := testnet.Start(t, node.Config{}, testnet.Start(t, cfg))
	testnet.AwaitAll(t, []*node.Node{other}, "a")
	link, err := other.Get(node.Ref{ID: "a"})
	if err != nil || !link.Link || link.DescriptorURL != url || link.Publisher.Name != "Linked provider" {
		t.Errorf("the link is %+v, %v", link, err)
	}
	_, err = other.Descriptor(t.Context(), link.Ref())
	wantError(t, err, node.ErrLink)
}

func TestLeases(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		a := mock.Add(node.Config{DataDir: t.TempDir()})
		mock.Add(node.Config{}, a)
		lease := func(id string, d time.Duration) {
			must(t, a.PublishFor(d, testnet.Descriptor(id, skill.API, skill.Public)))
		}
		lease("renewed", time.Minute)
		lease("lapsed", time.Minute)
		lease("made permanent", time.Minute)
		lease("lapsed while stopped", 2*time.Minute)
		time.Sleep(59 * time.Second)
		lease("renewed", time.Hour)
		lease("made permanent", 0)
		time.Sleep(2 * time.Second)
		must(t, testnet.AllList(mock.Running(), "renewed", "made permanent", "lapsed while stopped"))

		a.Stop()
		time.Sleep(5 * time.Minute)
		a.Start()
		must(t, testnet.Lists(a.Node, node.Query{}, "renewed", "made permanent"))
		time.Sleep(time.Hour)
		must(t, testnet.AllList(mock.Running(), "made permanent"))
	})
}

func TestAFileOwnsItsID(t *testing.T) {
	testkit.Slow(t)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "broken.json"), []byte("{,}"), 0o600))
	n := testnet.Start(t, node.Config{SkillsDir: dir})
	must(t, testnet.HasProblem(n, "file"))
	stored := testnet.Descriptor("both", skill.API, skill.Public)
	testnet.Publish(t, n, stored)

	writeFile(t, dir, "both.json", testnet.Descriptor("both", skill.API, skill.Private))
	testkit.Eventually(t, func() error { return errors.Join(testnet.Lists(n, node.Query{}), testnet.HasProblem(n, "skill")) })
	if id, _ := door.Of(n).IDAt("both.json"); id != "both" {
		t.Errorf("the file's path leads to %q", id)
	}
	wantError(t, n.Publish(stored), node.ErrConflict)
	testnet.PublishIDs(t, n, "other")
	wantError(t, n.Withdraw("both", "other"), node.ErrConflict)
	must(t, n.Withdraw("other"))
	wantError(t, n.Withdraw("both"), node.ErrConflict) // which removes the hidden copy

	must(t, os.Remove(filepath.Join(dir, "both.json")))
	testkit.Eventually(t, func() error { return testnet.Lists(n, node.Query{Private: true}) })
}

func TestAStoredCopyThatWasMadePrivateStaysUnpublished(t *testing.T) {
	testkit.Slow(t)
	cfg := node.Config{DataDir: t.TempDir(), SkillsDir: t.TempDir()}
	n := testnet.Start(t, cfg)
	testnet.PublishIDs(t, n, "a")
	writeFile(t, cfg.SkillsDir, "a.json", testnet.Descriptor("a", skill.API, skill.Private))
	testkit.Eventually(t, func() error { return testnet.Lists(n, node.Query{}) })
	events, err := n.Watch(t.Context(), node.Query{})
	must(t, err)

	must(t, os.Remove(filepath.Join(cfg.SkillsDir, "a.json")))
	testkit.Eventually(t, func() error { return testnet.Lists(n, node.Query{Private: true}) })
	testnet.Close(t, n)
	for event := range events {
		t.Errorf("the public saw %+v", event)
	}

	n = testnet.Start(t, cfg)
	must(t, errors.Join(testnet.Lists(n, node.Query{Private: true}), testnet.HasProblem(n, "skill")))
	testnet.PublishIDs(t, n, "a")
	testnet.Close(t, n)
	must(t, testnet.Lists(testnet.Start(t, cfg), node.Query{}, "a"))
}

func TestMovingManyFilesWithdrawsNothing(t *testing.T) {
	testkit.Slow(t)
	dir, ids := t.TempDir(), testnet.IDs("skill", 500)
	fill := func(folder string, ids ...string) {
		must(t, os.MkdirAll(filepath.Join(dir, folder), 0o700))
		for _, id := range ids {
			writeFile(t, filepath.Join(dir, folder), id+".json", testnet.Descriptor(id, skill.API, skill.Public))
		}
	}
	fill("old", append(ids, "deleted")...)
	n := testnet.Start(t, node.Config{SkillsDir: dir})
	events, err := n.Watch(t.Context(), node.Query{})
	must(t, err)

	// As git does: the old files all go, and the node has seen that, before the new ones come.
	staged := t.TempDir()
	fill(".new", ids...)
	must(t, os.Rename(filepath.Join(dir, "old"), filepath.Join(staged, "old")))
	fill(".", "marker")
	if event := <-events; event.Kind != node.Added {
		t.Fatalf("got %+v", event)
	}
	must(t, os.Rename(filepath.Join(dir, ".new"), filepath.Join(dir, "new")))
	if event := <-events; event.Kind != node.Removed || event.Skill.ID != "deleted" {
		t.Fatalf("got %+v", event)
	}
	must(t, testnet.Lists(n, node.Query{}, append(ids, "marker")...))
}

func TestWatchFollowsAnotherNode(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		a := mock.Add(node.Config{TTL: time.Minute})
		b := mock.Add(node.Config{}, a)
		events, err := b.Watch(t.Context(), node.Query{Type: skill.API})
		must(t, err)
		want := func(kind node.EventKind) {
			t.Helper()
			if event := <-events; event.Kind != kind || event.Skill.ID != "x" || event.Skill.Publisher.PeerID != a.ID() {
				t.Fatalf("got %+v, want %s", event, kind)
			}
		}
		testnet.Publish(t, a.Node, testnet.Descriptor("other type", skill.Task, skill.Public))
		testnet.PublishIDs(t, a.Node, "x")
		want(node.Added)
		time.Sleep(time.Hour) // renewals are no events
		testnet.Publish(t, a.Node, testnet.Descriptor("x", skill.API, skill.Restricted))
		want(node.Changed)
		a.Stop()
		want(node.Removed)

		b.Stop()
		synctest.Wait()
		if _, open := <-events; open {
			t.Error("the watch outlives the node")
		}
	})
}

func TestChoose(t *testing.T) {
	now := time.Now()
	publisher := func(id, origin string, age time.Duration) node.Publisher {
		return node.Publisher{PeerID: id, VerifiedOrigin: origin, ClaimedURL: "https://example.com", RenewedAt: now.Add(-age), ExpiresAt: now.Add(time.Hour - age)}
	}
	owner, other := publisher("owner", "https://example.com", 0), publisher("other", "https://example.org", 0)
	replica, overdue := publisher("replica", "", 15*time.Minute), publisher("overdue", "", 40*time.Minute)
	picked := func(anyone bool, among ...node.Publisher) (ids map[string]bool, err error) {
		ids = map[string]bool{}
		for range 200 {
			p, err := node.Choose("com.example.translate-v1", among, anyone)
			if err != nil {
				return nil, err
			}
			ids[p.PeerID] = true
		}
		return ids, nil
	}
	if ids, err := picked(true, other, owner, replica); len(ids) != 1 || !ids["owner"] {
		t.Errorf("with an owner: %v, %v", ids, err)
	}
	if ids, err := picked(false, other, replica); err == nil {
		t.Errorf("guessed %v", ids)
	}
	if ids, err := picked(true, other, replica, overdue); len(ids) != 2 || ids["overdue"] {
		t.Errorf("among replicas: %v, %v", ids, err)
	}
}

func TestTokens(t *testing.T) {
	cfg := node.Config{DataDir: t.TempDir()}
	n := testnet.Start(t, cfg)
	secret, err := n.AddToken("reader", "")
	must(t, err)
	_, err = n.AddToken("reader", "")
	wantError(t, err, node.ErrTokenExists)
	_, err = n.AddToken("two words", "")
	wantError(t, err, node.ErrBadToken)
	if grant, ok := n.Authenticate(secret); !ok || grant != (node.Grant{Private: true}) || grant.MayChange("") {
		t.Errorf("a reader gets %+v", grant)
	}
	must(t, n.RevokeToken("reader"))
	wantError(t, n.RevokeToken("reader"), node.ErrNotFound)
	owner := n.OwnerToken()
	testnet.Close(t, n)

	n = testnet.Start(t, cfg)
	for _, wrong := range []string{secret, ""} {
		if grant, ok := n.Authenticate(wrong); ok || grant != (node.Grant{}) {
			t.Errorf("%q gets %+v", wrong, grant)
		}
	}
	if grant, _ := n.Authenticate(owner); !grant.Owner {
		t.Error("the owner's token changed")
	}
}

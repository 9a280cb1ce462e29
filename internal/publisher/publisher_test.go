package publisher_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/source/stored"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// feed is a source that reports what the test hands it.
type feed struct {
	first source.Snapshot
	later chan source.Snapshot
}

func (*feed) Name() string                     { return "the feed" }
func (f *feed) Load() (source.Snapshot, error) { return f.first, nil }

func (f *feed) Follow(ctx context.Context, report func(source.Snapshot)) {
	for {
		select {
		case s := <-f.later:
			report(s)
		case <-ctx.Done():
			return
		}
	}
}

func (f *feed) report(s source.Snapshot) {
	f.later <- s
	synctest.Wait()
}

func (f *feed) has(skills ...*source.Skill) { f.report(source.Snapshot{Skills: skills}) }

// fixture is a running publisher with a feed above its stored skills and two below.
type fixture struct {
	*publisher.Publisher
	t                    *testing.T
	above, below, lowest *feed
	catalog              *catalog.Catalog
	key                  crypto.PrivKey
	twinSequence         uint64

	mu    sync.Mutex
	trees []*tree.Tree
}

func withPublisher(t *testing.T, test func(*fixture)) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		key := testnet.NewAuthor(t).Key
		id, err := peer.IDFromPrivateKey(key)
		newFeed := func() *feed { return &feed{later: make(chan source.Snapshot)} }
		f := &fixture{t: t, key: key, above: newFeed(), below: newFeed(), lowest: newFeed(), catalog: catalog.New()}
		f.must(err)
		group, written := loop.NewGroup(), &stored.Source{}
		defer group.Stop()
		f.Publisher, err = publisher.New(publisher.Config{
			ID: id, Key: key, TTL: time.Hour, Edition: skill.BaseEdition, Stored: written, Now: time.Now, Logger: slog.New(slog.DiscardHandler),
			OnChange: f.catalog.Apply,
			OnTree: func(t *tree.Tree) {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.trees = append(f.trees, t)
			},
		})
		f.must(err)
		for _, s := range []source.Source{f.above, written, f.below, f.lowest} {
			f.must(f.Add(s, group))
		}
		f.Begin(nil)
		group.Go(f.Run)
		test(f)
	})
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// named returns a skill whose name tells it from others of its id.
func (f *fixture) named(id, name string, access skill.Access) *source.Skill {
	d := testnet.Descriptor(id, skill.API, access)
	d.Name = name
	skills, err := source.Parse(d.JSON())
	f.must(err)
	return skills[0]
}

func (f *fixture) publish(skills ...*source.Skill) { f.must(f.Publish(skills, "")) }

func (f *fixture) heads() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.trees)
}

// wantNames checks what the owner sees, and that anyone else and the signed tree have the same.
func (f *fixture) wantNames(forOwner, forAnyone string) {
	f.t.Helper()
	time.Sleep(time.Second) // a head may be waiting for its turn
	names := func(private bool) (names []string) {
		found, err := f.catalog.Find(listing.Query{Private: private})
		f.must(err)
		for s := range found.All() {
			names = append(names, s.Name)
		}
		return names
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var signed []string
	for _, last := range f.trees[max(0, len(f.trees)-1):] {
		for r := range last.Records() {
			signed = append(signed, r.Name)
		}
	}
	join := func(names []string) string { return strings.Join(slices.Sorted(slices.Values(names)), " ") }
	got, want := []string{join(names(true)), join(names(false)), join(signed)}, []string{forOwner, forAnyone, forAnyone}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the owner, anyone and the tree have %q, want %q", got, want)
	}
}

func (f *fixture) wantProblem(text string) {
	f.t.Helper()
	if got := fmt.Sprint(f.Problems()); !strings.Contains(got, cmp.Or(text, "[]")) {
		f.t.Fatalf("problems are %.400s, want %q", got, text)
	}
}

func TestTheEarlierSourceWins(t *testing.T) {
	withPublisher(t, func(f *fixture) {
		f.lowest.has(f.named("a", "lowest", skill.Public))
		f.below.has(f.named("a", "below", skill.Public))
		f.publish(f.named("a", "stored", skill.Public))
		f.above.has(f.named("a", "above", skill.Public))
		f.wantNames("above", "above")
		f.wantProblem("hides a stored copy")

		f.above.has()
		f.wantNames("stored", "stored")
		f.must(f.Withdraw([]string{"a"}, ""))
		f.wantNames("below", "below")
		f.below.has()
		f.wantNames("lowest", "lowest")
		f.wantProblem("")
	})
}

func TestAnIDInDoubtIsHeldBackFromLaterSources(t *testing.T) {
	withPublisher(t, func(f *fixture) {
		f.below.has(f.named("a", "a", skill.Public), f.named("b", "b", skill.Public))
		f.above.report(source.Snapshot{
			Skills:   []*source.Skill{f.named("b", "one", skill.Private), f.named("b", "other", skill.Public)},
			HeldBack: map[string]string{"a": "broken.json"},
		})
		f.wantNames("", "")
		f.wantProblem("has the id twice")
		err := f.Publish([]*source.Skill{f.named("a", "stored", skill.Public)}, "")
		if !errors.Is(err, publisher.ErrNotOurs) || !strings.Contains(err.Error(), "broken.json") {
			t.Errorf("publishing it gives %v", err)
		}
	})
}

func TestAnIDMadePrivateTurnsPublicOnlyByANewAct(t *testing.T) {
	for name, act := range map[string]func(*fixture){
		"publishing the same again": func(f *fixture) { f.publish(f.named("a", "old", skill.Public)) },
		"a file with the same text": func(f *fixture) { f.above.has(f.named("a", "old", skill.Public)) },
	} {
		t.Run(name, func(t *testing.T) {
			withPublisher(t, func(f *fixture) {
				f.publish(f.named("a", "old", skill.Public))
				for range 2 {
					f.above.has(f.named("a", "secret", skill.Private))
					f.wantNames("secret", "")
					f.above.has()
					f.wantNames("", "")
					f.wantProblem("was made private")
				}
				act(f)
				f.wantNames("old", "old")
			})
		})
	}
}

func TestAPublicCopyStaysHiddenInAnySource(t *testing.T) {
	withPublisher(t, func(f *fixture) {
		old := f.named("file", "old", skill.Public)
		f.above.report(source.Snapshot{Skills: []*source.Skill{old, f.named("file", "secret", skill.Private)}, HeldBack: map[string]string{"file": "a.json"}})
		f.above.has(old)

		leased := f.named("leased", "secret", skill.Private)
		leased.LeaseEnd = time.Now().Add(time.Minute)
		f.below.has(f.named("leased", "old", skill.Public))
		f.publish(leased)
		time.Sleep(time.Minute)
		f.wantNames("", "")

		f.above.has(f.named("file", "edited", skill.Public))
		f.wantNames("edited", "edited")
	})
}

func TestAPrivateSkillLeavesAMirroredLinkInPlace(t *testing.T) {
	withPublisher(t, func(f *fixture) {
		link := f.named("a", "link", skill.Public)
		link.Descriptor, link.DescriptorURL, link.Mirrored = nil, "https://example.com/a.json", true
		f.lowest.has(link)
		heads := f.heads()
		f.publish(f.named("a", "secret", skill.Private))
		f.wantNames("secret", "link")
		if f.heads() != heads {
			t.Error("a private skill caused a head")
		}
		f.publish(f.named("a", "own", skill.Public))
		f.wantNames("own", "own")
	})
}

func TestSnapshotsAndLeasesExpire(t *testing.T) {
	withPublisher(t, func(f *fixture) {
		polled := source.Snapshot{Skills: []*source.Skill{f.named("a", "polled", skill.Public)}, Expires: time.Now().Add(time.Minute)}
		f.below.report(polled)
		leased := f.named("b", "leased", skill.Public)
		leased.LeaseEnd = time.Now().Add(2 * time.Minute)
		f.publish(leased)
		time.Sleep(58 * time.Second)
		f.wantNames("leased polled", "leased polled")
		time.Sleep(time.Second)
		f.wantNames("leased", "leased")

		f.below.report(polled)
		f.wantNames("leased", "leased")
		polled.Expires = time.Now().Add(time.Hour)
		f.below.report(polled)
		time.Sleep(time.Minute)
		f.wantNames("polled", "polled")
	})
}

func TestAnUnchangedSnapshotCausesNoHead(t *testing.T) {
	withPublisher(t, func(f *fixture) {
		for range 3 {
			f.above.has(f.named("a", "a", skill.Public))
			f.wantNames("a", "a")
		}
		if f.heads() != 1 {
			t.Errorf("%d heads", f.heads())
		}
	})
}

func TestABurstOfChangesSharesHeads(t *testing.T) {
	withPublisher(t, func(f *fixture) {
		for i := range 100 {
			f.publish(f.named("a", fmt.Sprint(i), skill.Public))
		}
		f.wantNames("99", "99")
		if f.heads() != 11 {
			t.Errorf("%d heads, want a burst of 10 and the last", f.heads())
		}
	})
}

// twin returns a head from another process with the fixture's identity, started so long after it.
func (f *fixture) twin(later time.Duration, stopped bool) *tree.Head {
	last := f.lastHead()
	f.twinSequence = max(f.twinSequence, last.Sequence) + 1
	head, err := tree.Sign(f.key, tree.Claims{
		Sequence: f.twinSequence, IssuedAt: time.Now(), ExpiresAt: time.Now().Add(time.Hour),
		Run: uint64(int64(last.Run) + later.Milliseconds()), Stopped: stopped,
	})
	f.must(err)
	return head
}

func (f *fixture) lastHead() *tree.Head {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.trees[len(f.trees)-1].Head
}

func TestTheNewerOfTwoProcessesSpeaksForTheirIdentity(t *testing.T) {
	for name, test := range map[string]struct {
		later     time.Duration
		joined    bool
		then      func(*fixture)
		wantAbove bool
	}{
		"an older one is answered at once":              {-time.Hour, true, func(*fixture) {}, true},
		"so is one that was there before, by any clock": {time.Hour, false, func(*fixture) {}, true},
		"a newer one is left alone, even at the exit": {time.Hour, true, func(f *fixture) {
			f.publish(f.named("b", "b", skill.Public))
			time.Sleep(30 * time.Minute)
			f.wantProblem("share one identity")
			f.Finish(true)
		}, false},
		"until it stops":     {time.Hour, true, func(f *fixture) { f.SawNewerHead(f.twin(time.Hour, true), true) }, true},
		"or misses renewals": {time.Hour, true, func(*fixture) { time.Sleep(40 * time.Minute) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			withPublisher(t, func(f *fixture) {
				f.publish(f.named("a", "a", skill.Public))
				f.SawNewerHead(f.twin(test.later, false), test.joined)
				synctest.Wait()
				test.then(f)
				if above := f.lastHead().Sequence > f.twinSequence; above != test.wantAbove {
					t.Errorf("its last head is above the other's: %v", above)
				}
			})
		})
	}
}

func TestWithdrawChangesAllOrNone(t *testing.T) {
	withPublisher(t, func(f *fixture) {
		f.publish(f.named("a", "hidden", skill.Public), f.named("b", "b", skill.Public))
		f.above.has(f.named("a", "file", skill.Public))
		f.below.has(f.named("c", "c", skill.Public))
		for _, ids := range [][]string{{"a", "b"}, {"b", "a"}, {"b", "c"}} {
			if err := f.Withdraw(ids, ""); !errors.Is(err, publisher.ErrNotOurs) {
				t.Errorf("withdrawing %q gives %v", ids, err)
			}
		}
		f.above.has()
		f.wantNames("b c hidden", "b c hidden")
	})
}

func TestSkillsOverTheLimitWaitForRoom(t *testing.T) {
	testkit.Slow(t)
	withPublisher(t, func(f *fixture) {
		large := make([]*source.Skill, 1200)
		for i := range large {
			large[i] = f.named(fmt.Sprintf("%04d", i), strings.Repeat("n", 30_000), skill.Public)
		}
		f.above.has(large...)
		f.wantProblem("32 MiB")
		waiting := len(f.Problems())
		fit := len(large) - waiting
		if f.Get(large[fit-1].ID) == nil || f.Get(large[fit].ID) != nil {
			t.Fatalf("%d wait, but they are not the last by id", waiting)
		}
		f.publish(f.named("secret", strings.Repeat("n", 30_000), skill.Private))

		f.above.has(large[1:]...)
		if f.Get(large[fit].ID) == nil || len(f.Problems()) != waiting-1 {
			t.Errorf("the freed room was not given to the next; %d wait", len(f.Problems()))
		}
		f.above.has(large[:1]...)
		f.wantProblem("")
	})
}

func TestKeywordsGiveWayToEntries(t *testing.T) {
	testkit.Slow(t)
	withPublisher(t, func(f *fixture) {
		large := make([]*source.Skill, 1110) // they fit, but not with their keywords
		for i := range large {
			large[i] = f.named(fmt.Sprintf("%04d", i), strings.Repeat("n", 30_000), skill.Public)
			large[i].Provider.Name = strings.Repeat("k", 250)
		}
		f.above.has(large[:1000]...)
		if f.Get("0000").Record.Keywords == "" {
			t.Error("there is room for keywords, but a skill has none")
		}
		f.above.has(large...)
		f.wantProblem("")
		f.Finish(false)
		var size tree.Size
		for _, page := range f.trees[len(f.trees)-1].Pages {
			size = size.Plus(page.Size)
		}
		if size.Skills != len(large) || size.Check() != nil || f.Get("1109").Record.Keywords != "" {
			t.Errorf("the tree has %+v", size)
		}
	})
}

package replica_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/problem"
)

// fixture is a replica, a clock that the test moves, and the ids that OnChange has left listed.
type fixture struct {
	*replica.Replica
	t      *testing.T
	now    time.Time
	listed map[string]bool
}

func newFixture(t *testing.T, edit func(*replica.Config)) *fixture {
	f := &fixture{t: t, now: time.UnixMilli(1_800_000_000_000), listed: map[string]bool{}}
	cfg := replica.Config{
		Self: "self", Budget: replica.Budget{Publishers: 100, Skills: 10_000, EntryBytes: 1 << 30},
		Now: func() time.Time { return f.now },
		OnChange: func(c replica.Change) {
			for r := range c.Before.RecordsNotIn(c.After) {
				delete(f.listed, r.ID)
			}
			for r := range c.After.RecordsNotIn(c.Before) {
				f.listed[r.ID] = true
			}
		},
	}
	if edit != nil {
		edit(&cfg)
	}
	f.Replica = replica.New(cfg)
	return f
}

func (f *fixture) author() *testnet.Author {
	a := testnet.NewAuthor(f.t)
	a.Now = func() time.Time { return f.now }
	return a
}

// give offers a tree with the pages that the replica asks for, and returns how many that was.
func (f *fixture) give(t *tree.Tree) (pages int, err error) {
	missing, err := f.Offer(t.Head, "relay")
	if len(missing) == 0 {
		return 0, err
	}
	for _, hash := range missing {
		f.Stage(t.Head.Version.Publisher, t.Pages[hash])
	}
	_, err = f.Offer(t.Head, "relay")
	return len(missing), err
}

func (f *fixture) mustGive(t *tree.Tree) (pages int) {
	f.t.Helper()
	pages, err := f.give(t)
	if err != nil {
		f.t.Fatal(err)
	}
	return pages
}

func (f *fixture) wantListed(complete bool, want ...string) {
	f.t.Helper()
	f.Expire()
	if len(f.listed) != len(want) || slices.ContainsFunc(want, func(id string) bool { return !f.listed[id] }) || f.Complete() != complete {
		f.t.Fatalf("%d skills listed and complete is %v; want %d and %v", len(f.listed), f.Complete(), len(want), complete)
	}
}

func (f *fixture) onlyProblemIs(kind problem.Kind) bool {
	problems := f.Problems()
	return len(problems) == 1 && problems[0].Kind == kind
}

func TestAWithdrawalOutlastsEveryReplay(t *testing.T) {
	f := newFixture(t, nil)
	author := f.author()
	author.TTL = tree.MaxTTL
	old := author.Tree("gone")
	f.mustGive(old)
	f.now, author.TTL = f.now.Add(time.Second), 5*time.Second
	f.mustGive(author.Tree())
	for range 8 * 24 {
		f.mustGive(old)
		f.wantListed(true)
		f.now = f.now.Add(time.Hour)
	}
	if f.Tree(old.Head.Version.Publisher) != nil || f.Digest() != (replica.Digest{}) {
		t.Error("the publisher is remembered after no head of its can be live")
	}
}

func TestTiesEndTheSameInAnyOrder(t *testing.T) {
	one, other := newFixture(t, nil), newFixture(t, nil)
	author := one.author()
	a := author.Tree("a")
	author.Sequence--
	b := author.Tree("b")
	one.mustGive(a)
	one.mustGive(b)
	other.mustGive(b)
	other.mustGive(a)
	if ours := one.Digest(); ours != other.Digest() || len(other.Differing(&ours)) > 0 {
		t.Error("the replicas disagree")
	}
}

func TestOnlyChangedPagesAreFetched(t *testing.T) {
	f := newFixture(t, nil)
	author, ids := f.author(), testnet.IDs("skill", 2000)
	first := f.mustGive(author.Tree(ids...))
	renewal := f.mustGive(author.Tree(ids...))
	edit := f.mustGive(author.Tree(ids[1:]...))
	if first < 4 || renewal != 0 || edit != 1 {
		t.Errorf("pages fetched: %d at first, %d for a renewal, %d for an edit", first, renewal, edit)
	}
	f.wantListed(true, ids[1:]...)
}

func TestStagedPagesCarryOverToTheNextHead(t *testing.T) {
	f := newFixture(t, nil)
	author, ids := f.author(), testnet.IDs("skill", 2000)
	first := author.Tree(ids...)
	missing, _ := f.Offer(first.Head, "relay")
	for _, hash := range missing[1:] {
		f.Stage(first.Head.Version.Publisher, first.Pages[hash])
	}
	f.wantListed(false)
	if pages := f.mustGive(author.Tree(ids[1:]...)); pages > 2 {
		t.Errorf("%d pages were fetched again", pages)
	}
	f.wantListed(true, ids[1:]...)
}

func TestAHeadWithoutPagesDoesNotProlongTheOld(t *testing.T) {
	f := newFixture(t, nil)
	author := f.author()
	f.mustGive(author.Tree("old"))
	f.now = f.now.Add(58 * time.Minute)
	if missing, err := f.Offer(author.Tree("new").Head, "relay"); err != nil || len(missing) != 1 {
		t.Fatal(missing, err)
	}
	f.wantListed(false, "old")
	f.now = f.now.Add(time.Minute)
	f.wantListed(true, "old")
	if !f.onlyProblemIs(problem.MissingPages) {
		t.Error("the missing pages are not reported")
	}
	f.now = f.now.Add(time.Minute)
	f.wantListed(true)
}

func TestHeadsFromTheFuture(t *testing.T) {
	f := newFixture(t, nil)
	author := f.author()
	author.Now = func() time.Time { return f.now.Add(2 * time.Minute) }
	f.mustGive(author.Tree("soon"))
	author.Now = func() time.Time { return f.now.Add(24 * time.Hour) }
	if _, err := f.give(author.Tree("tomorrow")); !errors.Is(err, replica.ErrFromFuture) || !f.onlyProblemIs(problem.ClockSkew) {
		t.Errorf("error is %v, report is %+v", err, f.Problems())
	}
	f.wantListed(true, "soon")
}

func TestTheLargestPublisherPaysForAFullCache(t *testing.T) {
	for name, budget := range map[string]replica.Budget{
		"skills": {Publishers: 100, Skills: 100, EntryBytes: 1 << 30},
		"bytes":  {Publishers: 100, Skills: 1 << 20, EntryBytes: 13_000},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, func(cfg *replica.Config) { cfg.Budget = budget })
			large, small := f.author(), f.author()
			many, few := testnet.IDs("large", 90), testnet.IDs("small", 30)
			replayed := large.Tree("large-0")
			f.mustGive(large.Tree(many...))
			f.wantListed(true, many...)
			f.mustGive(small.Tree(few...))
			f.wantListed(false, few...)

			f.mustGive(replayed)
			renewal := large.Tree(many...)
			if pages := f.mustGive(renewal); pages > 0 || !f.onlyProblemIs(problem.CacheFull) {
				t.Errorf("a renewal of what does not fit cost %d pages; report is %+v", pages, f.Problems())
			}
			if got := f.Problems()[0].Name; got == "" || got != renewal.Head.Name {
				t.Errorf("the problem names %q, not the publisher %q", got, renewal.Head.Name)
			}
			f.wantListed(false, few...)

			f.mustGive(small.Tree())
			f.mustGive(renewal)
			f.wantListed(true, many...)
		})
	}
}

func TestOutOfSlotsRefusesNewcomersOnly(t *testing.T) {
	f := newFixture(t, func(cfg *replica.Config) { cfg.Budget.Publishers = 1 })
	resident := f.author()
	f.mustGive(resident.Tree("first"))
	if _, err := f.give(f.author().Tree("newcomer")); !errors.Is(err, replica.ErrNoSlot) {
		t.Errorf("error is %v", err)
	}
	f.mustGive(resident.Tree("second"))
	f.wantListed(false, "second")
}

func TestTheDepartedNeverKeepOutTheLiving(t *testing.T) {
	for budgetName, budget := range map[string]replica.Budget{
		"slots":  {Publishers: 4, Skills: 1 << 20, EntryBytes: 1 << 30},
		"skills": {Publishers: 100, Skills: 30, EntryBytes: 1 << 30},
		"bytes":  {Publishers: 100, Skills: 1 << 20, EntryBytes: 5000},
	} {
		for way, depart := range map[string]func(*fixture, *testnet.Author, *tree.Tree){
			"withdrawn": func(f *fixture, a *testnet.Author, _ *tree.Tree) { f.mustGive(a.Tree()) },
			"stopped": func(f *fixture, a *testnet.Author, last *tree.Tree) {
				a.Stopped = true
				f.mustGive(&tree.Tree{Head: a.Head(last.Head.Pages), Pages: last.Pages})
			},
			"unreachable": func(f *fixture, _ *testnet.Author, last *tree.Tree) {
				f.SetUnreachable(last.Head.Version.Publisher, true)
			},
			"overdue": func(f *fixture, _ *testnet.Author, _ *tree.Tree) { f.now = f.now.Add(41 * time.Minute) },
		} {
			t.Run(budgetName+" "+way, func(t *testing.T) {
				f := newFixture(t, func(cfg *replica.Config) { cfg.Budget = budget })
				resident := f.author()
				resident.TTL = tree.MaxTTL
				f.mustGive(resident.Tree(testnet.IDs("resident", 20)...))
				for _, name := range testnet.IDs("visitor", 30) {
					f.now = f.now.Add(time.Second)
					visitor := f.author()
					last := visitor.Tree(testnet.IDs(name, 5)...)
					f.mustGive(last)
					if !f.listed[name+"-0"] || !f.listed["resident-0"] || !f.Complete() || f.Problems() != nil {
						t.Fatalf("with %s it lists %v, and reports %v", name, f.listed, f.Problems())
					}
					depart(f, visitor, last)
				}
			})
		}
	}
}

func TestTheLongestGoneIsGivenUpAndStaysSafeFromReplay(t *testing.T) {
	f := newFixture(t, func(cfg *replica.Config) { cfg.Budget.Publishers = 2 })
	stopped := func(id string) (live, last *tree.Tree) {
		f.now = f.now.Add(time.Second)
		a := f.author()
		live = a.Tree(id)
		a.Stopped = true
		return live, a.Tree(id)
	}
	_, earliest := stopped("earliest")
	replayed, first := stopped("first")
	_, second := stopped("second")
	f.mustGive(second)
	f.mustGive(first)
	f.mustGive(earliest)
	f.wantListed(true, "first", "second")

	f.mustGive(f.author().Tree("living"))
	f.mustGive(replayed)
	f.wantListed(true, "living", "second")
}

func TestALivingPublisherThatWasDroppedReturnsWhenOthersLeave(t *testing.T) {
	f := newFixture(t, func(cfg *replica.Config) { cfg.Budget.Skills = 4 })
	large, small := f.author().Tree("a", "b", "c"), f.author().Tree("x", "y")
	f.mustGive(large)
	f.mustGive(small)
	f.wantListed(false, "x", "y")
	f.SetUnreachable(small.Head.Version.Publisher, true)
	f.mustGive(large)
	f.wantListed(true, "a", "b", "c")
}

func TestAllowedPublishersAreTheOnlyOnesAndExempt(t *testing.T) {
	clock := newFixture(t, nil)
	allowed, other := clock.author().Tree("a", "b", "c"), clock.author().Tree("other")
	f := newFixture(t, func(cfg *replica.Config) {
		cfg.Allow, cfg.Budget = []peer.ID{allowed.Head.Version.Publisher}, replica.Budget{Publishers: 1, Skills: 1, EntryBytes: 1}
	})
	f.mustGive(other)
	f.mustGive(allowed)
	f.wantListed(true, "a", "b", "c")
}

func TestAFloodOfUpdatesIsSlowed(t *testing.T) {
	f := newFixture(t, nil)
	author := f.author()
	start, accepted := f.now, 0
	for ; f.now.Sub(start) < 10*time.Second; accepted++ {
		next := author.Tree()
		f.now = f.now.Add(max(0, f.Pause(next.Head.Version.Publisher)))
		f.mustGive(next)
	}
	if accepted < 100 || accepted > 150 {
		t.Errorf("%d heads in 10 s; an honest node may send 110", accepted)
	}
}

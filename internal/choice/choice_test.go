package choice_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node/listing"
)

// listed returns a listing of one id for each name. Those with a * are of the id's owner, and those with a ! are out of reach.
func listed(presence listing.Presence, names ...string) (listings []listing.Skill) {
	for _, name := range names {
		s := listing.Skill{Publisher: listing.Publisher{PeerID: name, Presence: presence, OutOfReach: strings.Contains(name, "!")}}
		s.ID = "com.example.tides"
		if strings.Contains(name, "*") {
			s.Publisher.VerifiedOrigin = "https://example.com"
		}
		listings = append(listings, s)
	}
	return listings
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

// network answers checks by how a publisher's name starts, and notes whom it was asked about.
type network struct {
	mu      sync.Mutex
	checked []string
}

func (n *network) check(ctx context.Context, name string) (listing.Presence, error) {
	n.mu.Lock()
	n.checked = append(n.checked, name)
	n.mu.Unlock()
	delay, found := time.Second, listing.Unreachable
	switch {
	case strings.HasPrefix(name, "live"):
		delay, found = 0, listing.Connected
	case strings.HasPrefix(name, "far"):
		delay, found = 300*time.Millisecond, listing.Connected
	case strings.HasPrefix(name, "refused"):
		return "", errors.New("the bridge is busy")
	}
	select {
	case <-time.After(delay):
		return found, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func TestWhichIsTaken(t *testing.T) {
	const connected, unknown, unreachable, stopped = listing.Connected, listing.Unknown, listing.Unreachable, listing.Stopped
	for name, c := range map[string]struct {
		listings   [][]listing.Skill
		want       string
		within     time.Duration
		mostChecks int
	}{
		"the only one, unchecked":             {[][]listing.Skill{listed(unknown, "dead")}, "dead", 0, 0},
		"the live one of five":                {[][]listing.Skill{listed(connected, "dead1", "dead2"), listed(stopped, "a", "b"), listed(unknown, "live")}, "live", time.Second, 3},
		"near and far alike":                  {[][]listing.Skill{listed(connected, "live"), listed(unknown, "far")}, "far live", time.Second, 2},
		"a dead owner, not a live one":        {[][]listing.Skill{listed(stopped, "dead*"), listed(connected, "live")}, "dead*", 0, 0},
		"the live owner":                      {[][]listing.Skill{listed(connected, "dead*", "live*", "live")}, "live*", time.Second, 2},
		"one that has come back":              {[][]listing.Skill{listed(unknown, "dead"), listed(unreachable, "live")}, "live", time.Second, 2},
		"the best, if none answers":           {[][]listing.Skill{listed(unknown, "dead", "refused"), listed(stopped, "a")}, "refused", 2 * time.Second, 3},
		"a stopped one within reach":          {[][]listing.Skill{listed(connected, "live!"), listed(stopped, "dead")}, "dead", time.Second, 1},
		"a live one, if none is within reach": {[][]listing.Skill{listed(connected, "dead!", "live!"), listed(stopped, "a!")}, "live!", time.Second, 2},
		"an owner out of reach":               {[][]listing.Skill{listed(connected, "live*!", "live")}, "live*!", 0, 0},
		"a connected one in a crowd":          {[][]listing.Skill{listed(unknown, numbered("dead", 500)...), listed(connected, "live")}, "live", time.Second, 8},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.InVirtualTime(t, func(t *testing.T) {
				taken := map[string]bool{}
				for range 50 {
					n, began := &network{}, time.Now()
					err := choice.Try(t.Context(), n.check, choice.Candidates(slices.Concat(c.listings...), true), func(s listing.Skill) error {
						taken[s.Publisher.PeerID] = true
						return nil
					})
					if took := time.Since(began); err != nil || took > c.within || len(n.checked) > c.mostChecks {
						t.Fatalf("it took %v, checked %v, and gave the error %v", took, n.checked, err)
					}
				}
				if got := strings.Join(slices.Sorted(maps.Keys(taken)), " "); got != c.want {
					t.Errorf("took %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestPresenceDoesNotSettleAGuess(t *testing.T) {
	listings := slices.Concat(listed(listing.Stopped, "a"), listed(listing.Connected, "live"))
	if got := choice.Candidates(listings, false); len(got) > 0 {
		t.Errorf("guessed %v", got)
	}
}

func TestAFailureMovesOnButNotForEver(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		var tried []string
		fail := func(s listing.Skill) error {
			tried = append(tried, s.Publisher.PeerID)
			return errors.New(s.Publisher.PeerID)
		}
		few := slices.Concat(listed(listing.Connected, "dead", "live"), listed(listing.Unreachable, "far"))
		err := choice.Try(t.Context(), new(network).check, choice.Order(few), fail)
		if !slices.Equal(tried, []string{"live", "far", "dead"}) || err.Error() != "live" {
			t.Errorf("tried %v, and failed with %v", tried, err)
		}
		tried = nil
		err = choice.Try(t.Context(), new(network).check, listed(listing.Unknown, numbered("live", 500)...), fail)
		if len(tried) != 8 || err == nil {
			t.Errorf("tried %d, and failed with %v", len(tried), err)
		}
	})
}

func TestSetsAreCheckedTogetherAndForALimitedTime(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		var sets [][]listing.Skill
		for _, dead := range numbered("dead", 10) {
			sets = append(sets, listed(listing.Unknown, dead, "live"))
		}
		n, began := &network{}, time.Now()
		choice.LiveFirst(t.Context(), n.check, sets...)
		if took := time.Since(began); took != time.Second || len(n.checked) != 11 {
			t.Errorf("it took %v to check %v", took, n.checked)
		}
		for _, set := range sets {
			if set[0].Publisher.Presence != listing.Connected || set[1].Publisher.Presence != listing.Unreachable {
				t.Errorf("a set is %v", set)
			}
		}

		crowd, began := listed(listing.Unknown, numbered("dead", 500)...), time.Now()
		choice.LiveFirst(t.Context(), n.check, crowd)
		if took, first := time.Since(began), crowd[0].Publisher; took != 5*time.Second || first.Presence != listing.Unknown {
			t.Errorf("after %v the first is %v, want one that has not failed a check", took, first)
		}
	})
}

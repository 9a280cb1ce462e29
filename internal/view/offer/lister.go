package offer

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

const (
	keptLists   = 8
	maxDisputes = 100 // in a status
)

// Format is how one kind of client sees skills.
type Format[T any] struct {
	Protocol skill.NativeProtocol
	What     string // what it installs, in a message
	MaxName  int
	Wait     time.Duration // for peers, which is well within what its clients wait for a list
	// Offer returns all of an offer but its Skills, or false for a skill that the clients could not install.
	Offer func(*skill.Native) (Offer[T], bool)
}

// A Lister keeps the lists that were last asked for, since a client follows one with a request for each thing in it.
type Lister[T any] struct {
	format Format[T]
	kept   *lru.Cache[listKey, *List[T]]
	making singleflight.Group
}

type listKey struct {
	base  view.Base
	sight view.Sight
}

// NewLister returns a lister for the readers of one node.
func NewLister[T any](format Format[T]) *Lister[T] {
	kept, _ := lru.New[listKey, *List[T]](keptLists) // the size is positive
	return &Lister[T]{format: format, kept: kept}
}

// List returns all that a base offers to a caller, or else view.ErrIncomplete.
func (l *Lister[T]) List(ctx context.Context, r *view.NodeReader, base view.Base) (*List[T], error) {
	list, err := l.available(ctx, r, base)
	if err == nil && !list.whole {
		return nil, view.ErrIncomplete
	}
	return list, err
}

// available tries again for the skills that it could not read before.
func (l *Lister[T]) available(ctx context.Context, r *view.NodeReader, base view.Base) (*List[T], error) {
	key := listKey{base, r.Sight()}
	if list, ok := l.kept.Get(key); ok && list.whole {
		return list, nil
	}
	making := l.making.DoChan(fmt.Sprintf("%#v", key), func() (any, error) {
		list, err := l.read(context.WithoutCancel(ctx), r, base) // others may be waiting for this too
		if err == nil {
			l.kept.Add(key, list)
		}
		return list, err
	})
	select {
	case made := <-making:
		return made.Val.(*List[T]), made.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Named returns the offers that have a name, newest first. It does not wait again for other skills that a list lacked.
func (l *Lister[T]) Named(ctx context.Context, r *view.NodeReader, base view.Base, name string) (_ []Offer[T], err error) {
	list, ok := l.kept.Get(listKey{base, r.Sight()})
	if !ok || len(list.Named(name)) == 0 {
		if list, err = l.available(ctx, r, base); err != nil {
			return nil, err
		}
	}
	if named := list.Named(name); len(named) > 0 {
		return named, nil
	}
	if !list.whole {
		return nil, view.ErrIncomplete
	}
	return nil, view.Errorf(http.StatusNotFound, "no %s has that name here", l.format.What)
}

func (l *Lister[T]) read(ctx context.Context, r *view.NodeReader, base view.Base) (*List[T], error) {
	skills, allListed, err := r.Under(ctx, base, l.format.Protocol, "")
	if err != nil {
		return nil, err
	}
	list := l.listOf(ctx, r, skills, l.format.Wait)
	list.whole = list.whole && allListed
	return list, nil
}

// listOf waits that long for the native descriptions that the node does not hold, and reads no more once ctx has ended.
func (l *Lister[T]) listOf(ctx context.Context, r *view.NodeReader, skills []listing.Skill, wait time.Duration) *List[T] {
	unread := make([]Offer[T], len(skills))
	for i, s := range skills {
		unread[i].Skills = []listing.Skill{s}
	}
	offers, allRead := Gather(ctx, wait, unread, func(fetching context.Context, blank Offer[T]) (Offer[T], error) {
		if err := ctx.Err(); err != nil {
			return blank, err
		}
		native, err := r.ParsedNative(fetching, blank.Skills[0])
		if err != nil {
			return blank, err
		}
		o, ok := l.format.Offer(native)
		if ok && (o.Portable || !r.IsElsewhere(blank.Skills[0])) {
			o.Skills = blank.Skills
		}
		return o, nil
	})
	list := settle(slices.DeleteFunc(offers, func(o Offer[T]) bool { return o.Skills == nil }), l.format.MaxName, r.Self())
	list.whole = allRead
	return list
}

// Disputes has a note on each name that the fleet's list leaves out. It has none if that list is not ready when ctx ends.
// It puts no query to the network, and goes by what the node holds if that is not the whole fleet.
func (l *Lister[T]) Disputes(ctx context.Context, r *view.NodeReader) (notes []problem.Problem) {
	skills, whole := r.HeldFleet(l.format.Protocol)
	if !slices.ContainsFunc(skills, func(s listing.Skill) bool { return s.Publisher.PeerID != skills[0].Publisher.PeerID }) {
		return nil // without fetching anything
	}
	var list *List[T]
	var err error
	if whole {
		list, err = l.available(ctx, r, view.Base{})
	} else {
		list = l.listOf(ctx, r, skills, 0)
	}
	if err != nil {
		return nil
	}
	names := map[string]string{}
	for _, s := range skills {
		names[s.Publisher.PeerID] = s.Publisher.Name
	}
	for _, d := range list.Disputes[:min(len(list.Disputes), maxDisputes)] {
		var publishers []string
		for _, id := range d.Publishers {
			publishers = append(publishers, problem.Who(id, names[id]))
		}
		notes = append(notes, problem.New(problem.DisputedName, d.Name,
			"/fleet leaves out the %s %s, since it differs between the publishers %s; make them the same, rename one, or use /peers/PEER",
			l.format.What, d.Name, strings.Join(publishers, ", ")))
	}
	return notes
}

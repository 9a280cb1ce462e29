package origin

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"
)

// agenda holds items that each fall due at some time, earliest first and
// otherwise in order of arrival.
type agenda[T comparable] struct {
	order    *btree.BTreeG[appointment[T]]
	byItem   map[T]appointment[T]
	arrivals uint64
}

type appointment[T any] struct {
	item    T
	at      time.Time
	arrival uint64
}

func newAgenda[T comparable]() *agenda[T] {
	less := func(a, b appointment[T]) bool {
		return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.arrival, b.arrival)) < 0
	}
	return &agenda[T]{
		order:  btree.NewBTreeGOptions(less, btree.Options{NoLocks: true}),
		byItem: make(map[T]appointment[T]),
	}
}

// set adds an item, or moves it.
func (a *agenda[T]) set(item T, at time.Time) {
	a.remove(item)
	a.arrivals++
	a.byItem[item] = appointment[T]{item, at, a.arrivals}
	a.order.Set(a.byItem[item])
}

func (a *agenda[T]) remove(item T) {
	if old, ok := a.byItem[item]; ok {
		a.order.Delete(old)
		delete(a.byItem, item)
	}
}

// pop removes and returns the first item, if it is due.
func (a *agenda[T]) pop(now time.Time) (item T, ok bool) {
	first, ok := a.order.Min()
	if !ok || first.at.After(now) {
		return item, false
	}
	a.remove(first.item)
	return first.item, true
}

// wait returns how long it is until an item is due, at most longestSleep.
func (a *agenda[T]) wait(now time.Time) time.Duration {
	if first, ok := a.order.Min(); ok {
		return min(first.at.Sub(now), longestSleep)
	}
	return longestSleep
}

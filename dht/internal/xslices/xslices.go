// Package xslices has what the network's packages need of slices, and the standard library lacks.
package xslices

import (
	"math/rand/v2"
	"sync"
)

// Map converts each item.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// MapParallel is Map with a goroutine for each item.
func MapParallel[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { converted[i] = convert(item) })
	}
	running.Wait()
	return converted
}

// AtMost returns the first limit items, or all of them.
func AtMost[T any](limit int, items []T) []T { return items[:min(len(items), limit)] }

// Shuffle puts the items in random order, in place, and returns them.
func Shuffle[T any](items []T) []T {
	rand.Shuffle(len(items), func(a, b int) { items[a], items[b] = items[b], items[a] })
	return items
}

// Prefer returns the items that pass test, and then the rest, each in their order.
func Prefer[T any](items []T, test func(T) bool) []T {
	var first, rest []T
	for _, item := range items {
		if test(item) {
			first = append(first, item)
		} else {
			rest = append(rest, item)
		}
	}
	return append(first, rest...)
}

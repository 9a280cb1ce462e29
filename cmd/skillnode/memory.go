package main

import (
	"os"
	"runtime/debug"
)

// Most of a node's heap is entries that live for hours, and Go's default would
// let it double between collections. This lets it grow by gcPercent of itself
// plus gcBallast, so that a small node does not collect all the time.
const (
	gcPercent = 20
	gcBallast = 40 << 20
)

// newBallast must come before any large work: only memory that was never used can stay out of the resident set.
func newBallast() []byte { return make([]byte, gcBallast) }

// economize is for when loading, which mostly makes garbage, is over.
func economize() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		debug.FreeOSMemory()
	}
}

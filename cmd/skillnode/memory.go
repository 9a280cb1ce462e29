package main

import (
	"os"
	"runtime/debug"
)

// gcPercent is low because most of a node's heap is entries that live for
// hours, and Go's default would let it double between collections.
const gcPercent = 20

// reduceMemory is for when loading, which mostly makes garbage, is over.
func reduceMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		debug.FreeOSMemory()
	}
}

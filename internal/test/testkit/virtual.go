package testkit

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// InVirtualTime is synctest.Test, made safe under the race detector. The runtime
// gives all of a bubble's timers one race context, and crashes if two threads fire
// timers at once (go.dev/issue/78156). On one thread, races are found all the same.
func InVirtualTime(t *testing.T, test func(*testing.T)) {
	t.Helper()
	if raceDetector {
		runtime.GOMAXPROCS(1) // for good, since a parallel test may be in a bubble too
	}
	synctest.Test(t, test)
}

//go:build unix

package httpbridge

import (
	"math"
	"syscall"
)

func openFileLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 1024 // the usual one
	}
	return int(min(limit.Cur, math.MaxInt32))
}

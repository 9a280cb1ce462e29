//go:build !unix

package httpbridge

import "math"

func openFileLimit() int { return math.MaxInt32 }

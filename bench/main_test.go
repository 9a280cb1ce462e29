//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testproc"
)

var skillnode testproc.Program

func TestMain(m *testing.M) {
	if path := os.Getenv(bareFileVariable); path != "" {
		serveBare(path)
	}
	if os.Getenv(trivialVariable) != "" {
		serveTrivial()
	}
	testproc.Main(m, &skillnode)
}

// report prints one figure with its target, and whether that is met.
func report(met bool, target, format string, args ...any) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	fmt.Printf("    %s\n        target: %s: %s\n", fmt.Sprintf(format, args...), target, verdict)
}

func percentile[T time.Duration | int | int64 | float64](values []T, percent int) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*percent/100]
}

func median[T time.Duration | int | int64 | float64](values []T) T { return percentile(values, 50) }

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

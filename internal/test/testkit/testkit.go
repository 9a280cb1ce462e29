// Package testkit holds the few helpers that tests in every package share.
package testkit

import (
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// patience is generous because it only matters when a test is about to fail.
const patience = 60 * time.Second

// Eventually waits until check returns nil, and fails with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Within(t, patience, check)
}

// Within is Eventually with a deadline that the product promises.
func Within(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		late := time.Now().After(deadline)
		err := check()
		if err == nil {
			return
		}
		if late {
			t.Fatalf("still, after %v: %v", limit, err)
		}
		time.Sleep(pause)
	}
}

// Root returns the top folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// ReadDoc returns a file of the checkout, for tests that hold the manual to the product.
func ReadDoc(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(), filepath.FromSlash(name)))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Missing skips a test that this machine cannot run. Under .ci/run, which
// provides all that the tests need, it fails instead. Only it and Slow may skip.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("SKILLNODE_TEST_NO_SKIP") != "" {
		t.Fatalf("this test must run here, but "+format, args...)
	}
	t.Skipf(format, args...) //nolint:forbidigo // one of the two places that skip
}

// Slow skips a test under go test -short, which .ci/run never passes.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for -short") //nolint:forbidigo // one of the two places that skip
	}
}

// Shared returns the path of a third-party data file kept beside the checkout,
// and skips the test where there is none.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		Missing(t, "needs third-party data that is not part of the repository: %v", err)
	}
	return path
}

// Check runs a property from a fixed seed, unless -rapid.seed names another.
// The seed is a flag of the test binary, so such tests do not run in parallel.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

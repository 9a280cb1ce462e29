// Package bench measures the figures in docs/reference/performance.md, each beside its
// baseline in the same run. It reports, and fails only on a wrong answer.
//
//	go test -tags bench -timeout 2h -v ./bench
//
// The measurements are test functions because some run in virtual time, which
// package testing offers to tests alone. The tag keeps them out of go test ./...
package bench

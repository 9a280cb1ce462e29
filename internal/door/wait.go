package door

import (
	"context"
	"sync"
)

// waitKey finds a func() error in a context.
type waitKey struct{}

// OnWait lets a caller limit the queries that wait on other nodes or an API, without knowing which those are.
// The node calls take before the first such wait under the returned context, and fails the query with its error.
// Calling done releases what was taken.
func OnWait(ctx context.Context, take func() (release func(), err error)) (_ context.Context, done func()) {
	var once sync.Once
	var release func()
	var err error
	beforeWait := func() error {
		once.Do(func() {
			if err = BeforeWait(ctx); err == nil { // for an outer caller's limit
				release, err = take()
			}
		})
		return err
	}
	done = func() {
		once.Do(func() {}) // nothing is taken from now on
		if release != nil {
			release()
		}
	}
	return context.WithValue(ctx, waitKey{}, beforeWait), done
}

// BeforeWait is the node's side of OnWait.
func BeforeWait(ctx context.Context) error {
	if beforeWait, ok := ctx.Value(waitKey{}).(func() error); ok {
		return beforeWait()
	}
	return nil
}

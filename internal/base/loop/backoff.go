package loop

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff is a series of jittered pauses that double from First up to Max.
type Backoff struct {
	First, Max time.Duration

	last time.Duration
}

// Next returns the next pause.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, b.First), b.Max)
	return Jitter(b.last)
}

// Sleep takes the next pause, and reports whether ctx is still live.
func (b *Backoff) Sleep(ctx context.Context) bool { return Sleep(ctx, b.Next()) }

// Reset starts the series again.
func (b *Backoff) Reset() { b.last = 0 }

// Jitter returns between three quarters of d and d, so that nodes started together drift apart.
func Jitter(d time.Duration) time.Duration { return d - rand.N(d/4+1) }

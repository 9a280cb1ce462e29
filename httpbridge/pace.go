package httpbridge

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

// Deadlines move with progress, so they cut off a client that stalls or trickles, and not a long transfer.
const (
	// A client has writeWindow to take each writeStep of an answer.
	writeWindow = 30 * time.Second
	writeStep   = 256 << 10

	// A body has bodyGrace to arrive, and a second more for each bodyRate bytes that do.
	bodyGrace = 10 * time.Second
	bodyRate  = 32 << 10
	bodyStep  = 4 << 10
)

// allowReading and allowWriting do nothing where the ResponseWriter has no deadlines.
func (c *call) allowReading(until time.Time) {
	_ = http.NewResponseController(c.w).SetReadDeadline(until)
}

func (c *call) allowWriting(d time.Duration) {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(d))
}

// Write sends part of an answer, at the least pace that a client must keep.
func (c *call) Write(p []byte) (written int, err error) {
	c.paced = true
	for step := range slices.Chunk(p, writeStep) {
		now := time.Now()
		_ = http.NewResponseController(c.w).SetWriteDeadline(now.Add(writeWindow))
		c.writingSince.Store(now.UnixNano())
		n, err := c.w.Write(step)
		c.writingSince.Store(0)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// bodyLimit is the most that a route reads, and how its refusal says so.
type bodyLimit struct {
	bytes int
	text  string
}

// withBody reads a request's body, and counts it against the memory for bodies until use returns.
// Only what has arrived counts, so announcing a large body takes no room from others.
func (b *bridge) withBody(c *call, limit bodyLimit, use func([]byte) error) error {
	tooLarge := refusalf(http.StatusRequestEntityTooLarge, "the request's body is over the limit of %s", limit.text)
	if c.r.ContentLength > int64(limit.bytes) {
		return tooLarge
	}
	room, charged := &b.capacityFor(c).bodies, 0
	defer func() { room.give(charged) }()

	body, started := make([]byte, 0, bodyStep), time.Now()
	for {
		if len(body) == cap(body) {
			size := min(2*cap(body), limit.bytes+1)
			if size > smallSize {
				if !room.take(size - charged) {
					return errBusy("large request bodies")
				}
				charged = size
			}
			body = append(make([]byte, 0, size), body...)
		}
		if len(body) > 0 {
			earned := time.Duration(len(body)) * time.Second / bodyRate
			c.allowReading(started.Add(bodyGrace + earned))
		}
		n, err := c.r.Body.Read(body[len(body):cap(body)])
		switch body = body[:len(body)+n]; {
		case len(body) > limit.bytes:
			return tooLarge
		case errors.Is(err, io.EOF):
			return use(body)
		case errors.Is(err, os.ErrDeadlineExceeded):
			return refusalf(http.StatusRequestTimeout, "the request's body came too slowly; it has %v, and a second more for each %d KiB", bodyGrace, bodyRate>>10)
		case err != nil:
			return refusalf(http.StatusBadRequest, "the request's body broke off after %d bytes", len(body))
		}
	}
}

package httpbridge

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/skillnode/skillnode/internal/view"
)

// withBody reads a request's body of at most size bytes, which a refusal puts as sizeText.
// A large one counts as an upload until use returns.
func withBody(c *call, size int64, sizeText string, use func([]byte) error) error {
	return withLimitedBody(c, size, sizeText, c.limits.uploads, use)
}

// withLimitedBody is withBody, with a large body counting against room.
func withLimitedBody(c *call, size int64, sizeText string, room limit, use func([]byte) error) error {
	tooLarge := view.Errorf(http.StatusRequestEntityTooLarge, "the request's body is over the limit of %s", sizeText)
	if c.r.ContentLength > size {
		return tooLarge
	}
	source := io.LimitReader(&pacedBody{c, time.Now().Add(bodyGrace)}, size+1)
	body, err := io.ReadAll(io.LimitReader(source, smallSize+1))
	if err == nil && len(body) > smallSize && size > smallSize {
		release, busy := room.Take(c.r.Context(), 1)
		if busy != nil {
			return busy
		}
		defer release()
		body, err = io.ReadAll(io.MultiReader(bytes.NewReader(body), source))
	}
	switch {
	case int64(len(body)) > size:
		return tooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return view.Errorf(http.StatusRequestTimeout, "the request's body came too slowly; it has %v, and a second more for each %d KiB", bodyGrace, bodyRate>>10)
	case err != nil:
		return view.Errorf(http.StatusBadRequest, "the request's body broke off after %d bytes", len(body))
	}
	if err := c.checkToken(); err != nil { // a client can hold its body back for minutes
		return err
	}
	return use(body)
}

// pacedBody moves the read deadline on as a request's body arrives.
type pacedBody struct {
	call     *call
	deadline time.Time
}

func (b *pacedBody) Read(p []byte) (int, error) {
	b.call.allowReading(b.deadline)
	n, err := b.call.r.Body.Read(p)
	b.deadline = b.deadline.Add(time.Duration(n) * time.Second / bodyRate)
	return n, err
}

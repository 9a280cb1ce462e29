package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/upstream/remote"
)

// listen keeps open the stream on which a server announces changes. After a handshake, only streamable HTTP needs one.
func (s *Session) listen(ctx context.Context) {
	link, isStreamable := s.link.(*streamableLink)
	if !isStreamable && !s.isStateless() {
		return
	}
	var at position
	backoff := loop.Backoff{First: 500 * time.Millisecond, Max: 30 * time.Second}
	for worked := false; ; {
		began := time.Now()
		var err error
		switch {
		case s.isStateless(): // it returns when the subscription ends
			_, err = s.Call(ctx, "subscriptions/listen", Params{"notifications": Params{"toolsListChanged": true}})
		case at.lastEventID == "": // nothing is replayed from before it opens
			err = link.get(ctx, &at, s.onChange)
		default:
			err = link.get(ctx, &at, func() {})
		}
		lasted := time.Since(began) > time.Second
		wasCut := s.isStateless() && errors.Is(err, ErrNotMCP) // with no session to lose, nothing else shows a restart
		if worked && err != nil || wasCut {
			s.onChange() // it may have restarted, and then needs a new session
		}
		worked = err == nil || lasted
		status, _ := errors.AsType[remote.StatusError](err)
		switch {
		case status.Code == http.StatusMethodNotAllowed: // it offers no stream
			return
		case err != nil:
			at = position{}
		}
		if lasted || at.lastEventID != "" {
			backoff.Reset()
		}
		if !loop.Sleep(ctx, max(cmp.Or(at.retry, backoff.Next()), status.RetryAfter)) {
			return
		}
	}
}

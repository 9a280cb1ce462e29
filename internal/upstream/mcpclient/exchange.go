package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/upstream/remote"
	"github.com/skillnode/skillnode/node/call"
)

const (
	// abortTime is how long a send that is given up may take to say whether anything left.
	abortTime = 100 * time.Millisecond
	// maxReports is how many reports of progress wait for a slow caller. Then the oldest go.
	maxReports = 256
)

// A waiter is a request that has no answer yet. Nothing that hands it something can block.
type waiter struct {
	replies  chan message
	reported loop.Signal // nil if it takes no progress

	mu      sync.Mutex
	reports []call.Progress
}

// exchange sends in the background, since a server may stop reading at any byte. It calls onProgress, unless nil, on this goroutine.
// If ctx ends first, it tells the server so.
func (s *Session) exchange(ctx context.Context, request *outgoing, onProgress func(call.Progress)) (message, error) {
	w := &waiter{replies: make(chan message, 1)}
	if onProgress != nil {
		w.reported = loop.NewSignal()
	}
	s.pending.Store(request.id, w)
	defer s.pending.Delete(request.id)
	sending, abort := context.WithCancel(s.tasks.Context())
	failed, sent := make(chan error, 1), make(chan struct{})
	send := func(context.Context) {
		defer close(sent)
		defer abort()
		if err := s.link.send(sending, request); err != nil {
			failed <- err
		}
	}
	if ctx.Err() != nil || s.HasEnded() || !s.tasks.Go(send) {
		abort()
		return message{}, remote.Unsent(ErrNotMCP)
	}

	var err error
	for err == nil {
		select {
		case reply := <-w.replies:
			if sending.Err() == nil {
				time.AfterFunc(lingerTime, abort)
			}
			w.report(onProgress)
			return reply, nil
		case <-w.reported:
			w.report(onProgress)
		case err = <-failed:
		case <-ctx.Done():
			err = ctx.Err()
		case <-s.ended.Done():
			err = ErrNotMCP
		}
	}
	abort()
	loop.Signal(sent).Wait(context.Background(), abortTime)
	switch {
	case len(w.replies) > 0:
		w.report(onProgress)
		return <-w.replies, nil
	case len(failed) > 0:
		err = <-failed
	}
	if ctx.Err() != nil && !errors.Is(err, remote.ErrUnsent) {
		s.cancel(request.id)
	}
	return message{}, err
}

// cancel has nothing to add where ending a request's stream has already said it, or before the handshake.
func (s *Session) cancel(id int64) {
	if s.Transport == serverjson.Streamable && s.isStateless() || s.Server.ProtocolVersion == "" {
		return
	}
	s.sendSoon(newOutgoing(0, "notifications/cancelled", fmt.Appendf(nil, `{"requestId":%d}`, id)))
}

// noteProgress hands a report to the request whose id is its token.
func (s *Session) noteProgress(params []byte) {
	var p struct {
		Token    int64   `json:"progressToken"`
		Progress float64 `json:"progress"`
		Total    float64 `json:"total"`
		Message  string  `json:"message"`
	}
	if json.Unmarshal(params, &p, Lenient) != nil {
		return
	}
	found, _ := s.pending.Load(p.Token)
	if w, waiting := found.(*waiter); waiting && w.reported != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.reports) == maxReports {
			w.reports = w.reports[1:]
		}
		w.reports = append(w.reports, call.Progress{Progress: p.Progress, Total: p.Total, Message: p.Message})
		w.reported.Raise()
	}
}

func (w *waiter) report(onProgress func(call.Progress)) {
	w.mu.Lock()
	reports := w.reports
	w.reports = nil
	w.mu.Unlock()
	for _, p := range reports {
		onProgress(p)
	}
}

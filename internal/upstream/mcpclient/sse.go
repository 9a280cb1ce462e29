package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/skillnode/skillnode/internal/upstream/remote"
)

// sseLink posts each message, and has one stream for all that comes back.
type sseLink struct {
	client   *remote.Client
	endpoint string
	hangUp   context.CancelFunc
}

// openSSE gives the session a link whose stream outlives ctx.
func (s *Session) openSSE(ctx context.Context, client *remote.Client, address string) error {
	streaming, hangUp := context.WithCancel(s.tasks.Context())
	detach := context.AfterFunc(ctx, hangUp)
	defer detach()
	req, err := http.NewRequestWithContext(streaming, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "text/event-stream")
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	stream := bufio.NewReader(resp.Body)
	endpoint, err := readEndpoint(stream, req.URL)
	if err != nil {
		resp.Body.Close()
		return err
	}
	s.link = sseLink{client: client, endpoint: endpoint.String(), hangUp: hangUp}
	s.receive(func() {
		defer resp.Body.Close()
		new(position).readEvents(stream, s.handle)
	})
	return nil
}

// readEndpoint reads the first event, which says where to post.
func readEndpoint(stream *bufio.Reader, base *url.URL) (*url.URL, error) {
	var data spool
	for {
		name, err := new(position).readEvent(stream, &data)
		switch {
		case name == "endpoint":
			return base.Parse(string(bytes.TrimSpace(data.start)))
		case err != nil || data.size > 0:
			return nil, ErrNotMCP
		}
	}
}

// send lets a post outlive ctx a little. Its answer has no body, so net/http may already have lent the
// connection to the next request, which an abort at that moment would cut.
func (l sseLink) send(ctx context.Context, m *outgoing) error {
	posting, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(lingerTime, abort) })
	defer stop()
	resp, err := l.client.Send(posting, http.MethodPost, l.endpoint, http.Header{"Content-Type": {"application/json"}}, m.body())
	if err != nil {
		return err
	}
	_, _ = io.CopyN(io.Discard, resp.Body, 512) // a word at most; reading it keeps the connection
	return resp.Body.Close()
}

func (l sseLink) close() { l.hangUp() }

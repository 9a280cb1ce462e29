package httpbridge

import (
	"context"
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/mcpserver"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
)

// keptUpstreams is how many servers have the names of their tools remembered.
const keptUpstreams = 256

// mcpRoutes carries MCP over streamable HTTP.
type mcpRoutes struct {
	server    *mcpserver.Server
	upstreams *lru.Cache[upstreamKey, *mcpserver.Upstream]
	gate      *gate
	stopping  *shutdowns
}

type upstreamKey struct {
	publisher, name string
	grant           node.Grant
}

func newMCPRoutes(version string, g *gate, stopping *shutdowns) mcpRoutes {
	upstreams, _ := lru.New[upstreamKey, *mcpserver.Upstream](keptUpstreams) // the size is positive
	return mcpRoutes{server: mcpserver.New(version), upstreams: upstreams, gate: g, stopping: stopping}
}

func (m mcpRoutes) postNetwork(c *call) error {
	reader := limitedReader{c.reader(), c.limits}
	return m.post(c, func() (mcpserver.Tools, error) { return mcpserver.Network(reader, c.limits.searches), nil })
}

func (m mcpRoutes) postOffered(c *call) error {
	return m.post(c, func() (mcpserver.Tools, error) { return m.offered(c) })
}

func (m mcpRoutes) offered(c *call) (mcpserver.Tools, error) {
	key := upstreamKey{publisher: c.Vars["peer"], name: c.Vars["server"], grant: c.grant}
	reader := limitedReader{c.reader(), c.limits}
	upstream, known := m.upstreams.Get(key)
	if !known {
		upstream = mcpserver.NewUpstream(key.publisher, key.name)
		if err := upstream.Check(c.r.Context(), reader); err != nil {
			return nil, err
		}
		m.upstreams.Add(key, upstream)
	}
	return mcpserver.Offered(reader, upstream), nil
}

func (m mcpRoutes) post(c *call, toolsOf func() (mcpserver.Tools, error)) error {
	return withCallBody(c, func(body []byte) error {
		if mediaType, _, _ := strings.Cut(c.r.Header.Get("Content-Type"), ";"); !strings.EqualFold(strings.TrimSpace(mediaType), jsonType[0]) {
			return view.Errorf(http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
		}
		tools, err := toolsOf()
		if err != nil {
			return err
		}
		ctx, cancel, stop := m.stopping.watch(c)
		defer stop()
		stream := m.openStream(c, cancel)
		defer stream.stop()
		post := mcpserver.Post{Header: c.r.Header, Body: body, Notify: func(text mcpserver.Text) { stream.send(text...) }}
		if !strings.Contains(strings.Join(c.r.Header["Accept"], ","), eventFraming.contentType) {
			stream.stop()
			post.Notify = func(mcpserver.Text) {}
		}
		if c.mayCall {
			post.Caller = "token " + c.token
		}
		answer := m.server.Answer(ctx, tools, post)
		if stream.stop() {
			stream.send(answer.Text...)
			return nil
		}
		h := c.setHeaders()
		if answer.Session != "" {
			h.Set(mcpserver.SessionHeader, answer.Session)
		}
		if answer.Text == nil {
			h.Del("Content-Type")
		}
		c.sendWhole(answer.Status, answer.Text...)
		return nil
	})
}

// getOffered is the stream on which a client of the revisions before 2026 hears that the tools have changed.
func (m mcpRoutes) getOffered(c *call) error {
	tools, err := m.offered(c)
	if err != nil {
		return err
	}
	release, err := c.limits.streams.Take(c.r.Context(), 1)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel, stop := m.stopping.watch(c)
	defer stop()
	stream := m.openStream(c, cancel)
	defer stream.stop()
	if c.r.Method == http.MethodHead {
		stream.begin()
		return nil
	}
	mcpserver.Watch(ctx, tools, stream.begin, func(text mcpserver.Text) { stream.send(text...) })
	return nil
}

// openStream has the request cancelled at the first heartbeat after the caller's token has ended.
func (m mcpRoutes) openStream(c *call, cancel func()) *slowAnswer {
	return newSlowAnswer(c, eventFraming, func() {
		if !m.gate.stillAdmits(c) {
			cancel()
		}
	})
}

// limitedReader counts each search against the limit on queries.
type limitedReader struct {
	*view.NodeReader
	limits *limits
}

func (r limitedReader) Find(ctx context.Context, q listing.Query) (listing.Result, error) {
	ctx, release, err := r.limits.startQuery(ctx)
	if err != nil {
		return listing.Result{}, err
	}
	defer release()
	return r.NodeReader.Find(ctx, q)
}

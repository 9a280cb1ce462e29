package probe

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

// glance is how long the first GET may take to start answering. Some MCP
// servers send no headers on that stream until they have something to say.
const glance = 500 * time.Millisecond

// A site is whatever is at a target's URL.
type site struct {
	target   upstream.Target
	url      *url.URL // without a user and password
	client   *client
	onChange func()
	progress func(pages int)

	// What it turned out to be. At most one of the first two is set.
	session  *session
	document *url.URL
	registry bool
}

func newSite(target upstream.Target, onChange func(), progress func(int)) (*site, error) {
	u, err := url.Parse(target.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("it is not a valid http or https URL")
	}
	return &site{target: target, url: u, client: newClient(u, target.Header), onChange: onChange, progress: progress}, nil
}

func (s *site) close() {
	s.endSession()
	s.client.transport.CloseIdleConnections()
}

func (s *site) endSession() {
	if s.session != nil {
		s.session.close()
		s.session = nil
	}
}

func (s *site) read(ctx context.Context) (answer, error) {
	if at := s.document; at != nil {
		got, err := s.readDocument(ctx, at, requestTimeout)
		if err != nil && !s.registry {
			s.document = nil // something else may come up in its place
		}
		return got, err
	}
	if s.session != nil {
		got, err := s.listTools(ctx)
		status, _ := errors.AsType[statusError](err)
		if err == nil || status.busy() || errors.Is(err, errNoAnswer) {
			return got, err
		}
		// A server may end a session at any time, and does by restarting.
	}
	return s.discover(ctx)
}

// discover tries the URL as a document, as an MCP server, and as the home of an agent or a registry.
func (s *site) discover(ctx context.Context) (answer, error) {
	got, asDocument := s.readDocument(ctx, s.url, glance)
	slow := errors.Is(asDocument, errNoAnswer)
	status, _ := errors.AsType[statusError](asDocument)
	if asDocument == nil || s.registry || status.busy() || errors.Is(asDocument, errTooLarge) || isUnreachable(asDocument) && !slow {
		return got, asDocument
	}
	asServer := s.connect(ctx, slow || errors.Is(asDocument, errEventStream))
	if asServer == nil {
		return s.listTools(ctx)
	}
	if slow {
		got, asDocument = s.readDocument(ctx, s.url, requestTimeout)
		if asDocument == nil || s.registry || isUnreachable(asDocument) {
			return got, asDocument
		}
	}
	refusal, _ := errors.AsType[statusError](asServer)
	if errors.Is(asDocument, errEventStream) || refusal.busy() {
		return answer{}, asServer
	}
	got, err := s.readBelow(ctx)
	switch {
	case err == nil || s.registry:
		return got, err
	case refusal.wantsCredentials() && status.code != 0:
		return answer{}, asServer
	case status.wantsCredentials():
		return answer{}, asDocument
	case status.code != 0:
		asDocument = fmt.Errorf("%w; %w", asDocument, convert.ErrUnknownFormat)
	}
	return answer{}, fmt.Errorf("%w. It has no agent card, and did not answer as an MCP server (%w)", asDocument, asServer)
}

// connect speaks streamable HTTP, and the older SSE if the URL may open a stream. A configuration can reverse the order.
func (s *site) connect(ctx context.Context, streams bool) (err error) {
	names := []string{streamable}
	if s.target.SSE {
		names = []string{sse, streamable}
	} else if streams {
		names = []string{streamable, sse}
	}
	for _, name := range names {
		s.client.moved.Store(nil)
		next := &session{transport: name, onChange: s.onChange, client: s.client, url: s.url.String()}
		var over mcp.Transport = &mcp.SSEClientTransport{Endpoint: next.url, HTTPClient: s.client.Client, MaxEventSize: skill.MaxFileSize}
		if name == streamable {
			over = &mcp.StreamableClientTransport{Endpoint: next.url, HTTPClient: next.versionedClient(), MaxEventSize: skill.MaxFileSize}
		}
		failure := next.open(ctx, over)
		if failure == nil {
			s.session = next
			return nil
		}
		if status, _ := errors.AsType[statusError](err); !status.wantsCredentials() {
			err = failure
		}
	}
	return err
}

func (s *site) listTools(ctx context.Context) (answer, error) {
	found, err := s.session.listTools(ctx)
	if err != nil {
		s.endSession()
		return answer{}, fmt.Errorf("listing its tools: %w", err)
	}
	found.URL = s.target.URL
	// Most clients would follow such a redirect with a GET, so callers need its target.
	if to := s.client.moved.Load(); to != nil && found.Transport == streamable {
		given, _ := url.Parse(s.target.URL) // as newSite did
		given.Path, given.RawPath = to.Path, to.RawPath
		found.URL = given.String()
	}
	return found.answer(), nil
}

// readBelow looks for an agent's card under the URL, then at the top of its host for the card
// of an agent at that URL, and then for a registry. agent.json is the name before A2A 0.3.
func (s *site) readBelow(ctx context.Context) (answer, error) {
	path := strings.TrimSuffix(s.url.Path, "/")
	at := func(path string) *url.URL {
		u := *s.url
		u.Path, u.RawPath = path, ""
		return &u
	}
	for _, base := range slices.Compact([]string{path, ""}) {
		for _, name := range []string{"agent-card.json", "agent.json"} {
			u := at(base + "/.well-known/" + name)
			card, text, err := s.get(ctx, u, requestTimeout)
			if err == nil && card.IsCard() && (base == path || card.CallsAt(s.url.Path)) {
				s.document = u
				return answerOf(card, text), nil
			}
		}
	}
	return s.readDocument(ctx, at(path+"/v0.1/servers"), requestTimeout)
}

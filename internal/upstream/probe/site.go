package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/mcpclient"
	"github.com/skillnode/skillnode/internal/upstream/remote"
)

// glance is how long the first GET may take to start answering. Some MCP
// servers send no headers on that stream until they have something to say.
const glance = 500 * time.Millisecond

// A site is whatever is at a target's URL.
type site struct {
	target   upstream.Target
	url      *url.URL // without a user and password
	client   *remote.Client
	onChange func()
	progress func(pages int)

	// What it turned out to be. At most one of the first two is set.
	session  *mcpclient.Session
	document *url.URL
	registry bool
	moved    *url.URL        // where the session was sent on to for good
	signIn   *convert.SignIn // of the session
	card     keptCard

	retired []*mcpclient.Session // that have failed, and still had calls in flight
}

func newSite(target upstream.Target, onChange func(), progress func(int)) (*site, error) {
	u, err := url.Parse(target.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("it is not a valid http or https URL")
	}
	return &site{target: target, url: u, client: remote.NewClient(u, target.Header), onChange: onChange, progress: progress}, nil
}

func (s *site) close() {
	s.endSession()
	for _, session := range s.retired {
		session.Close()
	}
	s.retired = nil
	s.client.CloseIdleConnections()
}

// disconnect ends what no call is using.
func (s *site) disconnect() {
	s.endSession()
	s.client.CloseIdleConnections()
}

// endSession lets calls in flight finish, as a server that is shutting down may still answer them.
func (s *site) endSession() {
	if s.session != nil {
		s.retired = append(s.retired, s.session)
		s.session = nil
	}
	s.closeRetired()
}

func (s *site) closeRetired() {
	var inUse []*mcpclient.Session
	for _, session := range s.retired {
		if session.IsInUse() {
			inUse = append(inUse, session)
		} else {
			session.Close()
		}
	}
	s.retired = inUse
}

func (s *site) read(ctx context.Context) (answer, error) {
	s.closeRetired()
	if at := s.document; at != nil {
		got, err := s.readDocument(ctx, at, requestTimeout)
		if status, _ := errors.AsType[remote.StatusError](err); err != nil && !s.registry && status.Code < 500 {
			s.document = nil // something else may come up in its place
		}
		return got, err
	}
	if s.session != nil {
		got, err := s.listTools(ctx)
		status, _ := errors.AsType[remote.StatusError](err)
		if err == nil || status.Busy() || errors.Is(err, remote.ErrNoAnswer) || errors.Is(err, ErrBusy) {
			return got, err
		}
		// A server may end a session at any time, and does by restarting.
	}
	return s.discover(ctx)
}

// discover tries the URL as a document, as an MCP server, and as the home of an agent or a registry.
func (s *site) discover(ctx context.Context) (answer, error) {
	got, asDocument := s.readDocument(ctx, s.url, glance)
	slow := errors.Is(asDocument, remote.ErrNoAnswer)
	status, _ := errors.AsType[remote.StatusError](asDocument)
	if asDocument == nil || s.registry || status.Busy() || errors.Is(asDocument, remote.ErrTooLarge) ||
		remote.IsUnreachable(asDocument) && !slow {
		return got, asDocument
	}
	asServer := s.connect(ctx, slow || errors.Is(asDocument, errEventStream))
	if asServer == nil {
		if s.sendsToken() {
			s.signIn = s.readSignIn(ctx, "")
		}
		return s.listTools(ctx)
	}
	if slow {
		got, asDocument = s.readDocument(ctx, s.url, requestTimeout)
		if asDocument == nil || s.registry || remote.IsUnreachable(asDocument) {
			return got, asDocument
		}
	}
	refusal, _ := errors.AsType[remote.StatusError](asServer)
	if refusal.Code == http.StatusUnauthorized && s.readSignIn(ctx, refusal.Metadata) != nil {
		refusal.SignIn = true
		asServer = refusal
	}
	if errors.Is(asDocument, errEventStream) || refusal.Busy() {
		return answer{}, asServer
	}
	got, err := s.readBelow(ctx)
	switch {
	case err == nil || s.registry:
		return got, err
	case refusal.WantsCredentials() && status.Code != 0, refusal.SignIn, refusal.Code >= 500, errors.Is(asServer, remote.ErrTooLarge):
		return answer{}, asServer
	case status.WantsCredentials(), status.Code >= 500:
		return answer{}, asDocument
	case status.Code != 0:
		asDocument = fmt.Errorf("%w; %w", asDocument, convert.ErrUnknownFormat)
	}
	return answer{}, fmt.Errorf("%w. It has no agent card, and did not answer as an MCP server (%w)", asDocument, asServer)
}

// connect speaks streamable HTTP, and the older SSE if the URL may open a stream. A configuration can reverse the order.
func (s *site) connect(ctx context.Context, streams bool) (err error) {
	transports := []serverjson.TransportType{serverjson.Streamable}
	if s.target.SSE {
		transports = []serverjson.TransportType{serverjson.SSE, serverjson.Streamable}
	} else if streams {
		transports = append(transports, serverjson.SSE)
	}
	s.moved = nil
	for _, transport := range transports {
		failure := s.dial(ctx, transport)
		if failure == nil {
			return nil
		}
		if status, _ := errors.AsType[remote.StatusError](err); !status.WantsCredentials() {
			err = failure
		}
	}
	return err
}

func (s *site) dial(ctx context.Context, transport serverjson.TransportType) (err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s.session, err = mcpclient.Dial(ctx, s.client, s.url.String(), transport, s.onChange)
	return err
}

func (s *site) listTools(ctx context.Context) (answer, error) {
	found, err := listTools(ctx, s.session)
	if isOnlyBusy(s.session, err) {
		return answer{}, ErrBusy
	}
	if err != nil {
		s.endSession()
		return answer{}, fmt.Errorf("listing its tools: %w", err)
	}
	found.URL, found.SignIn = s.target.URL, s.signIn
	// Most clients would follow such a redirect with a GET, so callers need its target.
	s.moved = cmp.Or(s.client.TakeMove(), s.moved)
	if to := s.moved; to != nil && found.Transport == serverjson.Streamable {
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

package mcpclient

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/skillnode/skillnode/internal/serverjson"
)

const (
	statelessVersion = "2026-07-28" // the first with no handshake
	handshakeVersion = "2025-11-25" // the last with one
	initialize       = "initialize"
	// discoverTimeout is short since an older server may ignore a method that it does not know.
	discoverTimeout = 5 * time.Second
)

var (
	clientInfo = mcp.Implementation{Name: "skillnode", Version: "1"}
	// statelessMeta takes the place of the handshake, in every request.
	statelessMeta = Params{
		mcp.MetaKeyProtocolVersion: statelessVersion, mcp.MetaKeyClientInfo: clientInfo, mcp.MetaKeyClientCapabilities: Params{},
	}
	// Lenient decodes a result whose parts are judged later, so that one bad tool spoils no other.
	Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

// A Greeting is what a server says of itself.
type Greeting struct {
	ProtocolVersion string         `json:"protocolVersion"`
	ServerInfo      jsontext.Value `json:"serverInfo"`
	Instructions    string         `json:"instructions"`
	Capabilities    struct {
		Tools struct {
			ListChanged bool `json:"listChanged"`
		} `json:"tools"`
	} `json:"capabilities"`
}

// open greets the server, and closes the session if that fails.
func (s *Session) open(ctx context.Context, first Generation) (*Session, error) {
	if err := s.greet(ctx, first); err != nil {
		s.Close()
		return nil, err
	}
	if s.onChange != nil && s.Server.Capabilities.Tools.ListChanged {
		s.tasks.Go(s.listen)
	}
	return s, nil
}

// A Generation of the protocol is told by how a session opens.
type Generation int

// The generations.
const (
	// Handshake is the safe one to try first on the older transports, where a first message of another kind crashes some servers.
	Handshake Generation = iota
	// Stateless is the only one in which a call can ask its caller for input.
	Stateless
)

// greet tries one generation, and then the other.
func (s *Session) greet(ctx context.Context, first Generation) error {
	if first == Stateless && s.discover(ctx) {
		return nil
	}
	err := s.shakeHands(ctx)
	if _, refused := errors.AsType[RPCError](err); refused && s.Transport != serverjson.Streamable && s.discover(ctx) {
		return nil
	}
	return err
}

func (s *Session) discover(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, discoverTimeout)
	defer cancel()
	var got struct {
		Greeting
		SupportedVersions []string                  `json:"supportedVersions"`
		Meta              map[string]jsontext.Value `json:"_meta"`
	}
	result, err := s.Call(ctx, "server/discover", nil)
	if err != nil || json.Unmarshal(result, &got, Lenient) != nil || !slices.Contains(got.SupportedVersions, statelessVersion) {
		return false
	}
	s.Server = got.Greeting
	s.Server.ProtocolVersion, s.Server.ServerInfo = statelessVersion, got.Meta[mcp.MetaKeyServerInfo]
	return true
}

func (s *Session) shakeHands(ctx context.Context) error {
	result, err := s.Call(ctx, initialize, Params{"protocolVersion": handshakeVersion, "clientInfo": clientInfo, "capabilities": Params{}})
	if err != nil {
		return err
	}
	if json.Unmarshal(result, &s.Server, Lenient) != nil || s.Server.ProtocolVersion == "" {
		return ErrNotMCP
	}
	s.version.Store(&s.Server.ProtocolVersion)
	if err := s.link.send(ctx, newOutgoing(0, "notifications/initialized")); err != nil {
		return explain(ctx, err)
	}
	return nil
}

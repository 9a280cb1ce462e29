// Package a2aclient sends messages to one A2A agent, of version 1.0 or 0.3, over JSON-RPC.
//
// The agent sees every caller as its publisher. So a message is put together here from what is known to be harmless,
// and a caller can name only the tasks and contexts that the agent gave to that caller. No error's text quotes the agent or a URL.
package a2aclient

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/remote"
	"github.com/skillnode/skillnode/skill"
)

var (
	errCard        = errors.New("its card is not of the form that A2A gives")
	errNoInterface = errors.New("its card has no JSON-RPC interface of A2A 1.0 or 0.3, at an http or https URL")
	errExtension   = errors.New("its card requires an extension of A2A")
	errCredentials = errors.New("its card sends calls to another origin, where its credentials do not follow; follow it at that origin")
	errLoopback    = errors.New("its card sends calls to this host, though the agent is on another")
)

// An Agent is safe for concurrent use.
type Agent struct {
	// Skills is how many its card lists.
	Skills int

	client  *remote.Client
	url     string
	tenant  string
	dialect dialect
}

type card struct {
	Interfaces   []agentInterface `json:"supportedInterfaces"`
	Skills       []jsontext.Value `json:"skills"`
	Capabilities struct {
		Extensions []struct {
			Required bool `json:"required"`
		} `json:"extensions"`
	} `json:"capabilities"`

	// Before 1.0 the card itself is an interface.
	URL        string           `json:"url"`
	Transport  string           `json:"preferredTransport"`
	Version    string           `json:"protocolVersion"`
	Additional []agentInterface `json:"additionalInterfaces"`
}

type agentInterface struct {
	URL       string `json:"url"`
	Binding   string `json:"protocolBinding"`
	Transport string `json:"transport"` // the binding, before 1.0
	Version   string `json:"protocolVersion"`
	Tenant    string `json:"tenant"`
}

// New takes the card that was read from a target's URL. Its error says why the agent cannot be called. It makes no request.
func New(target upstream.Target, cardText []byte) (*Agent, error) {
	var c card
	home, err := url.Parse(target.URL)
	if err != nil || json.Unmarshal(cardText, &c, json.MatchCaseInsensitiveNames(true)) != nil {
		return nil, errCard
	}
	for _, extension := range c.Capabilities.Extensions {
		if extension.Required {
			return nil, errExtension
		}
	}
	refusal := errNoInterface
	for _, way := range c.interfaces() {
		u, err := url.Parse(way.URL)
		d, known := dialectOf(way.Version)
		isJSONRPC := strings.EqualFold(cmp.Or(way.Binding, way.Transport, "JSONRPC"), "JSONRPC")
		if err != nil || !known || !isJSONRPC || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
			continue
		}
		if refusal = locate(u, home, target.Header); refusal == nil {
			client := remote.NewClient(u, target.Header) // which takes the user out of u
			return &Agent{Skills: len(c.Skills), client: client, url: u.String(), tenant: way.Tenant, dialect: d}, nil
		}
	}
	return nil, refusal
}

// Close ends the connections that no call is using.
func (a *Agent) Close() { a.client.CloseIdleConnections() }

// interfaces returns them in the card's order of preference, each with its version.
func (c card) interfaces() (all []agentInterface) {
	for _, way := range c.Interfaces {
		way.Version = cmp.Or(way.Version, "1.0")
		all = append(all, way)
	}
	for _, way := range slices.Concat([]agentInterface{{URL: c.URL, Transport: c.Transport}}, c.Additional) {
		way.Version = cmp.Or(c.Version, "0.3")
		all = append(all, way)
	}
	return all
}

// locate changes an interface's URL to the one to call. Home is where the card was read, with those headers.
// A card often gives the address that its agent listens on, which stands for home.
func locate(u, home *url.URL, header http.Header) error {
	ip, _ := netip.ParseAddr(u.Hostname())
	isHome := ip.IsUnspecified() || isLocal(u) && upstream.PortOf(u) == upstream.PortOf(home) || remote.SameOrigin(u, home)
	switch {
	case isHome:
		u.Scheme, u.Host, u.User = home.Scheme, home.Host, home.User
	case len(header) > 0 || home.User != nil:
		return errCredentials
	case isLocal(u) && !isLocal(home):
		return errLoopback
	}
	return nil
}

func isLocal(u *url.URL) bool { return skill.Endpoint{URL: u.String()}.HostOnly() }

package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/pnet"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/internal/source/mirror"
	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// settings is a Config checked, parsed and given its defaults.
type settings struct {
	Config
	listen, announce        []ma.Multiaddr
	teamListen              []ma.Multiaddr
	ticket                  *team.Ticket // nil without Join
	seeds                   []peer.AddrInfo
	allow, block, shareWith peerList
	mirrors                 []*mirror.Mirror
	embeddings              *embedding.API // nil if there is none
	networkKey              pnet.PSK
	verifyOrigins           bool
}

func (c Config) settings() (*settings, error) {
	s := &settings{Config: c}
	s.applyDefaults()
	var first error
	check := func(field string, err error) {
		if err != nil && first == nil {
			first = &ConfigError{field, err}
		}
	}
	check("NetworkKey", s.parseNetworkKey())
	check("Listen", parseEach(c.Listen, &s.listen, s.parseAddr))
	check("Announce", parseEach(c.Announce, &s.announce, s.parseAnnounced))
	check("Peers", parseEach(c.Peers, &s.seeds, s.parseSeed))
	check("TeamListen", parseEach(c.TeamListen, &s.teamListen, s.parseAddr))
	check("Join", s.parseTicket())
	list := func(field string, texts []string) peerList {
		parsed, err := parsePeerList(texts)
		check(field, err)
		return parsed
	}
	s.allow = list("AllowPublishers", c.AllowPublishers)
	s.block = list("BlockPublishers", c.BlockPublishers)
	s.shareWith = list("ShareWith", c.ShareWith)
	check("BlockPublishers", s.block.refuseOverlap(s.allow))
	check("Mirrors", s.parseMirrors())
	check("Embeddings", s.parseEmbeddings())
	check("PublicURL", s.parsePublicURL())
	_, err := skill.ParseEdition(string(s.Edition))
	check("Edition", err)

	refuse := func(field string, wrong bool, format string, args ...any) {
		if wrong {
			check(field, fmt.Errorf(format, args...))
		}
	}
	refuse("TTL", s.TTL < MinTTL || s.TTL > MaxTTL, "%v is not between %v and %v", s.TTL, MinTTL, MaxTTL)
	refuse("Embeddings.Model", s.embeddings != nil && c.Embeddings.Model == "", "the embeddings API needs a model's name, such as all-minilm")
	refuse("Sources", slices.Contains(c.Sources, nil), "a source is nil")
	refuse("Name", len(c.Name) > tree.MaxNameSize || !utf8.ValidString(c.Name), "a name is UTF-8 text of at most %d bytes", tree.MaxNameSize)
	const longList = "a light node sends its lists with each query, so they hold fewer than %d publishers; use a full node"
	refuse("AllowPublishers", s.Light && len(s.allow.ids) >= dht.MaxListed, longList, dht.MaxListed)
	refuse("BlockPublishers", s.Light && len(s.block.ids) >= dht.MaxListed, longList, dht.MaxListed)
	refuse("Cache.Publishers", s.Cache.Publishers < 0, "a limit cannot be negative")
	refuse("Cache.Skills", s.Cache.Skills < 0, "a limit cannot be negative")
	refuse("Cache.EntryBytes", s.Cache.EntryBytes < 0, "a limit cannot be negative")
	refuse("Cache.DescriptorBytes", s.Cache.DescriptorBytes < 0, "a limit cannot be negative")
	refuse("AllowPrivateOrigins", c.AllowPrivateOrigins && !s.verifyOrigins, "origins are not being verified; turn that on too")
	refuse("MDNS", c.MDNS && !c.Light && c.Host == nil && !slices.ContainsFunc(s.listen, isNotLoopback), "mDNS needs a listening address that is not loopback")
	refuse("LoopbackOnly", c.LoopbackOnly && (c.Host != nil || c.NamesNetwork()), "another setting names a network beyond this host")
	refuse("Open", c.Open && c.NetworkKey != nil, "a network key closes the network; leave out one of the two")
	refuse("Host", c.Host != nil && (c.IdentityFile != "" || c.NetworkKey != nil || len(c.Listen)+len(c.TeamListen)+len(c.Announce) > 0),
		"a host brings its own identity, addresses and network key; leave those settings empty")
	refuse("Client", c.Client && (c.DataDir != "" || c.SkillsDir != "" || c.MDNS || len(c.Listen)+len(c.Mirrors)+len(c.Sources)+len(c.ShareWith) > 0),
		"a client neither listens, publishes nor stores; leave those settings empty")
	return s, first
}

func (s *settings) parseTicket() (err error) {
	if s.Join == "" {
		return nil
	}
	if s.ticket, err = team.ParseTicket(s.Join); err != nil {
		return err
	}
	if other := s.otherKind(); other != "" {
		return fmt.Errorf("a ticket is for a team, but this node is set up for %s; leave that out", other)
	}
	if !s.ticket.Reusable() && s.Client {
		return errors.New("this ticket is for one host, and would be used up; use it with serve, or get one from `skillnode invite --reusable`")
	}
	return nil
}

// otherKind names the kind of network that the node is set up for, if that rules out a team.
func (s *settings) otherKind() string {
	switch {
	case s.NetworkKey != nil:
		return "a keyed network (--network-key)"
	case s.Open:
		return "an open network (--open)"
	}
	return ""
}

// mayFound says why the node cannot found a team.
func (s *settings) mayFound() error {
	switch {
	case s.otherKind() != "":
		return fmt.Errorf("%w: this node is set up for %s; to found a team, start it without that", ErrCannotInvite, s.otherKind())
	case s.Light || s.Host == nil && len(s.listen) == 0:
		return fmt.Errorf("%w: only a full node that listens for peers can found a team", ErrCannotInvite)
	}
	return nil
}

// checkFor finishes the checks and defaults, once it is known whether the node starts in a team.
func (s *settings) checkFor(inTeam bool) error {
	if inTeam && s.otherKind() != "" {
		return &ConfigError{"DataDir", fmt.Errorf("it is in a team, but the node is set up for %s; "+
			"leave that out, or first run `skillnode members leave` on a node that is started without it", s.otherKind())}
	}
	if inTeam {
		s.verifyOrigins = s.AllowPrivateOrigins || s.VerifyOrigins != nil && *s.VerifyOrigins
		return nil
	}
	lists := map[string]peerList{"AllowPublishers": s.allow, "BlockPublishers": s.block}
	if s.mayFound() != nil { // a founder may name those that it has yet to invite
		lists["ShareWith"] = s.shareWith
	}
	for _, field := range slices.Sorted(maps.Keys(lists)) {
		if err := lists[field].refuseNames(); err != nil {
			return &ConfigError{field, err}
		}
	}
	return nil
}

// picksByName reports whether the roster decides whose skills the node takes.
func (s *settings) picksByName() bool { return len(s.allow.names)+len(s.block.names) > 0 }

// keep returns how many bytes of heads and pages a light node caches, and 0 for a full one.
// A client has room for all that it looks up.
func (s *settings) keep() int {
	switch {
	case !s.Light:
		return 0
	case s.Cache.EntryBytes == DefaultCacheEntryBytes && !s.Client:
		return LightCacheEntryBytes
	}
	return s.Cache.EntryBytes
}

func isNotLoopback(addr ma.Multiaddr) bool {
	host, _ := ma.SplitFirst(addr)
	return !manet.IsIPLoopback(addr) && (host == nil || host.Value() != "localhost")
}

// NamesNetwork reports whether a setting says that the node is to meet other hosts.
func (c Config) NamesNetwork() bool {
	isBeyond := func(text string) bool {
		addr, err := ma.NewMultiaddr(strings.TrimSpace(text))
		return err == nil && isNotLoopback(addr)
	}
	return c.MDNS || c.NetworkKey != nil || len(c.Announce) > 0 || slices.ContainsFunc(slices.Concat(c.Listen, c.Peers), isBeyond)
}

func (s *settings) applyDefaults() {
	s.Light = s.Light || s.Client
	s.TTL = cmp.Or(s.TTL, DefaultTTL)
	s.Edition = cmp.Or(s.Edition, skill.BaseEdition)
	s.Logger = cmp.Or(s.Logger, slog.New(slog.DiscardHandler))
	s.Cache = CacheLimits{
		Publishers:      cmp.Or(s.Cache.Publishers, DefaultCachePublishers),
		Skills:          cmp.Or(s.Cache.Skills, DefaultCacheSkills),
		EntryBytes:      cmp.Or(s.Cache.EntryBytes, DefaultCacheEntryBytes),
		DescriptorBytes: cmp.Or(s.Cache.DescriptorBytes, DefaultCacheDescriptorBytes),
	}
	if s.Now == nil {
		s.Now = time.Now
	}
	s.verifyOrigins = s.NetworkKey == nil && !s.Client && (!s.LoopbackOnly || s.AllowPrivateOrigins)
	if s.VerifyOrigins != nil {
		s.verifyOrigins = *s.VerifyOrigins
	}
}

func parseEach[T any](texts []string, into *[]T, parse func(string) (T, error)) error {
	for _, text := range texts {
		value, err := parse(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("%q: %w", text, err)
		}
		*into = append(*into, value)
	}
	return nil
}

func (s *settings) parseAddr(text string) (ma.Multiaddr, error) {
	addr, err := ma.NewMultiaddr(text)
	if err != nil {
		return nil, errors.New("not a multiaddr, such as /ip4/192.0.2.1/tcp/7471 or /dns4/node.example.com/tcp/7471")
	}
	transport, _ := peer.SplitAddr(addr)
	switch {
	case s.Host != nil: // its transports are the caller's business
	case len(transport) == 1 && transport[0].Code() == ma.P_DNSADDR, len(transport) == 2 && transport[1].Code() == ma.P_TCP:
	case len(transport) != 3 || transport[2].Code() != ma.P_QUIC_V1:
		return nil, errors.New("an address is a host followed by /tcp/PORT or /udp/PORT/quic-v1")
	case s.NetworkKey != nil:
		return nil, errors.New("a network key works over TCP only; use a /tcp/ address")
	}
	return addr, nil
}

func (s *settings) parseAnnounced(text string) (ma.Multiaddr, error) {
	addr, err := s.parseAddr(text)
	if err == nil && manet.IsIPUnspecified(addr) {
		return nil, errors.New("peers cannot dial an unspecified address")
	}
	transport, _ := peer.SplitAddr(addr)
	return transport, err
}

func (s *settings) parseSeed(text string) (peer.AddrInfo, error) {
	info, err := peer.AddrInfoFromString(text)
	if err != nil || len(info.Addrs) == 0 {
		return peer.AddrInfo{}, errors.New("a peer's address is a multiaddr that ends in /p2p/ and its peer id, such as " +
			"/ip4/192.0.2.1/tcp/7471/p2p/12D3KooW...; copy the whole address that its `serve` or `status` prints")
	}
	_, err = s.parseAddr(text)
	return *info, err
}

func (s *settings) parseMirrors() error {
	cfg := mirror.Config{TTL: s.TTL, Now: s.Now}
	if s.DataDir != "" {
		cfg.Dir = filepath.Join(s.DataDir, "mirrors")
	}
	for _, cfg.URL = range s.Mirrors {
		m, err := mirror.New(cfg)
		if err != nil {
			return err // without the URL, which may hold credentials
		}
		s.mirrors = append(s.mirrors, m)
	}
	return nil
}

func (s *settings) parseEmbeddings() (err error) {
	switch e := s.Embeddings; {
	case e == Embeddings{}:
	case e.URL == "":
		err = errors.New("an embedding model needs the URL of its API")
	case s.Light:
		err = errors.New("a light node holds no skills to embed, and full nodes answer it by words; use a full node")
	default:
		s.embeddings, err = embedding.NewAPI(e.URL, e.Model, e.Key)
	}
	return err
}

func (s *settings) parsePublicURL() error {
	if s.PublicURL == "" {
		return nil
	}
	if err := tree.CheckURL(s.PublicURL); err != nil {
		return err // without the URL, which may hold credentials
	}
	u, err := url.Parse(s.PublicURL)
	if err != nil {
		return err
	}
	s.PublicURL = strings.TrimRight(u.String(), "/")
	return tree.CheckURL(s.PublicURL) // escaping may have made it longer
}

package node

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/libp2p/go-libp2p/core/host"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// Bounds and defaults of Config's settings.
const (
	DefaultTTL = time.Hour
	MinTTL     = 5 * time.Second
	MaxTTL     = tree.MaxTTL

	DefaultCachePublishers      = 20_000
	DefaultCacheSkills          = 500_000
	DefaultCacheEntryBytes      = 256 << 20
	DefaultCacheDescriptorBytes = 1 << 30

	// LightCacheEntryBytes takes the place of DefaultCacheEntryBytes on a light node. It holds about 2,000 skills.
	LightCacheEntryBytes = 640 << 10
)

// Config sets up a node. The zero value works: it listens nowhere, has a new
// identity, and keeps nothing after Close.
type Config struct {
	// DataDir holds the identity, published skills, tokens and the cache. Empty keeps them in memory.
	DataDir string
	// IdentityFile is an existing key to use instead of the one in DataDir.
	IdentityFile string
	// SkillsDir is a folder of descriptors and indexes to publish and follow.
	SkillsDir string
	// Mirrors are HTTP providers whose indexes to publish as links.
	Mirrors []string
	// Sources are further sources of skills. Where ids clash, SkillsDir wins, then
	// what Publish stored, then these in their order, and then Mirrors.
	Sources []source.Source

	// Listen has the multiaddrs for peer traffic. A node with none can still join others.
	Listen []string
	// Announce replaces the addresses that the node tells its peers.
	Announce []string
	// Peers are whom to join: multiaddrs that end in /p2p/ and a peer id. The node's own is ignored.
	Peers []string
	// Join is a ticket from Node.Invite. Start fails unless a member accepts it; the same one again is harmless, and with
	// a DataDir not needed. A Client takes only a reusable one.
	Join string
	// TeamListen, unless empty, takes the place of Listen once the node is in a team.
	TeamListen []string
	// Open says that the node is meant for an open network, so that it can neither found nor join a team.
	Open bool
	// LoopbackOnly keeps the node to its own host unless it is in a team: it calls no
	// peer beyond loopback, whoever names one, and verifies no origin unless told to.
	LoopbackOnly bool
	// MDNS finds peers on the local link.
	MDNS bool
	// NetworkKey closes the network to nodes without it. It is the text that NewNetworkKey returns.
	NetworkKey []byte
	// Host is the caller's own libp2p host, which the node never closes. It takes
	// the place of IdentityFile, Listen, Announce and NetworkKey.
	Host host.Host
	// Light makes a node that publishes as any other, but holds no copy of the network and needs no open port.
	Light bool
	// Client makes a light node that publishes and stores nothing. It calls no peer before its first query, so it is ready at once.
	Client bool

	// Name is the provider name. Empty takes the one that all public skills name, else the end of the peer id.
	// Every peer is told it, even if the node has nothing public. In a team the node goes by its member's
	// name, which for the founder is made from this, or else from its host's.
	Name string
	// PublicURL is where the world reaches the node's bridge.
	PublicURL string
	// Edition is the one to publish in. Empty is skill.BaseEdition.
	Edition skill.Edition
	// TTL is how long skills stay listed after the last renewal, which comes every third
	// of it. Shorter notices a dead node sooner, and costs every node more traffic.
	TTL time.Duration
	// WithdrawOnExit makes Close take every skill off the network. Stored ones return at the next start.
	WithdrawOnExit bool
	// ShareWith has the ids of peers that may see the private skills. Like the two lists below, in a team it also takes members and groups.
	ShareWith []string

	// AllowPublishers, if not empty, has the only peer ids whose skills are accepted.
	AllowPublishers []string
	// BlockPublishers has peer ids whose skills are not.
	BlockPublishers []string
	// VerifyOrigins checks the origins that publishers claim. Nil does so unless there is a NetworkKey or a team.
	VerifyOrigins *bool
	// AllowPrivateOrigins lets those checks reach loopback and private addresses.
	AllowPrivateOrigins bool
	// Cache bounds what other publishers can make the node hold.
	Cache CacheLimits

	// Embeddings, if set, makes FindContext rank by meaning as well as by words.
	Embeddings Embeddings

	// Logger hears of problems, and at debug level of peers. Nil discards.
	Logger *slog.Logger
	// Now is the wall clock. Nil is time.Now.
	Now func() time.Time
}

// CacheLimits bounds the cache. A zero field takes its default. Entries are held
// in memory, at several times their size; descriptors are held on disk.
type CacheLimits struct {
	Publishers      int // those that are gone give way, as in every limit
	Skills          int
	EntryBytes      int
	DescriptorBytes int // with native descriptions and files
}

// Embeddings names an OpenAI-compatible embeddings API. It is sent the name and description
// of every skill that the node lists, private ones included, and the text of searches.
type Embeddings struct {
	URL   string // of the server, of its /v1, or of /v1/embeddings
	Model string
	Key   string // a bearer token, if the API needs one
}

// ConfigError is a setting that cannot work.
type ConfigError struct {
	Field string // of Config, such as "Peers" or "Cache.Skills"
	Err   error
}

func (e *ConfigError) Error() string { return fmt.Sprintf("Config.%s: %v", e.Field, e.Err) }
func (e *ConfigError) Unwrap() error { return e.Err }

package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/follow"
	"github.com/skillnode/skillnode/skill"
)

const (
	defaultHTTP     = "127.0.0.1:7470"
	defaultPeerPort = 7471
	// embeddingsKeyVariable has no flag, since other users can read a command line.
	embeddingsKeyVariable = "SKILLNODE_EMBEDDINGS_KEY"
)

// serveOptions holds serve's flags. Most go straight into the node's Config.
type serveOptions struct {
	node            node.Config
	follow          follow.Config
	networkKey      string
	publicIndex     bool
	verifyOrigins   bool
	http            string
	allowHosts      []string
	allowOrigins    []string
	requireToken    bool
	tlsCert, tlsKey string
	logs            logOptions
}

// define adds the flags, and returns their help in groups.
func (o *serveOptions) define(cmd *cobra.Command) string {
	f, cfg := cmd.Flags(), &o.node
	help := groupedHelp{flags: f}

	f.StringArrayVar(&o.follow.From, "follow", nil, "publish what this `SOURCE` offers, and keep that current: the URL of an MCP server, an A2A agent or a registry, an MCP client's configuration, a folder of Agent Skills, or a sources file (repeatable)")
	folderFlag(cmd, &cfg.SkillsDir, "skills", "publish the *.json files under `DIR`, and follow changes")
	f.StringSliceVar(&cfg.Peers, "peer", nil, "join the node at this `MULTIADDR` (repeatable)")
	f.StringVar(&cfg.Join, "join", "", "join a team with this `TICKET`, from skillnode invite, or the file that holds it")
	f.StringVar(&o.http, "http", defaultHTTP, "serve HTTP on this `ADDR`; port 0 picks a free one")
	help.group("Getting started")

	dataFlag(cmd)
	f.StringVar(&cfg.IdentityFile, "identity", "", "its key `FILE`, from skillnode id (default in the data folder)")
	f.StringVar(&cfg.Name, "name", "", "the provider name, as `TEXT` (default from its skills; in a team, its member's)")
	parsedFlag(cmd, &cfg.TTL, parseDuration, "ttl", "1h", "skills stay listed for this `DURATION` after it stops, 5s to 168h")
	f.BoolVar(&cfg.WithdrawOnExit, "withdraw-on-exit", false, "withdraw every skill on a clean stop")
	choiceFlag(cmd, &cfg.Edition, []skill.Edition{skill.BaseEdition, skill.SignedEdition}, "edition", string(skill.BaseEdition), "the `EDITION` to publish in")
	parsedFlag(cmd, &o.follow.Interval, parseDuration, "follow-interval", follow.DefaultInterval.String(), "check each followed server once in this `DURATION`, at least 1s")
	f.BoolVar(&o.follow.AutoApprove, "auto-approve", false,
		"run new and changed entries of followed files in a git work tree without skillnode approve")
	f.BoolVar(&o.follow.AllowCalls, "allow-calls", false,
		"let every member call the followed servers and agents, unless a sources file says less")
	f.StringArrayVar(&cfg.Mirrors, "mirror", nil, "publish the index of the provider at this `URL` (repeatable)")
	f.StringSliceVar(&cfg.ShareWith, "share-with", nil, "let this `PEER`, member or group see the private skills (repeatable)")
	help.group("This node and its skills")

	f.BoolVar(&cfg.Open, "open", false,
		"take peers from anyone, on every interface; with no flag that names a network, it talks only to this host")
	f.BoolVar(&cfg.Light, "light", false, "hold no copy of the network, but ask full nodes; listen for peers only with --listen")
	f.StringSliceVar(&cfg.Listen, "listen", nil, "listen for peers on this `MULTIADDR` (repeatable; default TCP and QUIC on port "+
		"7471: of all interfaces in a network, else of loopback)")
	f.StringSliceVar(&cfg.Announce, "announce", nil, "tell peers this `MULTIADDR`, as behind a NAT (repeatable)")
	f.StringVar(&o.networkKey, "network-key", "", "join a closed network with the key in this `FILE`")
	f.BoolVar(&cfg.MDNS, "mdns", false, "find peers on the local link")
	help.group("Network")

	f.StringVar(&cfg.PublicURL, "public-url", "", "the `URL` at which the world reaches the bridge")
	f.StringSliceVar(&o.allowHosts, "allow-host", nil, "also answer requests for this host `NAME` (repeatable)")
	f.StringSliceVar(&o.allowOrigins, "allow-origin", nil, "let web pages of this `ORIGIN` read from the bridge; * is any (repeatable)")
	f.BoolVar(&o.requireToken, "require-token", false, "without a token, serve none of the network's skills (default on in a closed "+
		"network, if the bridge has --public-url or --allow-host or is not on loopback, or a proxy forwarded the request)")
	f.BoolVar(&o.publicIndex, "public-index", false, "in a closed network, serve its own public skills even where the bridge requires a token")
	f.StringVar(&o.tlsCert, "tls-cert", "", "serve HTTPS with the PEM certificate chain in this `FILE`")
	f.StringVar(&o.tlsKey, "tls-key", "", "the `FILE` with that certificate's PEM key")
	help.group("HTTP bridge")

	f.StringSliceVar(&cfg.AllowPublishers, "allow-publisher", nil, "accept skills only from this `PEER`, member or group (repeatable)")
	f.StringSliceVar(&cfg.BlockPublishers, "block-publisher", nil, "accept no skills from this `PEER`, member or group (repeatable)")
	f.BoolVar(&o.verifyOrigins, "verify-origins", false, "check the origins that publishers claim (default on in an open network)")
	f.BoolVar(&cfg.AllowPrivateOrigins, "allow-private-origins", false, "let those checks reach loopback and private addresses")
	parsedFlag(cmd, &cfg.Cache.Publishers, parseCount, "cache-publishers", fmt.Sprint(node.DefaultCachePublishers), "hold at most `N` publishers")
	parsedFlag(cmd, &cfg.Cache.Skills, parseCount, "cache-skills", fmt.Sprint(node.DefaultCacheSkills), "hold at most `N` of their skills")
	parsedFlag(cmd, &cfg.Cache.EntryBytes, parseSize, "cache-entry-bytes", mebibytes(node.DefaultCacheEntryBytes), "the most `SIZE` of their entries, held in memory")
	parsedFlag(cmd, &cfg.Cache.DescriptorBytes, parseSize, "cache-descriptor-bytes", mebibytes(node.DefaultCacheDescriptorBytes), "the most `SIZE` of their descriptors and files, held on disk")
	help.group("Other publishers")

	f.StringVar(&cfg.Embeddings.URL, "embeddings", "", "also search by meaning, sending entries and queries to the OpenAI-compatible API at this `URL`; its key, if any, is read from "+embeddingsKeyVariable)
	f.StringVar(&cfg.Embeddings.Model, "embeddings-model", "", "the `NAME` of that API's embedding model")
	help.group("Search")

	jsonFlag(cmd)
	o.logs.define(cmd)
	cmd.InitDefaultHelpFlag()
	help.group("Output")
	return help.text.String()
}

func mebibytes(n int) string { return fmt.Sprintf("%dMiB", n>>20) }

// groupedHelp lists flags under titles, in the order in which they are defined.
type groupedHelp struct {
	flags  *pflag.FlagSet
	listed int
	text   strings.Builder
}

// group lists the flags defined since the last call.
func (h *groupedHelp) group(title string) {
	members := pflag.NewFlagSet(title, pflag.ContinueOnError)
	members.SortFlags, h.flags.SortFlags = false, false
	seen := 0
	h.flags.VisitAll(func(f *pflag.Flag) {
		seen++
		if seen > h.listed {
			members.AddFlag(f)
		}
	})
	h.listed = seen
	fmt.Fprintf(&h.text, "\n%s:\n%s", title, members.FlagUsagesWrapped(helpWidth))
}

const helpWidth = 100

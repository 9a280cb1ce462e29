package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/cli/localnode"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/follow"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
)

func newServe() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node: publish skills, keep a copy of the network's, and answer over HTTP.
It talks only to its own host until it is in a team, or a flag names a network, such as --open or --network-key.
It prints who can read it, and the commands with which other nodes join it.`,
		Example: `  skillnode serve --follow .vscode/mcp.json
  skillnode serve --join TICKET
  skillnode serve --skills ./skills --open
  skillnode serve --skills ./skills --peer /ip4/192.0.2.1/tcp/7471/p2p/12D3KooW...`,
		Args:              noArguments,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(o.run),
	}
	cmd.Annotations = map[string]string{"flags": o.define(cmd)}
	cmd.SetUsageTemplate(`Usage:
  {{.UseLine}}

Examples:
{{.Example}}
{{.Annotations.flags}}
Every flag is also an environment variable: --public-url is SKILLNODE_PUBLIC_URL.
`)
	return cmd
}

func (o *serveOptions) run(ctx context.Context, in *invocation) (err error) {
	ctx, stop := untilSignal(ctx)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // a node outlives whatever reads its logs
	cfg, err := o.nodeConfig(in)
	if err != nil {
		return err
	}
	// The port comes first: a busy one then costs nothing, and peers that check
	// this node's origin as soon as they hear of it are kept waiting, not refused.
	listener, err := o.listen(in.settings, cfg.Logger)
	if err != nil {
		return err
	}
	defer listener.Close()
	n, err := node.Start(cfg)
	if err != nil {
		return explainStart(in.settings, err)
	}
	defer func() { err = errors.Join(err, n.Close()) }()

	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	local := localnode.Bridge{Addr: localAddr(bound), TLS: o.tlsCert != "", PeerID: n.PeerID()}
	beacon := localnode.NewBeacon(cfg.DataDir, local)
	bridge := o.bridgeOptions(in.settings, n, beacon, bound.Addr(), cfg.Logger)
	answered := &load{node: n}
	server := httpbridge.NewServer(answered.counting(beacon.Handler(httpbridge.New(n, bridge))))
	server.ErrorLog = slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelInfo) // any stranger can fail a handshake
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	defer stopServer(server)
	if err := beacon.Write(); err != nil { // a full disk must not stop a node that can still answer
		cfg.Logger.Warn("commands will not find this node; give them --bridge", "error", err)
	}
	defer beacon.Remove()

	n.WarmSearch()
	go tuneCollector(ctx, answered.total)
	if err := o.printBanner(in.console, n, local.URL(), bridge, cfg.DataDir); err != nil {
		cfg.Logger.Warn("cannot write to standard output", "error", err)
	}
	cfg.Logger.Info("started", "version", buildVersion(), "peer_id", n.PeerID(), "bridge", local.URL())
	select {
	case <-ctx.Done():
		cfg.Logger.Info("stopping")
		return nil
	case err := <-failed:
		return in.blame("http", err)
	}
}

// nodeConfig completes what the flags have filled in.
func (o *serveOptions) nodeConfig(in *invocation) (cfg node.Config, err error) {
	cfg = o.node
	cfg.Logger = o.logs.logger(in.log)
	if cfg.DataDir, err = in.dataDir(); err != nil {
		return cfg, err
	}
	if cfg.NetworkKey, err = readNetworkKey(in.settings, o.networkKey); err != nil {
		return cfg, err
	}
	if in.given("allow-publisher") && len(cfg.AllowPublishers) == 0 { // or an unset shell variable would allow everyone
		return cfg, in.refuse("allow-publisher", "the peer id is empty")
	}
	if cfg.Join, err = readTicket(in.settings, cfg.Join); err != nil {
		return cfg, err
	}
	cfg.LoopbackOnly = !cfg.Open && !cfg.NamesNetwork()
	if in.given("listen") && len(cfg.Listen) == 0 {
		return cfg, in.refuse("listen", "the address is empty; use one such as /ip4/127.0.0.1/tcp/0")
	} else if len(cfg.Listen) == 0 && !cfg.Light {
		cfg.Listen = defaultListen(cfg, hasIPv6())
		if cfg.LoopbackOnly {
			cfg.TeamListen = defaultListen(node.Config{}, hasIPv6())
		}
	}
	if in.given("verify-origins") {
		cfg.VerifyOrigins = &o.verifyOrigins
	}
	if cfg.Embeddings.URL != "" {
		cfg.Embeddings.Key = os.Getenv(embeddingsKeyVariable)
	}
	o.follow.PublicURL = cfg.PublicURL
	cfg.Sources, err = o.followed(in.settings)
	return cfg, err
}

func (o *serveOptions) followed(s settings) ([]source.Source, error) {
	if o.follow.Interval < follow.MinInterval {
		return nil, s.refuse("follow-interval", "use at least %v", follow.MinInterval)
	}
	if len(o.follow.From) == 0 {
		return nil, nil
	}
	if err := expandEach(o.follow.From); err != nil {
		return nil, s.blame("follow", err)
	}
	o.follow.LookupEnv = os.LookupEnv
	followed, err := follow.New(o.follow)
	if err != nil {
		return nil, s.blame("follow", err)
	}
	return []source.Source{followed}, nil
}

func (o *serveOptions) printBanner(out console, n *node.Node, bridge string, opts httpbridge.Options, dataDir string) error {
	b := banner{Bridge: bridge, PeerID: n.PeerID(), Addrs: byReach(n.Addrs()), PublicURL: n.PublicURL()}
	b.Readers = view.ReadersOf(n, opts.Audience, opts.ClosedAudience)
	if out.json {
		return out.encode(b, false)
	}
	b.skills, b.light, b.dataDir = n.Status(true).Skills.Own, n.Light(), absolute(dataDir)
	b.outOfTeam = slices.ContainsFunc(n.Problems(), func(p node.Problem) bool { return p.Kind == problem.NotMember && p.Subject == "" })
	if o.networkKey != "" {
		b.networkKey = absolute(o.networkKey)
	}
	return out.result(nil, b.lines()...)
}

// absolute makes a path good for a command that is run from another folder.
func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

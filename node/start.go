package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/libp2p/go-libp2p/core/crypto"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/replica/cache"
	"github.com/skillnode/skillnode/internal/replica/sharing"
	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/trust/origin"
	"github.com/skillnode/skillnode/store"
)

// Start returns a running node with its own skills and its cache loaded. It
// does not wait for peers, and succeeds with none reachable; see WaitReady.
func Start(cfg Config) (*Node, error) {
	settings, err := cfg.settings()
	if err != nil {
		return nil, err
	}
	n := &Node{cfg: settings, catalog: catalog.New(), sources: loop.NewGroup(), background: loop.NewGroup()}
	for _, step := range []func() error{n.setUpMirrors, n.openStore, n.openHost, n.assemble, n.load, n.run} {
		if err := step(); err != nil {
			return nil, errors.Join(err, n.release())
		}
	}
	return n, nil
}

func (n *Node) openStore() (err error) {
	if n.cfg.DataDir != "" {
		if n.disk, err = store.Open(n.cfg.DataDir); err != nil {
			return &ConfigError{"DataDir", err}
		}
	}
	if err := n.tokens.load(n.disk, n.cfg.DataDir); err != nil {
		return &ConfigError{"DataDir", err}
	}
	return nil
}

func (n *Node) openHost() error {
	if n.host = n.cfg.Host; n.host == nil {
		key, err := n.identity()
		if err != nil {
			return err
		}
		n.host, err = dht.NewHost(dht.HostConfig{
			Key: key, Listen: n.cfg.listen, Announce: n.cfg.announce, NetworkKey: n.cfg.networkKey, Seeds: n.cfg.seeds,
		})
		if _, cannotListen := errors.AsType[*dht.ListenError](err); cannotListen {
			return &ConfigError{"Listen", fmt.Errorf("%w; choose another address, or port 0 for a free port", err)}
		} else if err != nil {
			return err
		}
	}
	n.id, n.idText = n.host.ID(), n.host.ID().String()
	return nil
}

func (n *Node) identity() (key crypto.PrivKey, err error) {
	field := "DataDir"
	switch {
	case n.cfg.IdentityFile != "":
		field = "IdentityFile"
		key, err = store.Identity(n.cfg.IdentityFile, false)
	case n.cfg.DataDir != "":
		key, err = store.Identity(store.IdentityPath(n.cfg.DataDir), true)
	default:
		key, _, err = crypto.GenerateEd25519Key(nil)
	}
	if err != nil {
		return nil, &ConfigError{field, err}
	}
	return key, nil
}

// assemble connects the parts. None of them runs yet.
func (n *Node) assemble() (err error) {
	cfg := n.cfg
	key := n.host.Peerstore().PrivKey(n.id)
	if key == nil {
		return &ConfigError{"Host", errors.New("its peerstore does not hold its private key")}
	}
	n.cache = cache.New(n.disk, cfg.Cache.DescriptorBytes)
	n.inbox = sharing.NewInbox(n.catalog, cfg.Now)
	n.prefetch.init()
	for _, to := range cfg.shareWith {
		if to != n.id {
			n.outboxes = append(n.outboxes, &sharing.Outbox{To: to, Changed: loop.NewSignal()})
		}
	}
	if cfg.verifyOrigins {
		n.origins = origin.New(origin.Config{
			AllowPrivate: cfg.AllowPrivateOrigins, Now: cfg.Now, Logger: cfg.Logger, OnChange: n.catalog.SetVerifiedOrigin,
		})
	}
	n.replica = replica.New(replica.Config{
		Self: n.id, Allow: cfg.allow, Block: cfg.block, Now: cfg.Now, Selective: cfg.Client,
		Budget:    replica.Budget{Publishers: cfg.Cache.Publishers, Skills: cfg.Cache.Skills, EntryBytes: cfg.Cache.EntryBytes},
		OnChange:  n.follow,
		OnOwnHead: func(head *tree.Head) { n.own.SawNewerHead(head) },
	})
	n.own, err = publisher.New(publisher.Config{
		ID: n.id, Key: key, Name: cfg.Name, PublicURL: cfg.PublicURL, TTL: cfg.TTL, Edition: cfg.Edition, Mirrors: len(n.mirrors),
		Disk: n.disk, Catalog: n.catalog, Now: cfg.Now, Logger: cfg.Logger,
		OnTree: n.replica.SetOwn, OnPrivate: n.shareAgain,
	})
	if err != nil {
		return err
	}
	return n.assembleNetwork()
}

func (n *Node) assembleNetwork() error {
	remembered, err := n.loadContacts()
	if err != nil {
		return &ConfigError{"DataDir", err}
	}
	mode := dht.Full
	if n.cfg.Client {
		mode = dht.Client
	}
	contactsChanged := loop.NewSignal()
	n.network, err = dht.New(dht.Config{
		Host: n.host, Mode: mode, Replica: n.replica, Descriptors: (*publicDescriptors)(n), Shares: n.inbox,
		Seeds: n.cfg.seeds, Remembered: remembered, OnContacts: contactsChanged.Raise,
		Now: n.cfg.Now, Logger: n.cfg.Logger,
	})
	if err == nil && n.disk != nil {
		n.background.Go(func(ctx context.Context) { n.saveContacts(ctx, contactsChanged) })
	}
	return err
}

// load reads the skills folder and the cache, and issues the first head.
func (n *Node) load() error {
	if n.cfg.SkillsDir != "" {
		watcher, files, err := folder.Open(n.cfg.SkillsDir)
		if err != nil {
			return &ConfigError{"SkillsDir", err}
		}
		n.own.SetFiles(files, nil)
		n.sources.Go(func(ctx context.Context) { watcher.Run(ctx, n.own.SetFiles) })
	}
	var previous *tree.Tree
	err := n.cache.Load(func(head *tree.Head, pages map[tree.Hash]*tree.Page) *tree.Tree {
		if head.Version.Publisher == n.id {
			previous = &tree.Tree{Head: head, Pages: pages}
			n.network.SetPreviousHead(head)
			return previous
		}
		return n.replica.Restore(head, pages)
	})
	if err != nil {
		n.cfg.Logger.Warn("cannot read the cache; syncing again", "error", err)
	}
	n.own.Begin(previous)
	return nil
}

func (n *Node) run() error {
	n.network.Start()
	if n.cfg.MDNS {
		if err := n.network.StartMDNS(); err != nil {
			return &ConfigError{"MDNS", err}
		}
	}
	n.sources.Go(n.own.Run)
	for _, m := range n.mirrors {
		n.sources.Go(m.Run)
	}
	for _, outbox := range n.outboxes {
		n.sources.Go(func(ctx context.Context) { n.share(ctx, outbox) })
	}
	if !n.cfg.Client {
		n.sources.Go(n.prefetchDescriptors)
	}
	n.background.Go(n.cache.Run)
	n.background.Go(n.expireOnTime)
	if n.origins != nil {
		n.background.Go(n.origins.Run)
	}
	return nil
}

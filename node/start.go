package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/catalog"
	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/embedding"
	"github.com/skillnode/skillnode/internal/publisher"
	"github.com/skillnode/skillnode/internal/publisher/history"
	"github.com/skillnode/skillnode/internal/replica"
	"github.com/skillnode/skillnode/internal/replica/cache"
	"github.com/skillnode/skillnode/internal/replica/sharing"
	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/internal/source/stored"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/internal/trust/origin"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

// Start returns a running node with its own skills and its cache loaded. Unless it is given
// a new ticket, it does not wait for peers, and succeeds with none reachable; see WaitReady.
func Start(cfg Config) (*Node, error) {
	settings, err := cfg.settings()
	if err != nil {
		return nil, err
	}
	n := &Node{cfg: settings, sources: loop.NewGroup(), background: loop.NewGroup(), stateKey: newSecret()}
	n.running.calls = map[*runningCall]struct{}{}
	n.callCounts.all = map[door.CallKind]int{}
	n.callCounts.public = map[door.CallKind]int{}
	n.routes, _ = lru.New[routeKey, []Skill](maxRoutes)
	n.manifests, _ = lru.New[tree.Hash, *skill.Native](maxManifests) // fails only for a size below 1
	n.writer = &writer{queue: loop.NewQueue(n.background), catalog: catalog.New(), now: settings.Now, stopped: map[string]bool{}}
	for _, step := range []func() error{n.openStore, n.openHost, n.assemble, n.addSources, n.begin} {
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
		n.log = audit.Open(filepath.Join(n.cfg.DataDir, "audit"), n.cfg.Now)
		n.logging = newEditQueue(n.background, (&editLog{log: n.log}).write)
		n.versions.History = history.New(filepath.Join(n.cfg.DataDir, "versions"), history.Budget, n.cfg.Now)
		n.versions.logger = n.cfg.Logger
		n.copying = newEditQueue(n.background, n.versions.keep)
	}
	n.stored = &stored.Source{Disk: n.disk}
	if err := n.tokens.load(n.disk, n.cfg.DataDir); err != nil {
		return &ConfigError{"DataDir", err}
	}
	return nil
}

// openHost first reads the node's team, which decides where it listens.
func (n *Node) openHost() error {
	if n.host = n.cfg.Host; n.host != nil {
		return n.loadTeam(n.host.ID())
	}
	key, err := n.identity()
	if err != nil {
		return err
	}
	id, err := peer.IDFromPrivateKey(key)
	if err != nil {
		return err
	}
	if err := n.loadTeam(id); err != nil {
		return err
	}
	listen := n.cfg.listen
	if n.listensForTeam = n.team.Gated() && len(n.cfg.teamListen) > 0; n.listensForTeam {
		listen = n.cfg.teamListen
	}
	n.host, err = dht.NewHost(dht.HostConfig{
		Key: key, Listen: listen, Announce: n.cfg.announce, NetworkKey: n.cfg.networkKey, Seeds: n.cfg.seeds,
		LoopbackOnly: n.cfg.LoopbackOnly, Rules: &n.hostRules,
	})
	if _, cannotListen := errors.AsType[*dht.ListenError](err); cannotListen {
		return &ConfigError{"Listen", fmt.Errorf("%w; choose another address, or port 0 for a free port", err)}
	}
	return err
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
	cfg, w := n.cfg, n.writer
	n.id = n.host.ID()
	n.idText = n.id.String()
	key := n.host.Peerstore().PrivKey(n.id)
	if key == nil {
		return &ConfigError{"Host", errors.New("its peerstore does not hold its private key")}
	}
	n.replica = replica.New(replica.Config{
		Self: n.id, Allow: cfg.allow.onlyIDs(), Block: cfg.block.ids, Now: cfg.Now, Keep: cfg.keep(),
		Judge: n.judgeHead, Picky: cfg.picksByName(),
		Budget:   replica.Budget{Publishers: cfg.Cache.Publishers, Skills: cfg.Cache.Skills, EntryBytes: cfg.Cache.EntryBytes},
		OnChange: w.treeChanged, OnOwnHead: func(head *tree.Head) { n.own.SawNewerHead(head, n.Ready()) },
	})
	n.own, err = publisher.New(publisher.Config{
		ID: n.id, Key: key, Name: cfg.Name, PublicURL: cfg.PublicURL, TTL: cfg.TTL, Edition: cfg.Edition, Stored: n.stored,
		OnChange: w.ownSkillsChanged, OnTree: n.replica.SetOwn, OnEdit: n.ownSkillsEdited, Now: cfg.Now, Logger: cfg.Logger,
	})
	if err != nil {
		return err
	}
	n.cache = cache.New(n.disk, cfg.Cache.DescriptorBytes, cfg.Now)
	if cfg.embeddings != nil {
		n.meanings = embedding.New(cfg.embeddings, n.disk, cfg.Logger)
		w.catalog.UseMeanings(n.meanings)
	}
	n.inbox = sharing.NewInbox(w.sharedSkillsChanged, n.judgePeer, cfg.Now)
	if err := n.assembleNetwork(); err != nil {
		return err
	}

	w.self, w.network, w.cache, w.catalog.Self = n.id, n.network, n.cache, n.idText
	w.team = n.team
	n.chooseFinder()
	if cfg.verifyOrigins {
		w.origins = origin.New(origin.Config{AllowPrivate: cfg.AllowPrivateOrigins, Now: cfg.Now, Logger: cfg.Logger, OnChange: w.originChanged})
	}
	n.outboxes = sharing.NewOutboxes(sharing.Source{
		Recipients: n.recipients, Confirm: n.confirmShare, Open: n.network.OpenShare, Private: n.own.Private,
		Sharer: func() dht.Sharer { return dht.Sharer{Name: n.own.Name(), URL: cfg.PublicURL, TTL: cfg.TTL} },
	})
	w.outboxes = n.outboxes
	return nil
}

// chooseFinder settles how the node reads the network.
func (n *Node) chooseFinder() {
	local := localFinder{node: n}
	asking := func(policy askPolicy) finder {
		return &askingFinder{askPolicy: policy, node: n, local: local, startedAt: time.Now()}
	}
	n.ready = n.network.Joined()
	n.writer.catalog.Patience = searchPatience
	switch {
	case n.cfg.Client:
		n.finder = asking(askPolicy{maxPages: maxListPages, askAllPeers: true})
		n.ready = closedChannel()
		n.writer.catalog.Patience = 0 // it was told to look up what it searches, and has nobody else waiting
	case n.cfg.Light:
		n.finder = asking(askPolicy{maxPages: 1, useCache: true})
	default:
		n.finder = local
		n.writer.prefetch = newPrefetcher(n.replica, n.network, n.cache)
	}
}

func closedChannel() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}

func (n *Node) assembleNetwork() error {
	remembered, dormant, err := n.loadContacts()
	if err != nil {
		return &ConfigError{"DataDir", err}
	}
	contactsChanged := loop.NewSignal()
	name := n.cfg.Name
	if n.cfg.Host != nil { // what the caller's host says of itself is the caller's business
		name = ""
	}
	n.network, err = dht.New(dht.Config{
		Host: n.host, Light: n.cfg.Light, Replica: n.replica, Blobs: publicBlobs{n}, Shares: n.inbox, Search: n.answer,
		Seeds: n.cfg.seeds, Remembered: remembered, OnContacts: contactsChanged.Raise, OnPresence: n.presenceChanged,
		Name: name, Membership: n.team, Rules: &n.hostRules, OnKnock: n.logKnock, OnAdmitted: func() { n.outboxes.RecipientsChanged() },
		Keyed: n.cfg.networkKey != nil, Run: n.serveCall, Now: n.cfg.Now, Logger: n.cfg.Logger,
	})
	if err == nil && n.disk != nil {
		n.background.Go(func(ctx context.Context) { n.saveContacts(ctx, contactsChanged, dormant) })
	}
	return err
}

// addSources gives the publisher its sources, in order of precedence.
func (n *Node) addSources() (err error) {
	add := func(field string, s source.Source) {
		if err != nil {
			return
		}
		if cause := n.own.Add(s, n.sources); cause != nil {
			err = &ConfigError{field, cause}
		}
	}
	n.lendMemories()
	if n.cfg.SkillsDir != "" {
		add("SkillsDir", folder.NewWatcher(n.cfg.SkillsDir))
	}
	add("DataDir", n.stored)
	for _, s := range n.cfg.Sources {
		add("Sources", s)
	}
	for _, m := range n.cfg.mirrors {
		add("Mirrors", m)
	}
	return err
}

// noteCacheNetwork empties a cache that is of another network, or a host that a new key has shut out would stay listed.
func (n *Node) noteCacheNetwork() {
	if n.disk == nil {
		return
	}
	key := []byte(n.cfg.networkKey)
	if teamKey := n.team.Team(); n.team.Gated() {
		key = teamKey[:]
	}
	if err := n.disk.SetCacheNetwork(tree.Sum(slices.Concat([]byte("skillnode/v1/cache\x00"), key))); err != nil {
		n.cfg.Logger.Warn("cannot note which network the cache is of", "error", err)
	}
}

// loadCache fills the replica, and returns the node's own last head, or nil.
func (n *Node) loadCache() (own *tree.Head) {
	n.noteCacheNetwork()
	err := n.cache.Load(func(head *tree.Head, pages map[tree.Hash]*tree.Page) *tree.Tree {
		if head.Version.Publisher != n.id {
			return n.replica.Restore(head, pages)
		}
		own = head
		n.network.SetPreviousHead(head)
		return &tree.Tree{Head: head}
	})
	if err != nil {
		n.cfg.Logger.Warn("cannot read the cache; syncing again", "error", err)
	}
	return own
}

func (n *Node) begin() error {
	n.reviewStanding()
	n.own.Begin(n.loadCache())
	n.writer.queue.Wait()
	n.network.Start()
	if err := n.join(); err != nil {
		return err
	}
	if !n.cfg.Client { // with nothing to publish, it needs peers only to ask
		n.network.Join()
	}
	for _, p := range n.cloneProblems() {
		n.cfg.Logger.Warn("cannot join a peer", "cause", p.Message)
	}
	if n.cfg.MDNS {
		if err := n.network.StartMDNS(); err != nil {
			return &ConfigError{"MDNS", err}
		}
	}
	n.sources.Go(n.own.Run)
	if !n.cfg.shareWith.isEmpty() {
		n.sources.Go(n.outboxes.Run)
	}
	if n.writer.prefetch != nil {
		n.sources.Go(n.writer.prefetch.run)
	}
	n.background.Go(n.cache.Run)
	n.background.Go(n.expireOnTime)
	if n.meanings != nil {
		n.WarmSearch() // the text index says which texts there are
		n.background.Go(n.meanings.Run)
	}
	if n.writer.origins != nil {
		n.background.Go(n.writer.origins.Run)
	}
	return nil
}

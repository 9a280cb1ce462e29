// Package calls uses every name in a release's docs/embed.md, in a file for each. It is compiled and never run.
package calls

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/multiformats/go-multiaddr"

	"github.com/skillnode/skillnode/dht"
	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

func start(key crypto.PrivKey, listen []multiaddr.Multiaddr, words []string) (*node.Node, error) {
	host, err := dht.NewHost(dht.HostConfig{Key: key, Listen: listen, NetworkKey: node.NewNetworkKey()})
	if err != nil {
		return nil, err
	}
	return node.Start(node.Config{
		DataDir: "data", IdentityFile: "key", SkillsDir: "skills", Mirrors: words,
		Listen: words, Announce: words, Peers: words, MDNS: true, NetworkKey: node.NewNetworkKey(), Host: host, Client: true,
		Name: "name", PublicURL: "url", Edition: skill.SignedEdition, TTL: time.Hour, WithdrawOnExit: true, ShareWith: words,
		AllowPublishers: words, BlockPublishers: words, VerifyOrigins: new(bool), AllowPrivateOrigins: true,
		Cache:  node.CacheLimits{Publishers: 1, Skills: 1, EntryBytes: 1, DescriptorBytes: 1},
		Logger: slog.Default(), Now: time.Now,
	})
}

func publish(n *node.Node, text []byte) error {
	doc, err := skill.Parse(text)
	return errors.Join(err, n.Publish(doc, doc), n.PublishFor(time.Minute, doc, doc), n.Withdraw("a", "b"), n.Close())
}

func find(ctx context.Context, n *node.Node) ([]string, error) {
	n.WarmSearch()
	if err := errors.Join(n.WaitReady(ctx), n.Lookup(ctx, skill.API)); err != nil {
		return []string{n.Problems()[0].Kind}, err
	}
	found, err := n.Find(node.Query{
		Type: skill.API, ID: "id", Text: "text", Tag: "tag", Publisher: "peer", Verified: true, Private: true, Limit: 1, Cursor: "cursor",
	})
	var urls []string
	for s := range found.All() {
		d, err := n.Descriptor(ctx, s.Ref())
		if errors.Is(err, node.ErrLink) {
			urls = append(urls, s.DescriptorURL)
			continue
		}
		chosen, _ := node.Choose(s.ID, []node.Publisher{s.Publisher}, true)
		_, _ = n.Descriptor(ctx, node.Ref{ID: s.ID, Publisher: chosen.PeerID})
		urls = append(urls, d.Endpoint.URL)
	}
	return urls, err
}

func watch(ctx context.Context, n *node.Node) (string, error) {
	events, err := n.Watch(ctx, node.Query{})
	for event := range events {
		if event.Kind != node.Missed {
			return event.Skill.ID, nil
		}
	}
	return "", err
}

func bridge(n *node.Node) http.Handler {
	return httpbridge.New(n, httpbridge.Options{
		AllowHosts:   []string{"name"},
		Authenticate: func(*http.Request) (node.Grant, error) { return node.Grant{Private: true}, nil },
	})
}

func restore(r *http.Request) error { return store.Restore("data", r.Body) }

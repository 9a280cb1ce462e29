package node

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// Door is for package httpbridge, and is no part of the embedding API.
func (n *Node) Door(door.Key) door.Door { return inside{n} }

// inside implements door.Door, which documents its methods.
type inside struct{ node *Node }

func (in inside) List(ctx context.Context, q Query) (Result, error) {
	return in.node.finder.list(ctx, q)
}

func (in inside) NeedNetwork(consequence string) error {
	return in.node.finder.needNetwork(consequence)
}

func (in inside) Revision(aspect listing.Aspect, private bool) uint64 {
	n := in.node
	revision := n.read().Revision(aspect, private) + n.own.Revision() + n.finder.unseenChanges()
	if n.meanings != nil && aspect >= listing.Ranking {
		revision += n.meanings.Revision(private)
	}
	return revision
}

func (in inside) HeldDescriptor(s Skill) []byte {
	_, _, data := in.node.heldBlob(s, tree.DescriptorBlob)
	return data
}

func (in inside) HeldNative(s Skill) []byte {
	_, _, data := in.node.heldBlob(s, tree.NativeBlob)
	return data
}

func (in inside) FetchSigned(ctx context.Context, found Result, fetch func(context.Context, Skill) ([]byte, error)) {
	in.node.finder.fetchSigned(ctx, found, fetch)
}

func (in inside) Edition() skill.Edition { return in.node.cfg.Edition }

func (in inside) IDAt(path string) (id string, ok bool) { return in.node.own.IDAt(path) }

func (in inside) SignIndex(index []byte) ([]byte, error) { return in.node.own.SignIndex(index) }

func (in inside) KeyDocument() ([]byte, error) {
	keys := in.node.own.Keys()
	if keys == nil {
		return nil, fmt.Errorf("%w: a node has a key document only if it has a public URL", ErrNotFound)
	}
	return json.Marshal(keys)
}

func (in inside) HasNetworkKey() bool { return in.node.cfg.networkKey != nil }

func (in inside) IsClosedNetwork() bool { return in.node.isClosedNetwork() }

func (in inside) ChoosesPublishers() bool {
	return in.IsClosedNetwork() || !in.node.cfg.allow.isEmpty()
}

func (in inside) PublisherLists() (allowed, blocked []string) {
	return in.node.cfg.allow.texts(), in.node.cfg.block.texts()
}

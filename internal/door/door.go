// Package door is how the bridge and its views reach what a node does not offer to embedders.
package door

import (
	"context"
	"time"

	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// Key opens a node's Door. No other module can name its type.
type Key struct{ _ struct{} }

// Of returns the door of a *node.Node.
func Of(n interface{ Door(Key) Door }) Door { return n.Door(Key{}) }

// CallKind is what calls are counted by.
type CallKind struct {
	Served  bool   // for a peer, and not by one of the node's own callers
	Outcome string // as in the audit log
}

// Door is the internal side of a node. It applies no caller's rights.
type Door interface {
	// List is FindContext by words alone, for a caller that acts on what is absent. A list of
	// one publisher is Complete if the node can vouch for that publisher, whatever else it lacks.
	List(context.Context, listing.Query) (listing.Result, error)
	// NeedNetwork fails with node.ErrLight, and that consequence, unless the node holds the whole network.
	NeedNetwork(consequence string) error
	// Revision returns a number that moves whenever that aspect of an answer could differ, Complete aside.
	// Private changes move it only with private set.
	Revision(aspect listing.Aspect, private bool) uint64

	// HeldDescriptor and HeldNative are DescriptorJSON and NativeJSON without the network.
	// They return nil for one that the node does not hold.
	HeldDescriptor(listing.Skill) []byte
	HeldNative(listing.Skill) []byte
	// FetchSigned briefly calls fetch for the skills of edition 1.0 in an answer, unless the node fetches those ahead.
	FetchSigned(ctx context.Context, found listing.Result, fetch func(context.Context, listing.Skill) ([]byte, error))

	// Edition returns the edition that the node publishes in.
	Edition() skill.Edition
	// IDAt returns the id of the descriptor published from a slash-separated path under the skills folder. It may be private.
	IDAt(path string) (id string, ok bool)
	// SignIndex returns an edition 1.0 index with the node's proof. It fails if the node has no public URL, or the index
	// has a URL on another origin. The result is good for at least a day, and Revision moves when it should be made again.
	SignIndex(index []byte) ([]byte, error)
	// KeyDocument returns the JSON to serve at /.well-known/fayid. It is node.ErrNotFound without a public URL.
	KeyDocument() ([]byte, error)

	// TokenName returns the name of a token, or "" once it has ended. The owner's is "(owner)".
	TokenName(secret string) string
	// Call, Publish and Withdraw are the node's, by a token of that name. Native may be nil.
	Call(ctx context.Context, ref listing.Ref, req call.Request, token string) ([]byte, error)
	Publish(doc skill.Document, native []byte, lease time.Duration, token string) error
	Withdraw(id, token string) error
	// NoteRead logs that a token's holder got a file, unless the skill is public.
	NoteRead(s listing.Skill, path, token string)
	// CallCounts counts the calls since the start. Without private, no private skill has any effect on it.
	CallCounts(private bool) map[CallKind]int

	// IsClosedNetwork reports whether the node has a network key, or is in a team. It can turn true while the node runs.
	IsClosedNetwork() bool
	// HasNetworkKey reports whether the node was given the key of a closed network.
	HasNetworkKey() bool
	// ChoosesPublishers reports whether the node lists only publishers that its operator chose, by closing the network or by an allow list.
	ChoosesPublishers() bool
	// PublisherLists returns the peer ids and names that the operator allows and blocks.
	PublisherLists() (allowed, blocked []string)
	// ProblemCounts says how many problems there are of each kind, zeros included. Without private it leaves out
	// the kinds that a private skill can cause. Counts of what the node publishes may be some seconds old.
	ProblemCounts(private bool) map[problem.Kind]int
}

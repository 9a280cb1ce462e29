package testnet

import (
	"fmt"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"

	"github.com/skillnode/skillnode/internal/tree"
	"github.com/skillnode/skillnode/skill"
)

// Author signs trees as a publisher would, with no node.
type Author struct {
	t        testing.TB
	Key      crypto.PrivKey
	Sequence uint64 // of the last tree
	TTL      time.Duration
	Stopped  bool
	Now      func() time.Time
}

// NewAuthor returns a publisher with a new identity.
func NewAuthor(t testing.TB) *Author {
	key, _, err := crypto.GenerateEd25519Key(nil)
	if err != nil {
		t.Fatal(err)
	}
	return &Author{t: t, Key: key, TTL: time.Hour, Now: time.Now}
}

// Record returns the record of Descriptor(id, skill.API, skill.Public).
func Record(id string) *tree.Record {
	d := Descriptor(id, skill.API, skill.Public)
	return &tree.Record{Entry: d.Entry(), Edition: skill.BaseEdition, Descriptor: tree.Sum(d.JSON()), DescriptorSize: len(d.JSON())}
}

// Tree signs the author's next tree, with a Record for each id.
func (a *Author) Tree(ids ...string) *tree.Tree {
	var b tree.Builder
	for _, id := range ids {
		b.Add(Record(id))
	}
	hashes, pages := b.Pages()
	t, err := tree.Assemble(a.Head(hashes), pages)
	if err != nil {
		a.t.Fatal(err)
	}
	return t
}

// Head signs the author's next head, whatever pages it names.
func (a *Author) Head(pages map[skill.Type][]tree.Hash) *tree.Head {
	a.Sequence++
	now := a.Now()
	head, err := tree.Sign(a.Key, tree.Claims{Name: "Author", Sequence: a.Sequence, IssuedAt: now, ExpiresAt: now.Add(a.TTL), Pages: pages, Stopped: a.Stopped})
	if err != nil {
		a.t.Fatal(err)
	}
	return head
}

// IDs returns count ids that start with prefix.
func IDs(prefix string, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprint(prefix, "-", i)
	}
	return ids
}

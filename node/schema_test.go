package node_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

const helloID = "com.example.hello-v1"

func TestWhatOnlyTheSignedEditionAllowsReachesPeers(t *testing.T) {
	publisher := testnet.Start(t, node.Config{Edition: skill.SignedEdition})
	for _, name := range []string{"index-contact.json", "valid-1.0.json"} {
		doc, err := skill.Parse([]byte(testkit.ReadDoc(t, "node/testdata/"+name)))
		must(t, err)
		testnet.Publish(t, publisher, doc)
	}
	peer := testnet.Start(t, node.Config{}, publisher)
	testnet.AwaitAll(t, []*node.Node{peer}, "com.example.a-v1", helloID)
	d, err := peer.Descriptor(t.Context(), node.Ref{ID: helloID})
	must(t, err)
	if d.Inputs[0].Type != "any" {
		t.Errorf("the input has the type %q", d.Inputs[0].Type)
	}
}

func TestZeroLimitsAreNeverSigned(t *testing.T) {
	text := []byte(testkit.ReadDoc(t, "node/testdata/zero-limits.json"))
	d, err := skill.ParseDescriptor(bytes.Replace(text, []byte(`"1.0"`), []byte(`"1.0.0"`), 1))
	must(t, err)
	testnet.Publish(t, testnet.Start(t, node.Config{}), d)

	// An earlier release accepted the document, and stored it.
	dir := t.TempDir()
	disk, err := store.Open(dir)
	must(t, err)
	must(t, errors.Join(disk.PutSkills(store.Skill{ID: helloID, Document: text}), disk.Close()))

	signer := testnet.Start(t, node.Config{DataDir: dir, Edition: skill.SignedEdition, PublicURL: "http://127.0.0.1:17803"})
	wantError(t, signer.Publish(d), node.ErrUnpublishable)
	d.Protocol.Version = string(skill.SignedEdition)
	if _, invalid := errors.AsType[*skill.ValidationError](signer.Publish(d)); !invalid {
		t.Error("it is valid when it says 1.0 itself")
	}
	must(t, testnet.Lists(signer, node.Query{}))

	testnet.Close(t, signer)
	disk, err = store.Open(dir)
	must(t, err)
	kept, err := disk.Skills()
	must(t, errors.Join(err, disk.Close()))
	if len(kept) != 1 || !bytes.Equal(kept[0].Document, text) {
		t.Errorf("node.db holds %d skills, want the stored one unchanged", len(kept))
	}
}

package node_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/trust/proof"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const testOrigin = "https://skills.example.com" // that of testnet.Descriptor's endpoint; never contacted

func held(n *node.Node, id string) (node.Skill, []byte, error) {
	s, err := n.Get(node.Ref{ID: id})
	if err != nil {
		return s, nil, err
	}
	if data := door.Of(n).HeldDescriptor(s); data != nil {
		return s, data, nil
	}
	return s, nil, errors.New("the descriptor is not held")
}

func TestSignedEdition(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		wires := tap(mock)
		var days clock
		publisher := mock.Add(node.Config{Edition: skill.SignedEdition, PublicURL: testOrigin + "/", Now: days.now})
		for range 5 { // more than there are keepers
			mock.Add(node.Config{Now: days.now}, publisher)
		}
		reader := mock.Add(node.Config{Now: days.now}, publisher)
		foreign, restricted := testnet.Descriptor("foreign", skill.API, skill.Public), testnet.Descriptor("restricted", skill.API, skill.Restricted)
		foreign.Endpoint.URL, restricted.Endpoint.URL = "https://example.org/call", testOrigin+"/"+marker
		testnet.Publish(t, publisher.Node, testnet.Descriptor("signed/a", skill.API, skill.Public), foreign, restricted)
		must(t, testnet.HasProblem(publisher.Node, "unsigned"))
		keyText, err := door.Of(publisher).KeyDocument()
		must(t, err)
		keys, err := proof.ParseKeyDocument(keyText)
		must(t, err)

		for day := range 4 { // longer than a proof lasts
			days.set(time.Duration(day) * 24 * time.Hour)
			for _, n := range mock.Running() {
				testkit.Within(t, 5*time.Second, func() error {
					s, data, err := held(n, "signed/a")
					if verdict := proof.Verify(data, keys, testOrigin, days.now().Add(12*time.Hour)); err == nil && !verdict.Verified {
						err = errors.New(verdict.Detail)
					}
					if err == nil && s.DescriptorURL != testOrigin+"/skills/signed%2Fa/descriptor.json" {
						t.Fatalf("a signed descriptor is at %q", s.DescriptorURL)
					}
					return err
				})
			}
		}

		if s, data, err := held(reader.Node, "foreign"); err != nil || s.Signed || s.DescriptorURL != "" || !bytes.Contains(data, []byte(`"1.0"`)) {
			t.Errorf("a descriptor with a foreign endpoint is %+v, %s, %v", s, data, err)
		}
		if s, _, _ := held(reader.Node, "restricted"); !s.Link || wires.hasHeard(reader, marker) {
			t.Errorf("a restricted descriptor went to a peer: %+v", s)
		}
		if s, _, err := held(publisher.Node, "restricted"); s.Link || err != nil {
			t.Errorf("the publisher does not hold its restricted descriptor: %v", err)
		}
	})
}

func TestADescriptorThatComesSignedPassesThrough(t *testing.T) {
	signer := testnet.Start(t, node.Config{Edition: skill.SignedEdition, PublicURL: testOrigin})
	testnet.PublishIDs(t, signer, "signed")
	signed, err := signer.Descriptor(t.Context(), node.Ref{ID: "signed"})
	must(t, err)

	wantError(t, testnet.Start(t, node.Config{}).Publish(signed), node.ErrUnpublishable)

	dir := t.TempDir()
	writeFile(t, dir, "signed.json", signed)
	writeFile(t, dir, "index.json", indexOf(testOrigin+"/signed.json", signed))
	carrier := testnet.Start(t, node.Config{SkillsDir: dir, Edition: skill.SignedEdition, PublicURL: "https://example.org"})
	must(t, hasDescriptor(t, carrier, signed))
	if s, _, _ := held(carrier, "signed"); s.DescriptorURL != testOrigin+"/signed.json" {
		t.Errorf("it is listed at %q", s.DescriptorURL)
	}
}

package view_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func TestOnlyTheGrantOpensAPrivateSkill(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	testnet.Publish(t, n, testnet.Descriptor("secret", skill.API, skill.Private))
	holder := view.NewNodeReader(n, node.Grant{Private: true}, "http://localhost/under", nil)
	found, err := holder.Find(t.Context(), node.Query{})
	if err != nil || found.Len() != 1 || found.At(0).DescriptorURL != "http://localhost/under/skills/secret/descriptor.json" {
		t.Fatalf("a token holder found %d skills, error %v", found.Len(), err)
	}
	secret := found.At(0)
	if _, err := holder.Descriptor(t.Context(), secret); err != nil {
		t.Fatal(err)
	}
	relabelled := secret
	relabelled.Access = skill.Public

	for _, grant := range []node.Grant{{}, {PublishPrefix: "secret"}} {
		r := view.NewNodeReader(n, grant, "http://localhost", nil)
		if found, err := r.Find(t.Context(), node.Query{Private: true}); err != nil || found.Total != 0 {
			t.Errorf("%+v found %d skills, error %v", grant, found.Total, err)
		}
		_, never := r.Get(t.Context(), n.PeerID(), "never")
		for _, s := range []node.Skill{secret, relabelled} {
			_, err := r.Descriptor(t.Context(), s)
			if refusal, ok := errors.AsType[*view.Error](err); !ok || refusal.Status != http.StatusNotFound || refusal.Message != never.Error() {
				t.Errorf("%+v asked for it as %s and got %v, want %v", grant, s.Access, err, never)
			}
		}
	}
}

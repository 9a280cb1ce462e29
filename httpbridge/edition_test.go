package httpbridge

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/trust/proof"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const offersSigned = "SSP-Supported-Versions: ssp/1.0"

func TestEachViewOfTheIndexIsSigned(t *testing.T) {
	s := newSite(t, node.Config{Edition: skill.SignedEdition, PublicURL: publicURL}, Options{})
	s.publish(t, eachAccess()...)
	keys, err := proof.ParseKeyDocument([]byte(s.get("/.well-known/fayid").body))
	must(t, err)
	verified := func(r reply) bool {
		_, err := skill.ParseIn(skill.SignedEdition, []byte(r.want(t, 200).body))
		must(t, err)
		equal(t, "SSP-Version", r.header.Get("SSP-Version"), "ssp/1.0")
		return proof.Verify([]byte(r.body), keys, publicURL+wellKnown, time.Now()).Verified
	}
	for _, r := range []reply{
		s.get(wellKnown).lacks(t, "private"), s.get(wellKnown, s.asOwner()).want(t, 200, "private"),
		s.get(wellKnown + "?type=plugin"), s.get("/skills/public/descriptor.json"),
	} {
		equal(t, "verified", verified(r), true)
	}
	s.do(http.MethodPut, "/skills/foreign", linkIndex(t, "foreign"), s.asOwner()).want(t, 201)
	equal(t, "a view with a foreign URL verified", verified(s.get(wellKnown).lacks(t, "proof")), false)
	equal(t, "a view without it verified", verified(s.get(wellKnown+"?type=task")), true)
}

func TestSignedEditionAsksForATokenAlike(t *testing.T) {
	s := newSite(t, node.Config{Edition: skill.SignedEdition, PublicURL: publicURL}, Options{})
	s.publish(t, eachAccess()...)
	for _, under := range []string{"", "/peers/" + s.PeerID()} {
		never := s.get(under+node.DescriptorPath("never")).want(t, 401)
		equal(t, "SSP-Version", never.header.Get("SSP-Version"), "ssp/1.0")
		for _, id := range []string{"private", "restricted"} {
			equal(t, "the answer for "+id, s.get(under+node.DescriptorPath(id)).String(), never.String())
			s.get(under+node.DescriptorPath(id), s.asOwner()).want(t, 200)
		}
		s.get(under+node.DescriptorPath("never"), s.asOwner()).want(t, 404)
	}
}

func TestRestrictedDescriptorThatSaysSignedEdition(t *testing.T) {
	s := newSite(t, node.Config{PublicURL: publicURL}, Options{})
	d := descriptor("a", skill.API, skill.Restricted)
	d.Protocol.Version = "1.0"
	// Such an edit leaves the entry as it was, and must still replace the prepared answer.
	for _, endpoint := range []string{publicURL + "/first", publicURL + "/second"} {
		d.Endpoint.URL = endpoint
		s.publish(t, d)
		s.get("/skills/a/descriptor.json", s.asOwner()).want(t, 200, endpoint)
		s.get("/skills", s.asOwner(), offersSigned).want(t, 200, endpoint)
		s.get("/skills/a/descriptor.json").want(t, 401)
		s.get("/skills", offersSigned).want(t, 200, `"descriptors":[]`, `"complete":true`)
		s.callTool("get_skill", `{"id":"a"}`).lacks(t, endpoint)
	}
}

func TestVersionOffers(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	equal(t, "SSP-Version unasked", s.get("/skills").lacks(t, "descriptors").header.Get("SSP-Version"), "")
	for _, offer := range []string{"ssp/1.0", "1.2", " ssp/2.0 ,, 1.10,"} {
		r := s.get("/skills", "SSP-Supported-Versions: "+offer).want(t, 200, `"descriptors":[]`)
		equal(t, "SSP-Version", r.header.Get("SSP-Version"), "ssp/1.0")
	}
	s.get("/skills", "SSP-Supported-Versions: 2.0", offersSigned).want(t, 200)
	s.get("/skills", "SSP-Supported-Versions: , ").want(t, 200)
	for _, offer := range []string{"2.0", "0.9, 10.0", "1", "1.0.0", "01.0", "1.00", "v1.0", "1.0, x", "ssp/ssp/1.0"} {
		s.get(wellKnown, "SSP-Supported-Versions: "+offer).want(t, 422)
	}
}

func TestRegistryCarriesOthersDescriptors(t *testing.T) {
	far, near := newPair(t, node.Config{Edition: skill.SignedEdition, PublicURL: publicURL}, node.Config{})
	far.publish(t, eachAccess()...)
	near.publish(t, public("older-edition"))
	near.awaitSkills(t, 3)
	testkit.Eventually(t, func() error {
		got := near.get("/skills", offersSigned).list(t)
		if !got.Complete {
			return fmt.Errorf("incomplete, with %d descriptors", len(got.Descriptors))
		}
		equal(t, "the number of descriptors", len(got.Descriptors), 1)
		equal(t, "the descriptor", got.Descriptors[0].ID, "public")
		return nil
	})
	near.get("/skills?id=public").want(t, 200, publicURL+"/skills/public/descriptor.json")
	near.get("/peers/"+far.PeerID()+"/skills/restricted/descriptor.json", near.asOwner()).want(t, 404, publicURL)
}

func TestMissingDescriptorMakesTheAnswerIncomplete(t *testing.T) {
	far, near := newPair(t, node.Config{Edition: skill.SignedEdition}, node.Config{Cache: node.CacheLimits{DescriptorBytes: 1}})
	far.publish(t, public("a"))
	near.awaitSkills(t, 1)
	near.get("/skills", offersSigned).want(t, 200, `"descriptors":[]`, `"complete":false`)
	equal(t, "the answers kept", near.bridge().views.prepared.answers.Len(), 0)
	near.get("/skills").want(t, 200, `"complete":true`)

	must(t, far.Close())
	near.get("/peers/"+far.PeerID()+"/skills/a/descriptor.json").want(t, 502)
}

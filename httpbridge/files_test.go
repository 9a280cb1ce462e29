package httpbridge

import (
	"net/http"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

const instructions = "Follow these steps."

func withFiles(cfg node.Config, skills ...*source.Skill) node.Config {
	src := new(testnet.Source)
	src.Set(skills...)
	cfg.Sources = append(cfg.Sources, src)
	return cfg
}

func onlyInstructions(id string, access skill.Access) *source.Skill {
	return testnet.AgentSkill(id, access, map[string]string{"SKILL.md": instructions})
}

func TestFileRoutes(t *testing.T) {
	const id, text = "a/files/b c", "text/plain; charset=utf-8"
	files := map[string]string{
		"skill.md": instructions, "page.html": "<script>alert(1)</script>", "a b/100%#.js": "alert(1)", "empty": "",
		"descriptor.json": "{}", "large.bin": strings.Repeat("\x00", 1<<20),
	}
	far, near := newPair(t, withFiles(node.Config{}, testnet.AgentSkill(id, skill.Public, files)), node.Config{})
	far.publish(t, public("plain"))
	near.awaitSkills(t, 2)

	for base, s := range map[string]site{"": far, "/peers/" + far.PeerID(): near} {
		folder := base + skillPath(id)
		for path, want := range map[string][2]string{
			"skill.md": {"skill.md", "text/markdown; charset=utf-8"}, "page.html": {"page.html", text}, "empty": {"empty", text},
			"a%20b/100%25%23.js": {"a b/100%#.js", text}, "descriptor.json": {"descriptor.json", text}, "large.bin": {"large.bin", "application/octet-stream"},
		} {
			free := s.bridge().views.prepared.free
			got := s.get(folder+"/files/"+path).want(t, 200)
			equal(t, path+" is whole", got.body == files[want[0]], true)
			for name, value := range map[string]string{
				"Content-Type": want[1], "X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox; default-src 'none'", "Cache-Control": "no-cache",
			} {
				equal(t, name+" of "+path, got.header.Get(name), value)
			}
			s.get(folder+"/files/"+path, "If-None-Match: "+got.header.Get("ETag")).want(t, 304)
			equal(t, "HEAD", s.do(http.MethodHead, folder+"/files/"+path, "").want(t, 200).body, "")
			equal(t, "the room for prepared answers", s.bridge().views.prepared.free, free)
		}
		for _, path := range []string{"missing", "a%20b", "../descriptor.txt", "%2E%2E%2Fskill.md", "Page.html"} {
			s.get(folder+"/files/"+path).want(t, 404, "no such file")
		}
		s.get(base+"/skills/plain/files/SKILL.md").want(t, 404, "not an Agent Skill")

		endpoint := decode[skill.Descriptor](t, s.get(folder+"/descriptor.json")).Endpoint.URL
		equal(t, "the endpoint", endpoint, local+folder+"/files/SKILL.md")
		equal(t, "what it gives", s.get(endpoint).want(t, 200).body, instructions)
	}
}

func TestFilesNeedATokenUnlessPublic(t *testing.T) {
	for _, edition := range []skill.Edition{skill.BaseEdition, skill.SignedEdition} {
		cfg := withFiles(node.Config{Edition: edition, PublicURL: publicURL},
			onlyInstructions("public", skill.Public), onlyInstructions("restricted", skill.Restricted), onlyInstructions("private", skill.Private))
		far, near := newPair(t, cfg, node.Config{})
		near.awaitSkills(t, 2)
		peer := "/peers/" + far.PeerID()
		for _, base := range []string{"/skills/", peer + "/skills/"} {
			get := func(id string, headers ...string) reply { return far.get(base+id+"/files/SKILL.md", headers...) }
			for _, id := range []string{"public", "restricted", "private"} {
				equal(t, "caching", get(id, far.asOwner()).want(t, 200, instructions).header.Get("Cache-Control"), "private, no-store")
			}
			get("restricted", "If-None-Match: *").want(t, 401)
			equal(t, "a private one's answer", get("private", "If-None-Match: *").String(), get("nothing").String())
		}
		far.callTool("get_skill", `{"id": "restricted"}`).lacks(t, instructions)
		near.get(peer+"/skills/restricted/files/SKILL.md").want(t, 401)
		if edition == skill.BaseEdition {
			near.get(peer+"/skills/restricted/files/SKILL.md", near.asOwner()).want(t, 403, "--share-with")
		}
	}
}

func TestTheEndpointInEditionOnePointZero(t *testing.T) {
	for _, url := range []string{publicURL, ""} {
		far, near := newPair(t, withFiles(node.Config{Edition: skill.SignedEdition, PublicURL: url}, onlyInstructions("a", skill.Public)), node.Config{})
		near.awaitSkills(t, 1)
		folder := "/peers/" + far.PeerID() + "/skills/a"
		got := near.get(folder+"/descriptor.json").want(t, 200)
		d, want := decode[skill.Descriptor](t, got), local+folder
		if url != "" { // it is signed, so every bridge gives the publisher's bytes
			want = publicURL + "/skills/a"
			equal(t, "the descriptor", got.body, far.get("/skills/a/descriptor.json").body)
		}
		equal(t, "it has a proof", d.Proof != nil, url != "")
		equal(t, "the endpoint", d.Endpoint.URL, want+"/files/SKILL.md")
		equal(t, "the registry's endpoint", near.get("/skills", offersSigned).list(t).Descriptors[0].Endpoint.URL, d.Endpoint.URL)
	}
}

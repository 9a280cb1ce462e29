package httpbridge

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func withNative(d *skill.Descriptor, native string) string {
	return fmt.Sprintf(`{"descriptor": %s, "native": %s}`, d.JSON(), native)
}

func TestNativeRoutes(t *testing.T) {
	far, near := newPair(t, node.Config{SkillsDir: skillsDir(t, map[string]string{"plain/native.json": string(public("file").JSON())})}, node.Config{})
	d := public("a/b c/native.json")
	d.Endpoint.URL = "stdio:sums"
	put := func(body string) reply { return far.do(http.MethodPut, skillPath(d.ID), body, far.asOwner()) }
	put(withNative(public("other"), sampleNative)).want(t, 400, "make them the same")
	put(withNative(d, `{"protocol": "mcp"}`)).want(t, 400, "/server")
	put(withNative(d, sampleNative)).want(t, 201)
	far.publish(t, public("plain"))
	near.awaitSkills(t, 3)

	peer := "/peers/" + far.PeerID()
	equal(t, "its own", far.get(skillPath(d.ID)+"/native.json").want(t, 200).body, sampleNative)
	equal(t, "a peer's", near.get(peer+skillPath(d.ID)+"/native.json").want(t, 200).body, sampleNative)
	near.get(peer+"/skills/plain/native.json").want(t, 404, "has no native description")
	far.get("/skills/file/native.json").want(t, 404, "has no native description")
	far.get("/skills/plain/native.json").want(t, 200, `"id":"file"`)

	near.get("/skills?expand=publisher,details").want(t, 200, `"native":"mcp","host_only":true`, `"out_of_reach":true`)
	far.get("/skills?expand=publisher,details").want(t, 200, `"host_only":true`).lacks(t, "out_of_reach")
	near.get("/skills").want(t, 200).lacks(t, "host_only", `"native"`)
	far.get("/status", far.asOwner()).want(t, 200, `"problems":[]`, `"notes":[{"kind":"host_only"`)
	far.get("/status").want(t, 200).lacks(t, "host_only")
}

func TestANativeDescriptionHasItsDescriptorsAccess(t *testing.T) {
	for _, edition := range []skill.Edition{skill.BaseEdition, skill.SignedEdition} {
		s := newSite(t, node.Config{Edition: edition, PublicURL: publicURL}, Options{})
		for _, d := range eachAccess() {
			must(t, s.PublishNative(0, d, []byte(sampleNative)))
		}
		for _, base := range []string{"/skills/", "/peers/" + s.PeerID() + "/skills/"} {
			for _, d := range eachAccess() {
				s.get(base+d.ID+"/native.json").want(t, s.get(base+d.ID+"/descriptor.json").status)
				s.get(base+d.ID+"/native.json", s.asOwner()).want(t, 200, sampleNative)
			}
			equal(t, "a private one's answer", s.get(base+"private/native.json").String(), s.get(base+"nothing/native.json").String())
		}
		s.callTool("get_skill", `{"id": "public"}`).want(t, 200, `"maximum":12345678901234567890,"minimum":1.50`) // unescaped, so in structuredContent
		s.callTool("get_skill", `{"id": "private"}`).lacks(t, "get-sum")
	}
}

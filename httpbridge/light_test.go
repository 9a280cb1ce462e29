package httpbridge

import (
	"errors"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

func TestALightNodeAnswersByAsking(t *testing.T) {
	full, light := newPair(t, withFiles(node.Config{}, named("a/notes", "notes", skill.Public, "Take notes.")), node.Config{Light: true})
	full.publish(t, public("weather"))
	base := "/peers/" + full.PeerID()

	// Each starts with an empty cache.
	fresh := func() site { return newSite(t, node.Config{Light: true, Peers: full.Addrs()}, Options{}) }
	fresh().get(base+"/skills/weather/descriptor.json").want(t, 200, `"weather"`)
	fresh().get(base+skillPath("a/notes")+"/files/SKILL.md").want(t, 200, "Take notes.")
	fresh().get(base+"/presence").want(t, 200, "connected")
	fresh().wantOffered(t, base, "notes")
	fresh().callTool("find_skills", `{"query":"weather"}`).want(t, 200, `"weather"`, `"complete":true`)
	fresh().callTool("get_skill", `{"id":"weather"}`).want(t, 200, "endpoint")

	light.get("/skills").wantIDs(t, "a/notes", "weather")
	light.get(base+"/skills/weather/descriptor.json").want(t, 200)
	must(t, full.Withdraw("weather"))
	light.get("/skills").wantIDs(t, "a/notes")
	light.get(base+"/skills/weather/descriptor.json").want(t, 404)

	for _, target := range []string{"/events", "/network", "/skills?verified=true"} {
		light.get(target).want(t, 501, "a light node does not hold the network, so it")
	}
}

func TestALightNodeKeepsNoListOfAnothersSkills(t *testing.T) {
	testkit.Slow(t)
	skills := &testnet.Source{}
	skills.Set(named("a/notes", "notes", skill.Public, "Take notes."))
	full, light := newPair(t, node.Config{Sources: []source.Source{skills}}, node.Config{Light: true})
	base := "/peers/" + full.PeerID()
	light.wantOffered(t, base, "notes")
	light.wantOffered(t, base, "notes")
	skills.Set()
	testkit.Eventually(t, func() error {
		if light.names(t, base+archiveIndex) != "" {
			return errors.New("the skill is still offered")
		}
		return nil
	})
}

func TestALightNodeFetchesTheDescriptorsThatAClientOfEdition1Reads(t *testing.T) {
	full, light := newPair(t, node.Config{Edition: skill.SignedEdition}, node.Config{Light: true})
	d := public("signed")
	d.Protocol.Version = string(skill.SignedEdition)
	full.publish(t, d)
	light.get("/skills", "SSP-Supported-Versions: ssp/1.0").want(t, 200, `"complete":true`, `"endpoint"`)
}

func TestALightNodesStatusAsksNobody(t *testing.T) {
	key := node.NewNetworkKey()
	member := func(text string) node.Config {
		return withFiles(node.Config{NetworkKey: key}, named("id-"+text, "disputed", skill.Public, text))
	}
	cfg := member("near")
	cfg.Light = true
	full, light := newPair(t, member("far"), cfg)
	must(t, light.WaitReady(t.Context()))
	full.awaitSkills(t, 2) // its answers are incomplete while it fetches the light node's list

	light.get("/status", light.asOwner()).want(t, 200, `"complete":true`).lacks(t, "disputed_name")
	equal(t, "the number of skills that it holds", light.Status(false).Skills.Network, 1)

	light.wantOffered(t, "/fleet", "")
	light.get("/status", light.asOwner()).want(t, 200, `"kind":"disputed_name","subject":"disputed"`)
}

func TestQueriesThatWaitOnPeersLeaveRoomForOthers(t *testing.T) {
	_, light := newPair(t, node.Config{}, node.Config{Light: true})
	light.publish(t, public("own"))
	limits := light.bridge().anonymous
	for range maxQueries {
		ctx, release, err := limits.startQuery(t.Context())
		must(t, err)
		defer release()
		_, err = light.FindContext(ctx, node.Query{})
		must(t, err)
	}
	light.get("/skills").wantIDs(t, "own")

	release, err := limits.asks.Take(t.Context(), maxAsks-maxQueries)
	must(t, err)
	defer release()
	equal(t, "whether there is room to ask", limits.asks.room.TryAcquire(1), false)
	light.get(wellKnown).want(t, 200, `"own"`)
}

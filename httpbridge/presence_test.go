package httpbridge

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

func TestPreparedAnswersFollowPresence(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		reader := mock.Add(node.Config{})
		replicas := map[string]*testnet.Machine{}
		for range 2 {
			replica := mock.Add(node.Config{}, reader)
			testnet.PublishIDs(t, replica.Node, "tides")
			replicas[replica.ID()] = replica
		}
		testnet.AwaitAll(t, mock.Running(), "tides", "tides")
		s := site{reader.Node, New(reader.Node, Options{})}
		const search = "/skills?q=tides&limit=1"
		_, rest, _ := strings.Cut(s.get(search).body, "/peers/")
		first, _, _ := strings.Cut(rest, "/")
		s.get("/skills?expand=publisher").want(t, 200, `"presence":"connected"`)
		s.get("/peers/"+first+"/presence").want(t, 200, `{"presence":"connected"}`)
		s.get("/skills")
		plain := answerKey{base: local}
		plain.path = "/skills"
		prepared := s.bridge().views.prepared.get(plain)

		replicas[first].Unplug()
		testkit.Eventually(t, func() error {
			if got := s.get("/peers/" + first + "/presence").body; !strings.Contains(got, "unreachable") {
				return fmt.Errorf("a check found %s", got)
			}
			return nil
		})
		s.get(search).want(t, 200, "tides").lacks(t, first)
		s.get("/skills?expand=publisher").want(t, 200, `"presence":"unreachable"`)
		s.get("/network").want(t, 200, `"presence":"unreachable"`)
		s.get("/skills")
		equal(t, "the plain list is still prepared", prepared != nil && prepared == s.bridge().views.prepared.get(plain), true)
	})
}

func TestOnlyAVisiblePublisherCanBeChecked(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		reader := mock.Add(node.Config{})
		sharer := mock.Add(node.Config{ShareWith: []string{reader.ID()}}, reader)
		s, target := site{reader.Node, New(reader.Node, Options{})}, "/peers/"+sharer.ID()+"/presence"
		unlisted := s.get(target, s.asOwner()).want(t, 404).body
		revision := door.Of(reader).Revision(listing.Publishers, false)

		testnet.Publish(t, sharer.Node, descriptor("secret", skill.API, skill.Private))
		testkit.Eventually(t, func() error { return testnet.Lists(reader.Node, node.Query{Private: true}, "secret") })
		s.get(target, s.asOwner()).want(t, 200, "connected")
		equal(t, "a stranger's answer", s.get(target).want(t, 404).body, unlisted)
		equal(t, "the answer for no peer id", s.get("/peers/nobody/presence").want(t, 404).body, unlisted)
		equal(t, "the public revision", door.Of(reader).Revision(listing.Publishers, false), revision)
		equal(t, "Allow", s.do(http.MethodPost, target, "").want(t, 405).header.Get("Allow"), "GET, HEAD")

		release, err := s.bridge().anonymous.fetches.Take(t.Context(), maxFetches)
		must(t, err)
		defer release()
		s.get(target).want(t, 429)
	})
}

func TestProblemsAreCountedByKind(t *testing.T) {
	files := map[string]string{}
	for i := range 150 {
		files[fmt.Sprintf("%d.json", i)] = `{"access": "private"}`
	}
	absent := newSite(t, node.Config{Listen: []string{testnet.Loopback}}, Options{})
	peers := absent.Addrs()
	must(t, absent.Close())
	scrape := func(s site, headers ...string) (series []string) {
		testkit.Eventually(t, func() error { return testnet.HasProblem(s.Node, "refused") })
		for line := range strings.Lines(s.get("/metrics", headers...).body) {
			if rest, ok := strings.CutPrefix(line, "skillnode_problems"); ok {
				series = append(series, strings.TrimSpace(rest))
			}
		}
		return series
	}
	clean, broken := newSite(t, node.Config{Peers: peers}, Options{}), newSite(t, node.Config{Peers: peers, SkillsDir: skillsDir(t, files)}, Options{})

	equal(t, "a stranger's scrape", fmt.Sprint(scrape(broken)), fmt.Sprint(scrape(clean)))
	broken.get("/metrics").want(t, 200, `{kind="refused"} 1`, `{kind="wrong_network_key"} 0`).lacks(t, `kind="file"`)
	testkit.Eventually(t, func() error {
		if got := fmt.Sprint(scrape(broken, broken.asOwner())); !strings.Contains(got, `{kind="file"} 150`) {
			return fmt.Errorf("the owner's scrape is %s", got)
		}
		return nil
	})
	manual := testkit.ReadDoc(t, "docs/reference/http.md")
	for kind := range door.Of(clean).ProblemCounts(true) {
		equal(t, kind+" is in the manual", strings.Contains(manual, "`"+kind+"`"), true)
	}
}

package httpbridge

import (
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

// model is what a site should list.
type model map[string]*skill.Descriptor

// drawChange returns an id and its new descriptor, which is nil to withdraw it.
func drawChange(t *rapid.T) (string, *skill.Descriptor) {
	id := rapid.SampledFrom(awkwardIDs).Draw(t, "id")
	access := rapid.SampledFrom([]skill.Access{skill.Public, skill.Restricted, skill.Private, ""}).Draw(t, "access")
	if access == "" {
		return id, nil
	}
	return id, descriptor(id, rapid.SampledFrom(skill.Types()).Draw(t, "type"), access)
}

func (m model) apply(t failer, s site, id string, d *skill.Descriptor) {
	if d != nil {
		m[id] = d
		s.publish(t, d)
	} else if m[id] != nil {
		delete(m, id)
		must(t, s.Withdraw(id))
	}
}

func (m model) clear(t failer, s site) {
	for id := range m {
		m.apply(t, s, id, nil)
	}
}

func TestFilterIsExactAndComplete(t *testing.T) {
	s, listed := newSite(t, node.Config{}, Options{}), model{}
	testkit.Check(t, func(t *rapid.T) {
		listed.clear(t, s)
		for range rapid.IntRange(1, 12).Draw(t, "changes") {
			id, d := drawChange(t)
			listed.apply(t, s, id, d)
			capability := rapid.SampledFrom(append(skill.Types(), "")).Draw(t, "filter")
			for _, caller := range []string{s.asOwner(), ""} {
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(listed)), func(id string) bool {
					return capability != "" && listed[id].CapabilityType != capability || caller == "" && listed[id].Access == skill.Private
				})
				s.get("/skills?type="+string(capability), caller).wantIDs(t, want...)
				index := s.get(wellKnown+"?type="+string(capability), caller)
				index.wantIDs(t, want...)
				_, err := skill.ParseIndex([]byte(index.body)) // which refuses a repeated id
				must(t, err)
			}
		}
	})
}

func TestPrivateSkillsCannotBeNoticed(t *testing.T) {
	testkit.Slow(t)
	identity := filepath.Join(t.TempDir(), "identity.key")
	_, err := store.Identity(identity, true)
	must(t, err)
	now := time.Now()
	for _, edition := range []skill.Edition{skill.BaseEdition, skill.SignedEdition} {
		t.Run(string(edition), func(t *testing.T) {
			cfg := node.Config{IdentityFile: identity, Edition: edition, PublicURL: publicURL, Now: func() time.Time { return now }}
			with, without := newSite(t, cfg, Options{}), newSite(t, cfg, Options{})
			all, open := model{}, model{}
			testkit.Check(t, func(t *rapid.T) {
				all.clear(t, with)
				open.clear(t, without)
				for range rapid.IntRange(1, 5).Draw(t, "changes") {
					id, d := drawChange(t)
					all.apply(t, with, id, d)
					if d != nil && d.Access == skill.Private {
						d = nil
					}
					open.apply(t, without, id, d)
					compareAnonymously(t, with, without, id)
				}
			})
		})
	}
}

func TestFilesThatAreNotPublicCannotBeRead(t *testing.T) {
	identity := filepath.Join(t.TempDir(), "identity.key")
	_, err := store.Identity(identity, true)
	must(t, err)
	for _, edition := range []skill.Edition{skill.BaseEdition, skill.SignedEdition} {
		var all, open testnet.Source
		start := func(src *testnet.Source) site {
			s := newSite(t, node.Config{IdentityFile: identity, Edition: edition, PublicURL: publicURL, Sources: []source.Source{src}}, Options{})
			src.Set(onlyInstructions("first", skill.Public))
			s.awaitSkills(t, 1) // from now on the node follows it
			return s
		}
		with, without := start(&all), start(&open)
		testkit.Check(t, func(t *rapid.T) {
			ids := rapid.SliceOfNDistinct(rapid.SampledFrom(awkwardIDs), 1, 3, rapid.ID).Draw(t, "ids")
			var skills []*source.Skill
			for _, id := range ids {
				access := rapid.SampledFrom([]skill.Access{skill.Public, skill.Restricted, skill.Private}).Draw(t, "access")
				skills = append(skills, onlyInstructions(id, access)) // so all list one hash
			}
			all.Set(skills...)
			open.Set(slices.DeleteFunc(slices.Clone(skills), func(s *source.Skill) bool { return s.Access == skill.Private })...)
			for _, s := range skills {
				for _, folder := range []string{skillPath(s.ID), "/peers/" + with.PeerID() + skillPath(s.ID)} {
					owners := with.get(folder+"/files/SKILL.md", with.asOwner()).want(t, 200, instructions)
					equal(t, "anyone reads it", with.get(folder+"/files/SKILL.md").body == instructions, s.Access == skill.Public)
					for _, name := range []string{"/files/SKILL.md", "/files/missing", "/native.json"} {
						for _, header := range []string{"", "If-None-Match: " + owners.header.Get("ETag")} {
							equal(t, folder+name, with.get(folder+name, header).String(), without.get(folder+name, header).String())
						}
					}
				}
			}
		})
	}
}

// viewPaths has a path for each route that is under a base.
func viewPaths(folder string) []string {
	const server = "a%2Fb"
	return []string{
		archiveIndex, "/.well-known/agent-skills/" + folder + "/skill.zip", folderIndex, "/.well-known/skills/" + folder + "/SKILL.md",
		servers, servers + "/" + server + "/versions", servers + "/" + server + "/versions/latest", "/openapi.yaml", "/.well-known/agent-card.json",
	}
}

// The skills have few names and different contents, so a private one could take a public one's name, or be its latest version.
func TestPrivateSkillsChangeNoView(t *testing.T) {
	testkit.Slow(t)
	identity := filepath.Join(t.TempDir(), "identity.key")
	_, err := store.Identity(identity, true)
	must(t, err)
	now := time.Now()
	for _, edition := range []skill.Edition{skill.BaseEdition, skill.SignedEdition} {
		var all, open testnet.Source
		start := func(src source.Source) site {
			cfg := node.Config{IdentityFile: identity, Edition: edition, PublicURL: publicURL, Sources: []source.Source{src}, Now: func() time.Time { return now }}
			return newSite(t, cfg, Options{})
		}
		with, without := start(&all), start(&open)
		testkit.Check(t, func(t *rapid.T) {
			var skills []*source.Skill
			ids := rapid.SliceOfNDistinct(rapid.SampledFrom(awkwardIDs), 1, 5, rapid.ID).Draw(t, "ids")
			for i, id := range ids {
				s := named(id, "notes", rapid.SampledFrom([]skill.Access{skill.Private, skill.Public, skill.Restricted}).Draw(t, "access"), id)
				s.Native = rapid.SampledFrom([][]byte{s.Native, serverAt("a/b", strconv.Itoa(i%2), strconv.Itoa(i)), []byte(sampleCard)}).Draw(t, "native")
				skills = append(skills, s)
			}
			all.Set(skills...)
			open.Set(slices.DeleteFunc(slices.Clone(skills), func(s *source.Skill) bool { return s.Access == skill.Private })...)
			peer := "/peers/" + with.PeerID()
			for _, base := range []string{"", "/fleet", peer, peer + skillPath(ids[0])} {
				for _, path := range append(viewPaths("notes"), servers+"?search=skill&limit=1") {
					held := "If-None-Match: " + with.get(base+path, with.asOwner()).header.Get("ETag") // what is prepared for the owner must not be reused
					equal(t, base+path, with.get(base+path, held).String(), without.get(base+path, held).String())
				}
			}
		})
	}
}

func compareAnonymously(t failer, with, without site, id string) {
	for _, target := range []string{
		wellKnown, "/skills?expand=publisher,details", "/skills?limit=1", "/skills?tag=private", "/skills?q=skill+private&limit=2",
		"/skills?id=" + url.QueryEscape(id), node.DescriptorPath(id), "/peers/" + with.PeerID() + node.DescriptorPath(id), "/status", "/network",
	} {
		with.get(target, with.asOwner()) // an answer prepared for the owner must not be reused
		equal(t, target, with.get(target).String(), without.get(target).String())
	}
	equal(t, "descriptors", with.get("/skills", offersSigned).String(), without.get("/skills", offersSigned).String())
	equal(t, "DELETE", with.do(http.MethodDelete, skillPath(id), "").String(), without.do(http.MethodDelete, skillPath(id), "").String())
}

func TestPagingThroughAChangingList(t *testing.T) {
	s, listed := newSite(t, node.Config{}, Options{}), model{}
	testkit.Check(t, func(t *rapid.T) {
		for _, id := range awkwardIDs {
			listed.apply(t, s, id, public(id))
		}
		stayed, seen := maps.Clone(listed), map[string]int{}
		query := url.Values{"limit": {strconv.Itoa(rapid.IntRange(1, 6).Draw(t, "limit"))}}
		for more := true; more; {
			page := s.get("/skills?" + query.Encode()).list(t)
			for _, id := range page.ids() {
				seen[id]++
				equal(t, "the times that "+id+" was listed", seen[id], 1)
			}
			id, d := drawChange(t)
			if listed.apply(t, s, id, d); d == nil || d.Access == skill.Private {
				delete(stayed, id)
			}
			query.Set("cursor", page.NextCursor)
			more = page.NextCursor != ""
		}
		for id := range stayed {
			equal(t, "the times that "+id+" was listed", seen[id], 1)
		}
	})
}

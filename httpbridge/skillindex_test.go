package httpbridge

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

const (
	archiveIndex = "/.well-known/agent-skills/index.json"
	folderIndex  = "/.well-known/skills/index.json"
)

type skillIndex struct {
	Skills []struct {
		Name        string   `json:"name"`
		Description string   `json:"description"`
		URL         string   `json:"url"`
		Digest      string   `json:"digest"`
		Files       []string `json:"files"`
		Version     string   `json:"version"`
	} `json:"skills"`
}

// named returns an Agent Skill with a SKILL.md, and any more files as path and contents.
func named(id, name string, access skill.Access, text string, more ...string) *source.Skill {
	files := map[string]string{"SKILL.md": text}
	for pair := range slices.Chunk(more, 2) {
		files[pair[0]] = pair[1]
	}
	s := testnet.AgentSkill(id, access, files)
	s.Native = []byte(strings.Replace(string(s.Native), `"name":"notes"`, fmt.Sprintf(`"name":%q`, name), 1))
	return s
}

func (s site) names(t failer, target string, headers ...string) string {
	t.Helper()
	var names []string
	for _, entry := range decode[skillIndex](t, s.get(target, headers...).want(t, 200)).Skills {
		names = append(names, entry.Name)
	}
	return strings.Join(names, " ")
}

func (s site) wantOffered(t failer, base, names string, headers ...string) {
	t.Helper()
	equal(t, base+archiveIndex, s.names(t, base+archiveIndex, headers...), names)
	equal(t, base+folderIndex, s.names(t, base+folderIndex, headers...), names)
}

func siteOf(n *node.Node) site { return site{n, New(n, Options{})} }

func TestEachBaseHoldsItsOwnPart(t *testing.T) {
	offering := func(name string, cfg node.Config) node.Config {
		return withFiles(cfg, named("a/"+name, name, skill.Public, name))
	}
	stranger := testnet.Start(t, offering("strange", node.Config{}))
	friend := testnet.Start(t, withFiles(node.Config{}, named("a/b", "friendly", skill.Public, "1"), named("c", "kind", skill.Public, "2")), stranger)
	open := siteOf(testnet.Start(t, offering("own", node.Config{}), stranger))
	open.awaitSkills(t, 4)
	open.wantOffered(t, "", "own")
	open.wantOffered(t, "/fleet", "own")
	open.wantOffered(t, "/peers/"+friend.PeerID(), "friendly kind")
	open.wantOffered(t, "/peers/"+friend.PeerID()+"/skills/a%2Fb", "friendly")
	open.get("/fleet/.well-known/skills/strange/SKILL.md").want(t, 404)
	open.get("/fleet/.well-known/agent-skills/strange/skill.zip").want(t, 404)
	open.get("/peers/"+friend.PeerID()+"/skills/none"+folderIndex).want(t, 404)
	open.get("/peers/nobody"+folderIndex).want(t, 400, "peer id")

	choosy := siteOf(testnet.Start(t, offering("mine", node.Config{AllowPublishers: []string{friend.PeerID()}}), stranger, friend))
	choosy.awaitSkills(t, 3)
	choosy.wantOffered(t, "", "mine")
	choosy.wantOffered(t, "/fleet", "friendly kind mine")

	closed := node.Config{NetworkKey: node.NewNetworkKey()}
	member := testnet.Start(t, offering("theirs", closed), testnet.Start(t, closed))
	n := testnet.Start(t, offering("ours", closed), member)
	guarded := site{n, New(n, Options{RequireToken: true})}
	guarded.awaitSkills(t, 2)
	site{n, New(n, Options{RequireToken: true, PublicIndex: true})}.wantOffered(t, "", "ours")
	guarded.wantOffered(t, "/fleet", "ours theirs", guarded.asOwner())
	for _, base := range []string{"", "/fleet", "/peers/" + member.PeerID(), "/peers/" + member.PeerID() + "/skills/a%2Ftheirs"} {
		for _, path := range viewPaths("theirs")[:8] {
			equal(t, base+path, guarded.get(base+path).status, 401)
		}
	}
}

func TestArchivesAndFilesAreWhatTheIndexesSay(t *testing.T) {
	long := strings.Repeat("folder/", 40) + "翻訳 a.txt"
	notes := named("notes", "notes", skill.Public, instructions, long, "long", "descriptor.json", "{}")
	notes.Native = []byte(strings.Replace(string(notes.Native), `"path":"descriptor.json"`, `"executable":true,"path":"descriptor.json"`, 1))
	var src testnet.Source
	src.Set(notes)
	far, near := newPair(t, node.Config{Sources: []source.Source{&src}}, node.Config{})
	near.awaitSkills(t, 1)

	base := "/peers/" + far.PeerID() + "/skills/notes"
	equal(t, "a peer's index", near.get(base+archiveIndex).body, far.get(archiveIndex).body)
	entry := decode[skillIndex](t, near.get(base+archiveIndex)).Skills[0]
	data := near.get(base+"/.well-known/agent-skills/"+entry.URL).want(t, 200).body
	equal(t, "the digest", fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(data))), entry.Digest)
	archive, err := zip.NewReader(strings.NewReader(data), int64(len(data)))
	must(t, err)
	listed := decode[skillIndex](t, near.get(base+folderIndex)).Skills[0]
	equal(t, "the files", strings.Join(listed.Files, " "), "SKILL.md descriptor.json "+long)
	for path, want := range map[string]string{"SKILL.md": instructions, long: "long", "descriptor.json": "{}"} {
		packed, err := fs.ReadFile(archive, path)
		must(t, err)
		equal(t, path+" in the archive", string(packed), want)
		equal(t, path, near.get(base+"/.well-known/skills/notes/"+strings.ReplaceAll(path, " ", "%20")).want(t, 200).body, want)
	}
	equal(t, "the modes", fmt.Sprint(archive.File[0].Mode(), archive.File[1].Mode()), "-rw-r--r-- -rwxr-xr-x")
	near.get(base+"/.well-known/skills/notes/none").want(t, 404)

	src.Set(testnet.AgentSkill("notes", skill.Public, map[string]string{"skill.md": "edited"}))
	testkit.Eventually(t, func() error {
		if strings.Contains(near.get(base+archiveIndex).body, entry.Digest) {
			return fmt.Errorf("the digest is still %s", entry.Digest)
		}
		return nil
	})
	near.get(base+folderIndex).want(t, 200, `"files":["SKILL.md"]`).lacks(t, listed.Version)
	near.get(base+"/.well-known/skills/notes/SKILL.md").want(t, 200, "edited")
}

func TestNoSkillIsLostToItsNameOrDescription(t *testing.T) {
	var skills []*source.Skill
	for i, name := range []string{"PDF Tools", "pdf-tools", "pdf_tools", "Only_Odd", "翻訳", "要約", "--", strings.Repeat("a", 56) + "-" + strings.Repeat("b", 20)} {
		skills = append(skills, named(fmt.Sprint("id", i), name, skill.Public, name))
	}
	skills[3].Description = "x" + strings.Repeat("😀", 600)
	s := newSite(t, withFiles(node.Config{}, append(skills, named("dots", "dots", skill.Public, "", "a..b", "1"))...), Options{})
	index := decode[skillIndex](t, s.get(folderIndex).lacks(t, "dots")).Skills
	equal(t, "the number of skills", len(index), len(skills))
	texts := map[string]bool{}
	for _, entry := range index {
		equal(t, entry.Name+" is valid", regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`).MatchString(entry.Name) && len(entry.Name) <= 64, true)
		texts[s.get("/.well-known/skills/"+entry.Name+"/SKILL.md").want(t, 200).body] = true
	}
	equal(t, "the number that can be read", len(texts), len(skills))
	equal(t, "the skill with the valid name", s.get("/.well-known/skills/pdf-tools/SKILL.md").body, "pdf-tools")
	s.get(archiveIndex).want(t, 200, `"name":"dots"`, `"name":"only-odd"`, `"x`+strings.Repeat("😀", 511)+`"`)
}

// hookedFS calls before as each file is opened.
type hookedFS struct {
	fs.FS
	before func() error
}

func (h hookedFS) Open(name string) (fs.File, error) {
	if err := h.before(); err != nil {
		return nil, err
	}
	return h.FS.Open(name)
}

func TestAnIndexReadsFilesOnce(t *testing.T) {
	notes, opened := named("notes", "notes", skill.Public, instructions), new(atomic.Int64)
	notes.Files = hookedFS{notes.Files, func() error {
		opened.Add(1)
		return nil
	}}
	s := newSite(t, withFiles(node.Config{}, notes), Options{})
	s.wantOffered(t, "", "notes")
	before := opened.Load()
	s.publish(t, public("other"))
	s.wantOffered(t, "/fleet", "notes", s.asOwner())
	equal(t, "the files opened", opened.Load(), before)
}

func TestADisputedNameIsLeftOutAndReported(t *testing.T) {
	key := node.NewNetworkKey()
	member := func(text string, access skill.Access) node.Config {
		return withFiles(node.Config{NetworkKey: key},
			named("same", "same", skill.Public, "one"), named("id-"+text, "disputed", skill.Public, text), named("hidden", "hidden", access, text))
	}
	far, near := newPair(t, member("far", skill.Public), member("near", skill.Private))
	near.awaitSkills(t, 5)
	near.wantOffered(t, "/fleet", "hidden same")
	near.wantOffered(t, "/fleet", "same", near.asOwner())
	near.wantOffered(t, "/peers/"+far.PeerID(), "disputed hidden same")
	near.get("/fleet/.well-known/skills/disputed/SKILL.md").want(t, 404)
	near.get("/status", near.asOwner()).want(t, 200, `"kind":"disputed_name","subject":"disputed"`, far.PeerID()).lacks(t, `"subject":"same"`)
	near.get("/status").lacks(t, "disputed", "hidden")
}

func TestOnlyWhatCanBeDownloadedIsOffered(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		mock := testnet.NewMock(t)
		trusted := mock.Add(node.Config{})
		other := mock.Add(node.Config{}, trusted)
		var skills []*source.Skill
		for _, access := range []skill.Access{skill.Public, skill.Restricted, skill.Private} {
			skills = append(skills, named(string(access), string(access), access, string(access)))
		}
		owner := mock.Add(withFiles(node.Config{ShareWith: []string{trusted.ID()}}, skills...), trusted)
		time.Sleep(time.Minute)
		for machine, names := range map[*testnet.Machine]string{owner: "private public restricted", trusted: "private public restricted", other: "public"} {
			s := siteOf(machine.Node)
			s.wantOffered(t, "/peers/"+owner.ID(), names, s.asOwner())
			s.wantOffered(t, "/peers/"+owner.ID(), "public")
			s.get("/peers/"+owner.ID()+"/.well-known/agent-skills/restricted/skill.zip").want(t, 404)
		}
	})
}

func TestASlowSkillIsNotPassedOver(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		var delay atomic.Int64
		var broken atomic.Bool
		delayed := func(name string) *source.Skill {
			s := named(name, name, skill.Public, name)
			s.Files = hookedFS{s.Files, func() error {
				time.Sleep(time.Duration(delay.Load()))
				if broken.Load() {
					return fs.ErrNotExist
				}
				return nil
			}}
			return s
		}
		var src testnet.Source
		src.Set(delayed("slow"), named("quick", "quick", skill.Public, "quick"))
		s := siteOf(testnet.NewMock(t).Add(node.Config{Sources: []source.Source{&src}}).Node)
		delay.Store(int64(5 * time.Second))
		broken.Store(true)
		s.get(archiveIndex).want(t, 503, "does not have all")
		time.Sleep(time.Minute)
		broken.Store(false)
		s.get(archiveIndex).want(t, 503, "does not have all")
		s.get("/.well-known/agent-skills/quick/skill.zip").want(t, 200)
		time.Sleep(time.Minute)
		s.get(archiveIndex).want(t, 200, "quick", "slow")
	})
}

func TestANodeThatMayLackSkillsDoesNotPassThemForDeleted(t *testing.T) {
	for _, light := range []bool{false, true} {
		closed := node.Config{NetworkKey: node.NewNetworkKey()}
		publisher := testnet.Start(t, withFiles(closed, named("notes", "notes", skill.Public, "1")))
		closed.Peers, closed.Light = publisher.Addrs(), light
		must(t, publisher.Close())
		s := newSite(t, closed, Options{})
		for _, base := range []string{"/fleet", "/peers/" + publisher.PeerID(), "/peers/" + publisher.PeerID() + "/skills/notes"} {
			for _, path := range viewPaths("notes")[:7] {
				if got := s.get(base + path).status; got != 503 && (!light || got != 502) {
					t.Errorf("%s answers %d on a node that is light: %t", base+path, got, light)
				}
			}
		}
		s.wantOffered(t, "", "")
	}
}

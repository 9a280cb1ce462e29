package history

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/skill"
)

type fixture struct {
	*testing.T
	*History
}

func newFixture(t *testing.T, budget int) *fixture {
	clock := time.Now()
	tick := func() time.Time {
		clock = clock.Add(time.Second)
		return clock
	}
	return &fixture{t, New(t.TempDir(), budget, tick)}
}

func (f *fixture) restart() { f.History = New(f.dir, f.budget, f.now) }

func skillWith(id string, access skill.Access, texts ...string) Skill {
	s, byHash := Skill{ID: id, Access: access}, map[skill.Digest][]byte{}
	for i, text := range texts {
		hash := sha256.Sum256([]byte(text))
		s.Files = append(s.Files, skill.File{Path: fmt.Sprint(i), Size: len(text), SHA256: hash})
		byHash[hash] = []byte(text)
	}
	s.Read = func(f skill.File) []byte { return byHash[f.SHA256] }
	return s
}

func (f *fixture) apply(removed []string, added ...Skill) {
	f.Helper()
	if err := f.Apply(removed, added); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) list(id string, texts ...string) {
	f.Helper()
	f.apply([]string{id}, skillWith(id, skill.Public, texts...))
}

func (f *fixture) gives(id string, access skill.Access, text string) bool {
	return string(f.Read(id, access, sha256.Sum256([]byte(text)))) == text
}

func (f *fixture) wantKept(id string, texts ...string) {
	f.Helper()
	for _, text := range texts {
		if !f.gives(id, skill.Public, text) {
			f.Errorf("%s lacks %.20q", id, text)
		}
	}
}

func (f *fixture) wantDeleted(texts ...string) {
	f.Helper()
	err := filepath.WalkDir(f.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		for _, text := range texts {
			if string(data) == text {
				f.Errorf("%.20q is still on disk", text)
			}
		}
		return err
	})
	testkit.WantEqual(f.T, "the walk", err, nil)
}

func TestTheLastVersionsAreKept(t *testing.T) {
	f := newFixture(t, Budget)
	for i := range MaxEarlier + 2 {
		f.list("a", "shared", fmt.Sprint("v", i))
		f.restart()
		f.list("a", "shared", fmt.Sprint("v", i)) // a start is no new version
	}
	f.wantKept("a", "shared", "v1", "v11")
	f.wantDeleted("v0")

	f.list("a", "shared", "v1") // nor is going back
	f.wantKept("a", "v1", "v2")
}

func TestAFileIsFoundOnlyThroughItsSkillAndAccess(t *testing.T) {
	f := newFixture(t, Budget)
	f.apply(nil, skillWith("a", skill.Private, "secret"), skillWith("b", skill.Public, "open"))
	testkit.WantEqual(t, "who gives it",
		[]bool{f.gives("a", skill.Private, "secret"), f.gives("a", skill.Public, "secret"), f.gives("b", skill.Public, "secret")},
		[]bool{true, false, false})

	f.list("a", "cleaned")
	f.apply([]string{"b"})
	f.wantKept("a", "cleaned")
	f.wantDeleted("secret", "open")
}

func TestANewMajorVersionInherits(t *testing.T) {
	f := newFixture(t, Budget)
	f.list("a-v1", "one")
	f.apply([]string{"a-v1"}, skillWith("a-v2", skill.Public, "two"))
	f.restart()
	f.list("a-v3", "three")
	testkit.WantEqual(t, "the error", f.ForgetUnlisted(), nil)
	f.wantKept("a-v3", "one", "two", "three")

	f.apply([]string{"a-v3"}, skillWith("a-v4", skill.Restricted, "four"))
	f.wantDeleted("one", "two", "three")
}

func TestWhatWasWithdrawnWhileStoppedIsDeleted(t *testing.T) {
	f := newFixture(t, Budget)
	f.list("early", "1")
	f.list("late", "2")
	f.list("gone", "3")
	f.list("damaged", "4")
	testkit.Tree{indexName: "{"}.Write(t, string(f.folderOf("damaged")))
	f.restart()
	f.list("early", "1+")
	f.list("late", "2+")
	testkit.WantEqual(t, "the error", f.ForgetUnlisted(), nil)
	f.wantKept("early", "1")
	f.wantKept("late", "2")
	f.wantDeleted("3", "4")
}

func TestTheOldestGiveWayToTheBudget(t *testing.T) {
	large := func(letter string) string { return strings.Repeat(letter, 10<<10) }
	f := newFixture(t, 25<<10)
	f.list("a", large("1"))
	f.list("b", large("2"))
	f.list("b", large("3"))
	f.list("a", large("4"))
	f.wantKept("a", large("1"))
	f.list("b", large("5"))
	f.wantDeleted(large("1"))
	f.wantKept("a", large("4"))
	f.wantKept("b", large("2"), large("3"), large("5"))
}

func TestOnlyWholeAndTrueVersionsAreGiven(t *testing.T) {
	f := newFixture(t, Budget)
	f.list("a", "first", "torn")
	overtaken := skillWith("a", skill.Public, "half")
	overtaken.Files = skillWith("a", skill.Public, "half", "edited meanwhile").Files
	f.apply([]string{"a"}, overtaken)
	f.wantKept("a", "first")
	f.wantDeleted("half")

	torn := skill.Digest(sha256.Sum256([]byte("torn")))
	testkit.Tree{torn.String(): "tor\x00"}.Write(t, string(f.folderOf("a")))
	testkit.WantEqual(t, "a damaged file is given", f.Read("a", skill.Public, torn) != nil, false)
}

package folder

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/skill"
)

func TestRead(t *testing.T) {
	public, private := descriptor("a", "public"), descriptor("a", "private")
	type files map[string]string
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"nested, any case":   {files{"x/y.json/A.JSON": public, "i.json": index("public", "b")}, "a:public b:public"},
		"passed over":        {files{".a.json": public, ".git/a.json": public, "a.json~": public, "lost+found/a.json": public}, ""},
		"the rest carry on":  {files{"a.json": public, "b.json": "{"}, "a:public ?b.json"},
		"one id twice":       {files{"a.json": public, "b.json": public}, "a!a.json ?a.json ?b.json"},
		"access differs":     {files{"a.json": public, "i.json": index("private", "a", "b")}, "a!a.json b:private ?a.json ?i.json"},
		"indexes agree":      {files{"i.json": index("public", "a"), "j.json": index("public", "a")}, "a:public"},
		"indexes disagree":   {files{"i.json": index("public", "a"), "j.json": index("private", "a")}, "a!i.json ?i.json ?j.json"},
		"invalid claimant":   {files{"a.json": descriptor("a", "Private"), "i.json": index("public", "a")}, "a!a.json ?a.json ?i.json"},
		"malformed claimant": {files{"a.json": public, "b.json": "// draft\n" + private}, "a!b.json ?a.json ?b.json"},
		"invalid index":      {files{"a.json": public, "i.json": index("private", "a", "b") + ","}, "a!i.json b!i.json ?a.json ?i.json"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			for name, text := range c.files {
				s.write(name, text)
			}
			if got, err := Read(s.dir); err != nil || summary(got) != c.want {
				t.Errorf("got %q, %v; want %q", summary(got), err, c.want)
			}
		})
	}
}

func TestAnEntryAndADescriptorAreOneSkill(t *testing.T) {
	s := newSandbox(t)
	s.write("sub/a.json", descriptor("a", "public"))
	s.write("index.json", index("public", "a"))
	c, err := Read(s.dir)
	s.must(err)
	a := c.Skills["a"]
	if a.Name != "From the descriptor" || a.DescriptorURL != "https://example.com/d.json" || a.Path != "sub/a.json" || a.Descriptor == nil {
		t.Errorf("got %+v", a)
	}
}

func TestLinksLeadToFilesButNotIntoOtherTreesOrLoops(t *testing.T) {
	s := newSandbox(t)
	s.write("elsewhere/a.txt", descriptor("a", "public"))
	s.write("elsewhere/b.json", descriptor("b", "public"))
	s.link("skills/a.json", "../elsewhere/a.txt")
	s.link("skills/tree", "../elsewhere")
	s.link("skills/dangling.json", "nowhere")
	s.link("skills/..data", ".")
	s.link("skills/loop", "..data/.")
	if got, err := Read(s.path("skills")); err != nil || summary(got) != "a:public ?dangling.json" {
		t.Errorf("got %q, %v", summary(got), err)
	}
}

func TestAFileTooLargeIsAProblem(t *testing.T) {
	s := newSandbox(t)
	s.write("big.json", "")
	s.must(os.Truncate(s.path("big.json"), skill.MaxFileSize+1))
	if got, err := Read(s.dir); err != nil || len(got.Problems) != 1 || !errors.Is(got.Problems[0].Err, skill.ErrTooLarge) {
		t.Errorf("got %v, %v", got.Problems, err)
	}
}

func TestWhatIsNoFolderIsAnError(t *testing.T) {
	s := newSandbox(t)
	s.write("a.json", descriptor("a", "public"))
	if _, err := NewWatcher(s.path("missing")).Load(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	if _, err := Read(s.path("a.json")); err == nil || !strings.Contains(err.Error(), "not a folder") {
		t.Errorf("got %v", err)
	}
}

func TestExamplesAreValidAndShowEveryTypeAndAccess(t *testing.T) {
	c, err := Read(filepath.Join(testkit.Root(), "examples", "skills"))
	if err != nil || len(c.Problems) > 0 {
		t.Fatal(err, c.Problems)
	}
	types, levels := map[skill.Type]bool{}, map[skill.Access]bool{}
	for _, s := range c.Skills {
		types[s.CapabilityType], levels[s.Access] = true, true
	}
	if len(types) != len(skill.Types()) || len(levels) != 3 {
		t.Errorf("they show only %v and %v", types, levels)
	}
}

func TestClaimedIDs(t *testing.T) {
	got := claimedIDs([]byte(`{"ID" : "a:\u0062", id:'c', “id”: “d”, "fay_id": "no", "kid": "no", "id": 7, "id": "cut sh`))
	if want := []string{"a:b", "c", "d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzClaimedIDs(f *testing.F) {
	f.Add([]byte(index("public", "a", "b")))
	f.Add([]byte(`id:“`))
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, id := range claimedIDs(text) {
			if err := skill.ValidateID(id); err != nil {
				t.Fatal(err)
			}
		}
	})
}

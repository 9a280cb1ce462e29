package skill_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/skill"
)

func listed(path string, size int) string {
	quoted, _ := json.Marshal(path)
	return fmt.Sprintf(`{"path":%s,"size":%d,"sha256":"%x"}`, quoted, size, sha256.Sum256(make([]byte, min(max(size, 0), 99))))
}

func manifestOf(files ...string) string {
	return `{"protocol":"agent-skills","name":"notes","files":[` + strings.Join(files, ",") + `]}`
}

func manifestWith(paths ...string) string {
	files := []string{listed("SKILL.md", 5)}
	for _, path := range paths {
		files = append(files, listed(path, 0))
	}
	return manifestOf(files...)
}

func numbered(count int) (paths []string) {
	for i := range count {
		paths = append(paths, fmt.Sprint("f", i))
	}
	return paths
}

func TestManifestIsRead(t *testing.T) {
	for _, text := range []string{
		manifestWith("scripts/run.sh", "scripts/lib/a b.py", "références/日本語.md", "console.txt", "notes~", "100%#.txt", "sub/SKILL.md"),
		manifestWith(numbered(skill.MaxSkillFiles - 1)...),
		manifestOf(listed("skill.md", 5), listed("big", skill.MaxSkillBytes-5)),
	} {
		n, _, err := skill.ParseNative([]byte(text))
		if err != nil {
			t.Fatalf("%.200s: %v", text, err)
		}
		if f := n.Instructions(); !f.Matches(make([]byte, 5)) || f.Matches([]byte("other")) {
			t.Errorf("the instructions are %+v", f)
		}
	}
}

func TestManifestIsRefused(t *testing.T) {
	refusals := map[string][]string{
		`"." or ".."`:          {manifestWith("../x"), manifestWith("a/../b"), manifestWith("./a"), strings.Replace(manifestWith(), "notes", "..", 1)},
		"absolute":             {manifestWith("/etc/x"), manifestWith("//host/share")},
		"is empty":             {manifestWith(""), manifestWith("a//b"), manifestWith("a/"), strings.Replace(manifestWith(), "notes", "", 1)},
		"hidden":               {manifestWith(".env"), manifestWith("a/.git/config")},
		"does not allow":       {manifestWith(`a\b`), manifestWith("C:/x"), manifestWith("a:stream"), strings.Replace(manifestWith(), "notes", "a/b", 1)},
		"reserved":             {manifestWith("NUL"), manifestWith("a/con.txt"), manifestWith("com1 .tar.gz"), manifestWith("GIT~1/config")},
		"dot or a space":       {manifestWith("a."), manifestWith("a /b")},
		"control":              {manifestWith("a\x00"), manifestWith("a\nb"), manifestWith("\u200c.git/x")},
		"longer than":          {manifestWith(strings.Repeat("a", 256)), manifestWith(strings.Repeat("a/", 512) + "a")},
		"only in case":         {manifestWith("skill.md"), manifestWith("A/x", "a/y"), manifestWith("\u00e9", "e\u0301"), manifestWith("i", "\u0131")},
		"a file and a folder":  {manifestWith("a", "a/b"), manifestWith("a/b", "a")},
		"twice":                {manifestWith("a", "a")},
		"no SKILL.md":          {manifestOf(), manifestOf(listed("a/SKILL.md", 1)), manifestOf(listed("Skill.MD", 1))},
		"the limit is 512":     {manifestWith(numbered(skill.MaxSkillFiles)...)},
		"the limit is 16 MiB":  {manifestOf(listed("SKILL.md", 1<<30)), manifestOf(listed("SKILL.md", 1), listed("a", skill.MaxSkillBytes))},
		"does not go with":     {manifestOf(listed("SKILL.md", -1)), manifestOf(listed("SKILL.md", 100), listed("a", 101))},
		"has no sha256":        {manifestOf(`{"path":"SKILL.md","size":1}`)},
		"lower-case hex":       {manifestOf(`{"path":"SKILL.md","size":1,"sha256":"ab"}`)},
		"must be a list":       {`{"protocol":"agent-skills","name":"a","files":7}`},
		"must be a whole numb": {manifestOf(`{"path":"SKILL.md","size":1.5}`)},
	}
	for want, texts := range refusals {
		for _, text := range texts {
			_, _, err := skill.ParseNative([]byte(text))
			if _, ok := errors.AsType[*skill.ValidationError](err); !ok || !strings.Contains(err.Error(), want) {
				t.Errorf("%.300s: got %v, want %q", text, err, want)
			}
		}
	}
}

func FuzzManifest(f *testing.F) {
	f.Add([]byte(manifestWith("scripts/run.sh", "é/x")))
	f.Add([]byte(manifestWith("a/../b", `C:\x`, "A", "a")))
	f.Fuzz(func(t *testing.T, data []byte) {
		n, _, err := skill.ParseNative(data)
		if err != nil || n.Protocol != skill.AgentSkills {
			return
		}
		total, seen := 0, map[string]bool{}
		for _, file := range n.Files {
			path, lower := n.Name+"/"+file.Path, strings.ToUpper(file.Path)
			if !fs.ValidPath(path) || !filepath.IsLocal(path) || strings.ContainsAny(path, "\\:\x00") || strings.Contains("/"+path, "/.") || seen[lower] || file.Size < 0 {
				t.Fatalf("accepted %q: %+v", n.Name, file)
			}
			total, seen[lower] = total+file.Size, true
		}
		if total > skill.MaxSkillBytes || len(n.Files) > skill.MaxSkillFiles || !seen["SKILL.MD"] {
			t.Fatalf("accepted %d bytes in %v", total, seen)
		}
		encoded, _ := json.Marshal(n)
		if again, _, err := skill.ParseNative(encoded); err != nil || !reflect.DeepEqual(again.Files, n.Files) {
			t.Fatalf("%s is not read back: %v", encoded, err)
		}
	})
}

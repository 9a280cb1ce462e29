package skillnode_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*?)\r?$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

func anchorsIn(page []byte) (anchors []string) {
	for _, match := range heading.FindAllSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(match[1])), ""), " ", "-"))
	}
	return anchors
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/reference/*.md", "examples/*/README.md"} {
		found, _ := filepath.Glob(pattern) // the patterns are valid
		if len(found) == 0 {
			t.Errorf("no page matches %s", pattern)
		}
		pages = append(pages, found...)
	}
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range link.FindAllStringSubmatch(string(text), -1) {
			target, anchor := filepath.Join(filepath.Dir(page), match[1]), match[2]
			if match[1] == "" {
				target = page
			}
			_, err := os.Stat(target)
			contents, _ := os.ReadFile(target) // a folder has no anchors
			if err != nil || anchor != "" && !slices.Contains(anchorsIn(contents), anchor) {
				t.Errorf("%s: %s leads nowhere", page, match[0][1:])
			}
		}
	}
}

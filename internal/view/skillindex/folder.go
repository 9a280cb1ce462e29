package skillindex

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/internal/view/offer"
	"github.com/skillnode/skillnode/skill"
)

// Clients pass over an entry that exceeds these.
const (
	maxName        = 64
	maxDescription = 1024 // as JavaScript counts
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// folder is an Agent Skill as clients get it.
type folder = offer.Offer[[]file]

type file struct {
	skill.File
	served string // its path for clients
}

func offerOf(native *skill.Native) (folder, bool) {
	f := folder{Name: validName(native.Name)}
	f.Adapted = f.Name != native.Name
	for _, listed := range native.Files {
		f.Item = append(f.Item, file{listed, listed.Path})
	}
	f.Item[slices.Index(native.Files, native.Instructions())].served = skill.InstructionsPath
	slices.SortFunc(f.Item, func(a, b file) int { return cmp.Compare(a.served, b.served) })
	hash := sha256.New()
	for _, file := range f.Item {
		fmt.Fprintf(hash, "%q %s %t\n", file.served, file.SHA256, file.Executable)
	}
	hash.Sum(f.Content[:0])
	return f, true
}

// validName returns the nearest name that the format allows. Where that loses letters, a mark keeps it apart from others.
func validName(name string) string {
	valid := strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
	if valid == "" || len(valid) > maxName || utf8.RuneCountInString(name) < len(name) {
		return offer.Marked(cmp.Or(valid, "skill"), name, maxName)
	}
	return valid
}

func descriptionOf(f folder) string {
	text, length := cmp.Or(f.Skills[0].Description, f.Name), 0
	for i, r := range text {
		length += utf16.RuneLen(r)
		if length > maxDescription {
			return text[:i]
		}
	}
	return text
}

// checkShared fails for a skill whose publisher keeps its files from this node. Only asking for one shows that.
func checkShared(ctx context.Context, r *view.NodeReader, f folder) error {
	if f.Skills[0].Access == skill.Public {
		return nil
	}
	main, _ := fileAt(f, skill.InstructionsPath)
	_, err := r.FileDocument(f.Skills[0], main.File).ReadFile(ctx)
	return err
}

func fileAt(f folder, path string) (file, bool) {
	i := slices.IndexFunc(f.Item, func(file file) bool { return file.served == path })
	if i < 0 {
		return file{}, false
	}
	return f.Item[i], true
}

package skill

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// The limits on one Agent Skill.
const (
	MaxSkillFiles = 512
	MaxSkillBytes = 16 << 20 // of all its files together

	maxPathSize    = 1024
	maxSegmentSize = 255 // of most file systems
)

// AgentSkillEndpoint is the endpoint URL in an Agent Skill's descriptor, as it is published.
// A bridge puts its own URL of the skill's SKILL.md in its place.
const AgentSkillEndpoint = "agent-skill:" + InstructionsPath

// InstructionsPath is the path of an Agent Skill's main file.
const InstructionsPath = "SKILL.md"

// WithInstructionsAt returns a descriptor's JSON with url in place of AgentSkillEndpoint.
// One that has another endpoint, or a proof, is returned as it is.
func WithInstructionsAt(descriptor []byte, url string) []byte {
	d, err := decodeDescriptor(descriptor)
	if err != nil || d.Endpoint.URL != AgentSkillEndpoint || d.Proof != nil {
		return descriptor
	}
	d.Endpoint.URL = url
	return d.JSON()
}

// File is one file of an Agent Skill.
type File struct {
	Path       string `json:"path"` // slash-separated, under the skill's folder
	Size       int    `json:"size"`
	SHA256     Digest `json:"sha256"`
	Executable bool   `json:"executable,omitzero"`
}

// Matches reports whether data is the file's contents.
func (f File) Matches(data []byte) bool {
	return len(data) == f.Size && sha256.Sum256(data) == f.SHA256
}

// Digest is a SHA-256. As text it is 64 lower-case hex digits.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText implements encoding.TextMarshaler.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Digest) UnmarshalText(text []byte) error {
	decoded, _ := hex.AppendDecode(nil, text) // a failure shows in the comparison
	copy(d[:], decoded)
	if d.String() != string(text) {
		return errors.New("a SHA-256 is 64 lower-case hex digits")
	}
	return nil
}

// File returns the Agent Skill's file that has a path. InstructionsPath also finds a skill.md.
func (n *Native) File(path string) (File, bool) {
	i := slices.IndexFunc(n.Files, func(f File) bool { return f.Path == path || path == InstructionsPath && f.Path == "skill.md" })
	if i < 0 {
		return File{}, false
	}
	return n.Files[i], true
}

// FileWithHash returns a file of the Agent Skill that has those contents.
func (n *Native) FileWithHash(hash Digest) (File, bool) {
	i := slices.IndexFunc(n.Files, func(f File) bool { return f.SHA256 == hash })
	if i < 0 {
		return File{}, false
	}
	return n.Files[i], true
}

// Instructions returns the Agent Skill's SKILL.md, in either spelling.
func (n *Native) Instructions() File {
	f, _ := n.File(InstructionsPath)
	return f
}

// FileBytes returns the size of all the files together.
func (n *Native) FileBytes() (total int) {
	for _, f := range n.Files {
		total += f.Size
	}
	return total
}

// CheckManifest holds an Agent Skill to what can be written, as it is listed, on every common file system.
func (n *Native) CheckManifest() error {
	if err := checkSegment(n.Name); err != nil {
		return manifestFault("/name", "the name of a folder", n.Name, "the name %q %v", clip(n.Name), err)
	}
	if len(n.Files) > MaxSkillFiles {
		return invalid(ErrTooLarge, Fault{
			Path: "/files", Message: fmt.Sprintf("the skill has %d files and the limit is %d; remove some", len(n.Files), MaxSkillFiles),
			Expected: fmt.Sprintf("at most %d files", MaxSkillFiles), Actual: fmt.Sprintf("%d files", len(n.Files)),
		})
	}
	var total int64
	names, sizes := nameSet{}, map[Digest]int{sha256.Sum256(nil): 0}
	for i, f := range n.Files {
		at := fmt.Sprintf("/files/%d", i)
		err := CheckFilePath(f.Path)
		if err == nil {
			err = names.add(f.Path)
		}
		size, seen := sizes[f.SHA256]
		switch {
		case err != nil:
			return manifestFault(at+"/path", "a portable relative path", f.Path, "%v", err)
		case f.SHA256 == Digest{}:
			return manifestFault(at+"/sha256", "64 lower-case hex digits", "nothing", "%q has no sha256", clip(f.Path))
		case f.Size > MaxSkillBytes:
			return tooLarge(at+"/size", fmt.Sprintf("file %q", clip(f.Path)), int64(f.Size), MaxSkillBytes)
		case f.Size < 0, seen && size != f.Size, !seen && f.Size == 0:
			return manifestFault(at+"/size", "the file's size in bytes", fmt.Sprint(f.Size), "the size of %q does not go with its sha256", clip(f.Path))
		}
		sizes[f.SHA256], total = f.Size, total+int64(f.Size)
	}
	if total > MaxSkillBytes {
		return tooLarge("/files", "skill", total, MaxSkillBytes)
	}
	if n.Instructions().Path == "" {
		return manifestFault("/files", "a file with the path SKILL.md", "none", "the skill has no SKILL.md")
	}
	return nil
}

func manifestFault(path, expected, actual, format string, args ...any) error {
	return invalid(nil, Fault{Path: path, Message: fmt.Sprintf(format, args...), Expected: expected, Actual: clip(actual)})
}

// CheckFilePath says why an Agent Skill may not have a file with that path.
func CheckFilePath(path string) error {
	if len(path) > maxPathSize {
		return fmt.Errorf("the path %q is longer than %d bytes; shorten it", clip(path), maxPathSize)
	}
	if strings.HasPrefix(path, "/") {
		return fmt.Errorf("the path %q is absolute; make it relative to the skill's folder", clip(path))
	}
	for segment := range strings.SplitSeq(path, "/") {
		if err := checkSegment(segment); err != nil {
			return fmt.Errorf("the path %q has a name that %w; rename it", clip(path), err)
		}
	}
	return nil
}

var (
	// Windows opens a device for these names, whatever their extension.
	deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)
	// On Windows such a name may be the alias of another file, as GIT~1 is of .git.
	shortName = regexp.MustCompile(`^[^.]{1,6}~[0-9]{1,6}(\.[^.]{1,3})?$`)
)

func checkSegment(name string) error {
	switch {
	case name == "":
		return errors.New("is empty")
	case name == "." || name == "..":
		return errors.New(`is "." or ".."`)
	case name[0] == '.':
		return errors.New("is hidden")
	case len(name) > maxSegmentSize:
		return fmt.Errorf("is longer than %d bytes", maxSegmentSize)
	case !utf8.ValidString(name):
		return errors.New("is not UTF-8")
	// Some file systems ignore format characters, which can also make a name read as another.
	case strings.ContainsFunc(name, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }):
		return errors.New("has a control or invisible character")
	case strings.ContainsAny(name, `/\:*?"<>|`):
		return errors.New(`has one of / \ : * ? " < > |, which Windows does not allow`)
	case strings.HasSuffix(name, "."), strings.HasSuffix(name, " "):
		return errors.New("ends in a dot or a space, which Windows drops")
	case deviceName.MatchString(name), shortName.MatchString(name):
		return errors.New("is reserved on Windows")
	}
	return nil
}

// A nameSet is a folder's entries, by what a file system that ignores case and normalisation takes each for.
type nameSet map[string]namedEntry

type namedEntry struct {
	name     string
	children nameSet // nil for a file
}

func (s nameSet) add(path string) error {
	for rest, isFolder := path, true; isFolder; {
		var name string
		name, rest, isFolder = strings.Cut(rest, "/")
		// Windows compares upper case, which joins a few letters that folding keeps apart.
		key := norm.NFD.String(cases.Fold().String(strings.ToUpper(norm.NFD.String(name))))
		entry, taken := s[key]
		switch {
		case !taken:
			entry.name = name
			if isFolder {
				entry.children = nameSet{}
			}
			s[key] = entry
		case entry.name != name:
			return fmt.Errorf("in the path %q, %q differs from %q only in case or Unicode form; rename one", clip(path), clip(name), clip(entry.name))
		case isFolder != (entry.children != nil):
			return fmt.Errorf("in the path %q, %q is both a file and a folder", clip(path), clip(name))
		case !isFolder:
			return fmt.Errorf("the path %q is listed twice", clip(path))
		}
		s = entry.children
	}
	return nil
}

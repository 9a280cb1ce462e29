package convert

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/internal/upstream"
)

// Source is a target as it may be shown and stored: without its secrets.
type Source struct {
	Shown    string // for people
	Location string // a file's path, or what stands for a URL or a command
	Digest   string // of a file's content; empty for anything else

	target  upstream.Target
	secrets secrets
}

// NewSource takes any target, even one whose URL is malformed.
func NewSource(target upstream.Target) *Source {
	target.Prefix = strings.TrimSuffix(target.Prefix, ".")
	s := &Source{Shown: cmp.Or(target.Path, target.Name), Location: target.Path, target: target}
	if target.URL != "" {
		at := strip(target.URL)
		s.Shown, s.secrets = displayURL(target.URL), at.secrets
		s.Location = s.Shown + "#" + fingerprint(at.url)
	}
	s.Shown = terminal.Line(s.Shown)
	return s
}

// Clean returns a message about the source on one line, without secrets or control characters.
func (s *Source) Clean(message string) string {
	return terminal.Line(clip(s.secrets.hide(embeddedURL.ReplaceAllStringFunc(message, displayURL)), 2000))
}

// Remark cleans the item, which may be empty, and the reason.
func (s *Source) Remark(item, reason string) Remark {
	return Remark{Source: s.Shown, Item: clip(s.Clean(item), 200), Reason: s.Clean(reason)}
}

// Remark is about a source, or about one tool, server or skill in it. It is safe to print.
type Remark struct {
	Source string `json:"source"`
	Item   string `json:"item,omitzero"`
	Reason string `json:"reason"`
}

// String returns the remark on one line.
func (r Remark) String() string {
	if r.Item == "" {
		return r.Source + ": " + r.Reason
	}
	return r.Source + ": " + r.Item + ": " + r.Reason
}

// Digest ignores the line ends, which a checkout may change without anyone editing.
func Digest(content []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
}

// clip shortens text to about limit bytes.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

package convert

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/base/escape"
	"github.com/skillnode/skillnode/internal/base/plain"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

// Source is a target as it may be shown and stored: without its secrets.
type Source struct {
	Shown    string // for people
	Location string // a file's path, or what stands for a URL or a command
	Digest   string // of a file's content; empty for anything else

	// Complete is set once it has given all that it has, so that what is missing is gone.
	Complete bool

	target   upstream.Target
	partial  bool
	key      string  // for fingerprints only: a URL's may hold secrets
	asked    address // the target's URL
	endpoint address // the target's option
	command  pkg
	secrets  secrets
}

// NewSource takes any target, even one whose URL is malformed.
func NewSource(target upstream.Target) *Source {
	target.Prefix = strings.TrimSuffix(target.Prefix, ".")
	s := &Source{Shown: cmp.Or(target.Path, target.Name), Location: target.Path, key: target.Path, target: target}
	s.endpoint, _ = parseEndpoint(target.Endpoint)
	var spec string
	switch {
	case target.Command != nil:
		s.command, spec = readCommand(*target.Command)
		if s.cameFromVariable(spec) {
			s.command.Identifier, spec = "", ""
		}
	case target.URL != "":
		s.asked, _ = mask(target.URL, s.isPrivate, always)
	}
	s.secrets = secretsOf(target, target.Name, target.Prefix, spec, s.endpoint.url, s.asked.url)
	switch {
	case target.Command != nil:
		program := programName(target.Command.Program)
		s.Shown = cmp.Or(s.Shown, program)
		s.Location = "stdio:" + label(s.Shown) + "#" + fingerprint(s.Shown, program)
		s.key = s.Location
	case target.URL != "":
		s.Shown = displayURL(cmp.Or(s.asked.url, s.secrets.hide(target.URL)))
		stripped := strip(target.URL, isCredential).url
		s.Location = s.Shown + "#" + fingerprint(stripped)
		s.key = withoutQuery(stripped) + "#" + fingerprint(stripped)
	case s.secrets.in(target.Path):
		s.Shown = s.secrets.hide(target.Path)
		s.Location = s.Shown + "#" + fingerprint(target.Path)
	}
	s.Shown = escape.Line(s.Shown)
	return s
}

// cameFromVariable reports whether a part of a URL or a command is in a variable's value, or has one in it.
func (s *Source) cameFromVariable(part string) bool {
	return slices.ContainsFunc(s.target.Variables, func(v upstream.Variable) bool {
		if s.target.URL != "" && !strings.Contains(s.target.URL, v.Value) {
			return false
		}
		parts := strings.FieldsFunc(v.Value, func(r rune) bool { return strings.ContainsRune("/.:?&=", r) })
		return slices.Contains(parts, part) || len(v.Value) >= 4 && strings.Contains(part, v.Value)
	})
}

// customary matches the parts that most servers' URLs have, and that are nobody's secret.
var customary = regexp.MustCompile(`^(mcp|sse|a2a|api|www|v\d)$`)

// isPrivate tells a host label or a path segment of the target's URL that must not be published.
func (s *Source) isPrivate(part string) bool {
	return isOdd(part) || s.cameFromVariable(part) && !customary.MatchString(part)
}

// configured reads the URL at which a live server answered. Nobody meant it for publishing, so all that may be a secret is masked.
func (s *Source) configured(raw string) (address, bool) {
	at, ok := mask(raw, s.isPrivate, always)
	if s.endpoint.url != "" { // it is not published, and matters only for the credentials that it had
		at, ok = parseAddress(cmp.Or(s.target.URL, raw))
	}
	at.hadUserinfo = at.hadUserinfo || s.asked.hadUserinfo
	return at, ok
}

// savedAddress reads the URL beside a saved tool list, which someone copied from a configuration.
func (s *Source) savedAddress(raw string) (address, bool) {
	at, ok := s.address(raw)
	if masked, _ := mask(raw, isOdd, isOdd); masked.masked != nil && s.endpoint.url == "" && !plain.Is(at.url) {
		return masked, ok
	}
	return at, ok
}

// address reads a URL that a card or a registry publishes, which may repeat parts of the target's own.
func (s *Source) address(raw string) (address, bool) {
	isTaken := func(part string) bool { return s.secrets.in(part) || slices.Contains(s.asked.taken, part) }
	at, ok := mask(raw, isTaken, isTaken)
	if at.masked == nil {
		at, ok = parseAddress(raw)
	}
	return at, ok && (s.endpoint.url != "" || !s.secrets.in(at.url))
}

// endpointFor returns the target's endpoint in place of a server's own address. It is
// the same server, so it needs the same credentials, which are added to auths if need be.
func (s *Source) endpointFor(own address, declared map[string]input, auths []auth) (address, []auth) {
	at := s.endpoint.callable()
	if at.auths(declared) != nil {
		return at, auths
	}
	at.hadUserinfo, at.hadInQuery = own.hadUserinfo, own.hadInQuery
	own.masked = nil
	if at.auths(declared) == nil && own.auths(declared) != nil {
		auths = slices.Concat(auths, []auth{unknownAuth("")})
	}
	return at, auths
}

// Access returns the level that the target asks for, if any.
func (s *Source) Access() skill.Access { return s.target.Access }

// Clean returns a message about the source on one line, without secrets or control characters.
func (s *Source) Clean(message string) string {
	message = embeddedURL.ReplaceAllStringFunc(message, displayURL)
	if u, err := url.Parse(s.target.URL); err == nil && s.asked.url != "" { // a failed lookup names the host
		message = strings.ReplaceAll(message, u.Hostname(), s.asked.host)
	}
	return escape.Line(clip(s.secrets.hide(message), 2000))
}

// Remark cleans the item, which may be empty, and the reason.
func (s *Source) Remark(item, reason string) Remark {
	if item == s.Shown { // as a command's entry is
		item = ""
	}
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

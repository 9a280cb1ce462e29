package convert

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/cli/terminal"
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
	settings secrets // those of the secrets that nothing marks as credentials
}

// NewSource takes any target, even one whose URL is malformed.
func NewSource(target upstream.Target) *Source {
	target.Prefix = strings.TrimSuffix(target.Prefix, ".")
	s := &Source{Shown: cmp.Or(target.Path, target.Name), Location: target.Path, key: target.Path, target: target}
	s.endpoint, _ = parseEndpoint(target.Endpoint)
	credentials := slices.Concat(headerSecrets(target.Header), s.endpoint.secrets, strip(target.URL, isCredential).secrets)
	credentials.add(target.Secrets...)
	s.secrets = credentials
	switch {
	case target.Command != nil:
		credentials = append(credentials, s.readCommand()...)
	case target.URL != "":
		s.asked, _ = mask(target.URL, s.isVariable, s.isPrivate, always)
		s.settings = s.asked.secrets
		s.Shown = displayURL(cmp.Or(s.asked.url, credentials.with(nil).hide(target.URL)))
		stripped := strip(target.URL, isCredential).url
		s.Location, s.key = s.Shown+"#"+fingerprint(stripped), withoutQuery(stripped)+"#"+fingerprint(stripped)
	case credentials.in(target.Path):
		s.Shown = credentials.with(nil).hide(target.Path)
		s.Location = s.Shown + "#" + fingerprint(target.Path)
	}
	// A variable may hold the very address that is published.
	published := cmp.Or(s.endpoint.url, s.asked.url)
	s.settings = slices.DeleteFunc(slices.Clone(s.settings), func(setting string) bool { return slices.Contains(credentials, setting) })
	s.secrets = slices.DeleteFunc(credentials.with(s.settings), func(secret string) bool { return strings.Contains(published, secret) })
	s.Shown = terminal.Line(s.Shown)
	return s
}

// readCommand takes every argument and variable for a setting, and returns those that are named as credentials.
func (s *Source) readCommand() (credentials secrets) {
	c := s.target.Command
	var spec string
	s.command, spec = readCommand(*c)
	if s.secrets.in(spec) {
		s.command.Identifier, spec = "", ""
	}
	for name, val := range c.Env {
		if credentialName.MatchString(name) {
			credentials.addWithParts(val)
		}
		s.settings.addWithParts(val)
	}
	for _, arg := range c.Args {
		if strings.HasPrefix(arg, "--") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if !strings.Contains(spec, arg) {
			s.settings.addWithParts(arg)
		}
	}
	s.Shown = cmp.Or(s.Shown, programName(c.Program))
	s.Location = "stdio:" + label(s.Shown) + "#" + fingerprint(s.Shown, programName(c.Program))
	s.key = s.Location
	return credentials
}

func headerSecrets(header http.Header) secrets {
	var all secrets
	for name, values := range header {
		for _, val := range values {
			if !isRoutine(name) {
				all.addWithParts(val)
			}
		}
	}
	return all
}

// secretsBeside adds those that a document gave. It leaves out the plain words
// that are part of the server's own names, as a setting that chooses tools is.
func (s *Source) secretsBeside(names []string, found secrets) secrets {
	all := strings.Join(names, "\n")
	return slices.DeleteFunc(s.secrets.with(found), func(secret string) bool {
		return slices.Contains(s.settings, secret) && plainWords.MatchString(secret) && secret == strings.ToLower(secret) && strings.Contains(all, secret)
	})
}

// isVariable reports whether a part of the target's URL came from a variable, unless that holds the start of the URL or its host.
func (s *Source) isVariable(part string) bool {
	return s.secrets.in(part) || slices.ContainsFunc(s.target.Secrets, func(val string) bool {
		return strings.Contains(s.target.URL, val) && !strings.Contains(val, "://") && slices.Contains(strings.Split(val, "/"), part)
	})
}

func (s *Source) isPrivate(segment string) bool { return isOpaque(segment) || s.isVariable(segment) }

// configured reads the URL at which a live server answered. Nobody meant it for publishing, so all that may be a secret is masked.
func (s *Source) configured(raw string) (address, bool) {
	at, ok := mask(raw, s.isVariable, s.isPrivate, always)
	if s.endpoint.url != "" { // it is not published, and matters only for the credentials that it had
		at, ok = parseAddress(cmp.Or(s.target.URL, raw))
	}
	at.hadUserinfo = at.hadUserinfo || s.asked.hadUserinfo
	return at, ok
}

// address reads a URL in a document, which may repeat the target's secrets.
func (s *Source) address(raw string) (address, bool) {
	if !s.secrets.in(raw) {
		return parseAddress(raw)
	}
	at, ok := mask(raw, s.secrets.in, s.secrets.in, s.secrets.in)
	return at, ok && (s.endpoint.url != "" || !s.secrets.in(at.url))
}

// endpointFor returns the target's endpoint in place of a server's own address. It is
// the same server, so it needs the same credentials, which are added to auths if need be.
func (s *Source) endpointFor(own address, declared map[string]input, auths []skill.Auth) (address, []skill.Auth) {
	at := s.endpoint.callable()
	if at.auths(declared) != nil {
		return at, auths
	}
	at.hadUserinfo, at.hadInQuery = own.hadUserinfo, own.hadInQuery
	own.masked = nil
	if at.auths(declared) == nil && own.auths(declared) != nil {
		auths = slices.Concat(auths, []skill.Auth{customAuth(askProvider)})
	}
	return at, auths
}

func (s *Source) enables(tool string) bool {
	return (s.target.EnabledTools == nil || slices.Contains(s.target.EnabledTools, tool)) && !slices.Contains(s.target.DisabledTools, tool)
}

// Access returns the level that the target asks for, if any.
func (s *Source) Access() skill.Access { return s.target.Access }

// Clean returns a message about the source on one line, without secrets or control characters.
func (s *Source) Clean(message string) string {
	return terminal.Line(clip(s.secrets.hide(embeddedURL.ReplaceAllStringFunc(message, displayURL)), 2000))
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

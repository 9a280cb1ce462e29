package convert

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// hidden stands where a secret was.
const hidden = "…"

var (
	embeddedURL = regexp.MustCompile("[A-Za-z][A-Za-z0-9+.-]*://[^\\s\"<>`]*[^\\s\"<>`'.,;:)]")
	plainWords  = regexp.MustCompile(`^[A-Za-z _-]*$`)
	// secretMember is stricter than credentialName, since it must leave a tool's ordinary arguments alone.
	secretMember = regexp.MustCompile(`(?i)((api|access|auth|bearer|private|secret|refresh|session)[-_]?(key|token)|secret|password|credentials?)$|` +
		`^(token|auth|authentication|authorization|cookie)$`)
)

// secrets are values that must not be published, which a source may repeat in its text or its errors.
// The longest comes first, so that none is left half hidden by a part of itself.
type secrets []string

// couldBeSecret leaves out what is too short or too plain to be told from ordinary text.
func couldBeSecret(text string) bool {
	return len(text) >= 12 || len(text) >= 8 && !plainWords.MatchString(text) || len(text) >= 6 && hasDigit(text)
}

func (s *secrets) add(values ...string) {
	for _, secret := range values {
		if couldBeSecret(secret) {
			*s = append(*s, secret, unescape(secret), url.QueryEscape(secret))
		}
	}
}

// addWithParts also adds what may be the credential inside a value, such as Bearer TOKEN, a cookie or a URL.
func (s *secrets) addWithParts(text string) {
	s.add(text)
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"',;={}", r) })
	for i, part := range parts {
		if i == len(parts)-1 || !plainWords.MatchString(part) {
			s.add(part)
		}
	}
	for _, raw := range embeddedURL.FindAllString(text, -1) {
		at, _ := mask(raw, never, isOpaque, always)
		*s = append(*s, at.secrets...)
	}
}

// with returns the secrets of both, ready to be hidden.
func (s secrets) with(more secrets) secrets {
	all := slices.Concat(s, more)
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

func (s secrets) in(text string) bool {
	return slices.ContainsFunc(s, func(secret string) bool { return strings.Contains(text, secret) })
}

func (s secrets) hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, hidden)
	}
	return text
}

// withoutCredentials clears the URLs in a text, and leaves harmless ones as they are spelled.
func withoutCredentials(text string) string {
	if !strings.Contains(text, "://") {
		return text
	}
	return embeddedURL.ReplaceAllStringFunc(text, func(raw string) string {
		if a := strip(raw, isCredential); a.hadUserinfo || a.hadInPath || a.hadInQuery != nil {
			return a.url
		}
		return raw
	})
}

// clean returns v, compact, with the secrets and the credentials of URLs taken out of all its text.
func (s secrets) clean(v value) value {
	switch v.kind() {
	case '"':
		return quote(s.hide(withoutCredentials(v.exact())))
	case '0':
		if slices.Contains(s, string(v)) {
			return quote(hidden)
		}
	case '[':
		return v.mapItems(s.clean)
	case '{':
		var b builder
		for name, member := range v.members() {
			if name == "pattern" && member.kind() == '"' { // a regular expression only looks like a URL
				member = quote(s.hide(member.exact()))
			} else {
				member = s.clean(member)
			}
			b.member(s.hide(name), member)
		}
		return b.object()
	}
	return v
}

// withoutSecretMembers drops the likes of "api_key": "…", and the default of a
// property that has such a name. The owner is the member whose value v is.
func withoutSecretMembers(v value, owner string) value {
	if v.isArray() {
		return v.mapItems(func(item value) value { return withoutSecretMembers(item, "") })
	}
	return v.mapMembers(func(name string, member value) value {
		text := member.exact()
		if couldBeSecret(text) && strings.Count(text, " ") < 2 && !placeholder.MatchString(text) &&
			(secretMember.MatchString(name) || name == "default" && secretMember.MatchString(owner)) {
			return nil
		}
		return withoutSecretMembers(member, name)
	})
}

package convert

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	embeddedURL = regexp.MustCompile("[A-Za-z][A-Za-z0-9+.-]*://[^\\s\"<>`]*[^\\s\"<>`'.,;:)]")
	// urlParts splits off scheme, userinfo, host, path, query and fragment. Unlike net/url it takes {templates}.
	urlParts    = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*)://(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?(?:#(.*))?$`)
	placeholder = regexp.MustCompile(`\{[^{}\s\p{Cc}]+\}`)

	credentialName = regexp.MustCompile(`(?i)key($|[^w])|token|secret|passw|pwd|auth($|[^o]|oriz)|credential|signature|session|bearer|jwt|cookie|ticket|hmac|` +
		`(^|[^a-z])(sig|code|pass|pw|pat|sid|sas|otp|access|config|k|t)($|[^a-z])`)
	issuedToken = regexp.MustCompile(`^((sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf)[-_][\w-]*\d[\w-]*|eyJ[\w.=-]{16,})$`)
	opaqueWord  = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
)

// address is a URL with its credentials taken out.
type address struct {
	url  string
	host string // without the port

	hadUserinfo bool
	hadInPath   bool     // now {credential}
	hadInQuery  []string // the parameters' names
	secrets     secrets  // what was taken out
}

// parseAddress reports false unless raw is an absolute URL, perhaps with {templates}.
func parseAddress(raw string) (address, bool) {
	a := strip(strings.TrimSpace(raw))
	u, err := url.Parse(placeholder.ReplaceAllLiteralString(a.url, "0"))
	if err != nil || u.Hostname() == "" || !utf8.ValidString(u.Hostname()) ||
		strings.ContainsFunc(a.url, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }) {
		return address{}, false
	}
	a.host = u.Hostname()
	return a, true
}

// link returns a URL that is fit for an optional member, or nothing.
func link(v value) string {
	if a, ok := parseAddress(v.text()); ok && !placeholder.MatchString(a.url) {
		return a.url
	}
	return ""
}

func strip(raw string) address {
	parts := urlParts.FindStringSubmatch(raw)
	if parts == nil {
		return address{}
	}
	scheme, userinfo, host, path, query, fragment := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
	var a address
	if userinfo != "" {
		a.hadUserinfo = true
		user, password, _ := strings.Cut(userinfo, ":")
		a.secrets.add(cmp.Or(password, user))
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		// Hex and UUIDs in a path are far more often names than secrets.
		if word := opaqueWord.FindString(segment); issuedToken.MatchString(segment) || hasDigit(word) && mixesCase(word) {
			a.hadInPath, segments[i] = true, "{credential}"
			a.secrets.add(segment)
		}
	}
	a.url = strings.ToLower(scheme) + "://" + host + strings.Join(segments, "/") + a.stripPairs("?", query) + a.stripPairs("#", fragment)
	return a
}

// stripPairs returns a query or fragment, after its mark, without the pairs that are credentials.
func (a *address) stripPairs(mark, pairs string) string {
	kept := slices.DeleteFunc(strings.Split(pairs, "&"), func(pair string) bool {
		name, val, paired := strings.Cut(pair, "=")
		if !paired {
			name, val = "", name
		}
		if !isCredential(unescape(name), unescape(val)) {
			return false
		}
		a.hadInQuery = append(a.hadInQuery, cmp.Or(unescape(name), "credential"))
		a.secrets.add(val)
		return true
	})
	if rest := strings.Join(kept, "&"); rest != "" {
		return mark + rest
	}
	return ""
}

func isCredential(name, val string) bool {
	if val == "" || placeholder.FindString(val) == val {
		return false
	}
	hidesMore := strings.ContainsAny(val, "=@") // a URL or another query inside
	return credentialName.MatchString(name) || hidesMore || issuedToken.MatchString(val) ||
		len(val) >= 16 && !strings.ContainsAny(val, " ,") && (hasDigit(val) && !dated.MatchString(val) || opaqueWord.MatchString(val))
}

// dated matches the likes of 2025-01-01-preview, which are versions.
var dated = regexp.MustCompile(`^\d{4}-\d\d-\d\d[a-z-]*$`)

func hasDigit(s string) bool  { return strings.ContainsAny(s, "0123456789") }
func mixesCase(s string) bool { return s != strings.ToLower(s) && s != strings.ToUpper(s) }

func unescape(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		return plain
	}
	return s
}

// displayURL makes any text that was meant as a URL safe to show. A message can
// do without the query, so no judgement is needed.
func displayURL(raw string) string {
	if a, ok := parseAddress(raw); ok {
		raw = a.url
	} else if at := strings.LastIndex(raw, "@"); at >= 0 {
		if strings.Contains(raw[:at], "?") {
			return "…" // either side of the @ may be the secret
		}
		raw = "…" + raw[at:]
	}
	if end := strings.IndexAny(raw, "?#"); end >= 0 {
		return raw[:end]
	}
	return raw
}

// withoutCredentials clears the URLs in a text, and leaves harmless ones as they are spelled.
func withoutCredentials(text string) string {
	return embeddedURL.ReplaceAllStringFunc(text, func(raw string) string {
		if a := strip(raw); a.hadUserinfo || a.hadInPath || a.hadInQuery != nil {
			return a.url
		}
		return raw
	})
}

// secrets are values known to be credentials, which a source may repeat in its text or its errors.
type secrets []string

func (s *secrets) add(secret string) {
	// A short one cannot be told from ordinary text, nor a plain word.
	if len(secret) >= 12 || len(secret) >= 6 && hasDigit(secret) {
		*s = append(*s, secret, unescape(secret))
	}
}

func (s secrets) hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "…")
	}
	return text
}

// clean returns v with credentials taken out of every string. A regular
// expression only looks like a URL.
func (s secrets) clean(v value) value {
	var b builder
	switch v.kind() {
	case '"':
		return quote(s.hide(withoutCredentials(v.exact())))
	case '[':
		for _, item := range v.items() {
			b.item(s.clean(item))
		}
		return b.array()
	case '{':
		for name, member := range v.members() {
			if name != "pattern" || member.kind() != '"' {
				member = s.clean(member)
			}
			b.member(name, member)
		}
		return b.object()
	}
	return v
}

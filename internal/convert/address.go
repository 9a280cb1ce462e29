package convert

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skillnode/skillnode/internal/base/plain"
)

var (
	// urlParts splits off scheme, userinfo, host, path, query and fragment. Unlike net/url it takes {templates}.
	urlParts    = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*)://(?:([^/?#]*)@)?([^/?#]*)([^?#]*)(?:\?([^#]*))?(?:#(.*))?$`)
	placeholder = regexp.MustCompile(`\{[^{}\s\p{Cc}]+\}`)

	credentialName = regexp.MustCompile(`(?i)key($|[^w])|token|secret|passw|pwd|auth($|[^o]|oriz)|credential|signature|session|bearer|jwt|cookie|ticket|hmac|` +
		`(^|[^a-z])(sig|code|pass|pw|pat|sid|sas|otp|access|config|k|t)($|[^a-z])`)
	issuedToken = regexp.MustCompile(`^((sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|hf)[-_][\w-]*\d[\w-]*|eyJ[\w.=-]{16,})$`)
	opaqueWord  = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
	hexOrUUID   = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}`)
	// dated matches the likes of 2025-01-01-preview, which are versions.
	dated = regexp.MustCompile(`^\d{4}-\d\d-\d\d[a-z-]*$`)
	// localName matches a host that has no domain, or one that anybody may use on their own network.
	localName = regexp.MustCompile(`(?i)^[^.]*\.?$|\.(localhost|localdomain|local|internal|lan|svc|home\.arpa)\.?$`)
)

// address is a URL with its credentials taken out.
type address struct {
	url  string
	host string // without the port

	hadUserinfo bool
	hadInQuery  []string // the parameters' names
	masked      []string // the placeholders that mask put in
	taken       []string // what those stand for
	password    string
	credentials []string // all that was taken out, the password too
}

// parseAddress reports false unless raw is an absolute URL, perhaps with {templates}.
func parseAddress(raw string) (address, bool) { return strip(raw, isCredential).checked() }

// parseEndpoint is parseAddress for a URL that the user chose to publish, in which hex or a UUID is a name.
func parseEndpoint(raw string) (address, bool) {
	return strip(raw, func(name, val string) bool {
		return isCredential(name, val) && (credentialName.MatchString(name) || hexOrUUID.FindString(val) != val)
	}).checked()
}

func (a address) checked() (address, bool) {
	u, err := url.Parse(placeholder.ReplaceAllLiteralString(a.url, "0"))
	if err != nil || u.Hostname() == "" || !utf8.ValidString(u.Hostname()) ||
		strings.ContainsFunc(a.url, func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }) {
		return address{}, false
	}
	a.host = u.Hostname()
	if authority := urlParts.FindStringSubmatch(a.url)[3]; placeholder.MatchString(authority) {
		a.host, _ = splitPort(authority)
	}
	return a, true
}

// link returns a URL that is fit for an optional member, or nothing.
func link(v value) string {
	if a, ok := parseAddress(v.text()); ok && !placeholder.MatchString(a.url) {
		return a.url
	}
	return ""
}

// strip takes out what looks like a credential.
func strip(raw string, isCredential func(name, val string) bool) address {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(raw))
	if parts == nil {
		return address{}
	}
	scheme, userinfo, host, path, query, fragment := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
	var a address
	if userinfo != "" {
		a.hadUserinfo = true
		user, password, _ := strings.Cut(userinfo, ":")
		a.password = password
		a.credentials = append(a.credentials, user, password)
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		// In a document, hex and UUIDs in a path are far more often names than secrets.
		if word := opaqueWord.FindString(segment); issuedToken.MatchString(segment) || hasDigit(word) && mixesCase(word) {
			segments[i] = "{credential}"
			a.credentials = append(a.credentials, segment)
		}
	}
	a.url = strings.ToLower(scheme) + "://" + host + strings.Join(segments, "/") +
		a.stripPairs("?", query, isCredential) + a.stripPairs("#", fragment, isCredential)
	return a
}

// stripPairs returns a query or fragment, after its mark, without the pairs that are credentials.
func (a *address) stripPairs(mark, pairs string, isCredential func(name, val string) bool) string {
	kept := slices.DeleteFunc(strings.Split(pairs, "&"), func(pair string) bool {
		name, val, paired := strings.Cut(pair, "=")
		if !paired {
			name, val = "", name
		}
		if !isCredential(unescape(name), unescape(val)) {
			return false
		}
		a.hadInQuery = append(a.hadInQuery, cmp.Or(unescape(name), "credential"))
		a.credentials = append(a.credentials, val)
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

func basicCredentials(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(unescape(user) + ":" + unescape(password)))
}

// mask is parseAddress after putting a placeholder for each host label and path segment that hidesPart picks, and for
// each query value that hidesValue does. It drops the fragment, and keeps a registered domain, which is public anyway.
func mask(raw string, hidesPart, hidesValue func(string) bool) (address, bool) {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(raw))
	if parts == nil {
		return address{}, false
	}
	var masked, taken []string
	replace := func(val, name string, picks func(string) bool) string {
		if val == "" || placeholder.FindString(val) == val || !picks(unescape(val)) {
			return val
		}
		if slices.Contains(masked, name) {
			name = fmt.Sprint(name, len(masked)+1)
		}
		masked = append(masked, name)
		taken = append(taken, unescape(val))
		return "{" + name + "}"
	}
	host, port := splitPort(parts[3])
	labels, segments, pairs := strings.Split(host, "."), strings.Split(parts[4], "/"), strings.Split(parts[5], "&")
	for i := range len(labels) - publicLabels(host) {
		labels[i] = replace(labels[i], "host", hidesPart)
	}
	for i := range segments {
		segments[i] = replace(segments[i], "credential", hidesPart)
	}
	for i, pair := range pairs {
		if name, val, paired := strings.Cut(pair, "="); paired && !hidesPart(name) {
			pairs[i] = name + "=" + replace(val, variableName(name), hidesValue)
		} else {
			pairs[i] = replace(pair, "credential", func(string) bool { return hidesPart(unescape(name)) })
		}
	}
	authority := parts[2] + "@" + strings.Join(labels, ".") + port
	a, ok := parseAddress(parts[1] + "://" + authority + strings.Join(segments, "/") + "?" + strings.Join(pairs, "&"))
	a.masked, a.taken = masked, taken
	a.credentials = append(a.credentials, taken...)
	return a, ok
}

// publicLabels returns how many labels at the end of a host hold no secret.
func publicLabels(host string) int {
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return len(host) // all of them
	}
	switch {
	case !isLocal(host):
		return 2
	case strings.Contains(host, ".") || isLoopback(host):
		return 1
	}
	return 0
}

// splitPort returns the port with its colon, if there is one.
func splitPort(authority string) (host, port string) {
	if colon := strings.LastIndex(authority, ":"); colon > strings.LastIndex(authority, "]") {
		return authority[:colon], authority[colon:]
	}
	return authority, ""
}

func variableName(parameter string) string {
	return cmp.Or(notInName.ReplaceAllString(unescape(parameter), "_"), "value")
}

// template is the URL with a placeholder also for each parameter that was taken out.
func (a address) template() string {
	template, _, _ := strings.Cut(a.url, "#")
	for _, name := range a.hadInQuery {
		mark := "?"
		if strings.Contains(template, mark) {
			mark = "&"
		}
		template += mark + url.QueryEscape(name) + "={" + variableName(name) + "}"
	}
	return template
}

// variables returns the names of the placeholders in a template.
func variables(template string) []string {
	names := placeholder.FindAllString(template, -1)
	for i, name := range names {
		names[i] = strings.Trim(name, "{}")
	}
	return withoutRepeats(names)
}

// isLocal reports whether a host says nothing of whose server it is.
func isLocal(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil || localName.MatchString(host)
}

func isWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsUnspecified()
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// origin returns the URL up to its path, and the port in that with its colon, if any.
func (a address) origin() (origin, port string) {
	parts := urlParts.FindStringSubmatch(a.url)
	if parts == nil {
		return "", ""
	}
	_, port = splitPort(parts[3])
	return parts[1] + "://" + parts[3], port
}

// movedTo returns the address with the host of another, and with its scheme and port too if whole.
func (a address) movedTo(other address, whole bool) address {
	from, ownPort := a.origin()
	to, port := other.origin()
	if !whole {
		scheme, _, _ := strings.Cut(from, "://")
		_, host, _ := strings.Cut(strings.TrimSuffix(to, port), "://")
		to = scheme + "://" + host + ownPort
	}
	a.url, a.host = to+strings.TrimPrefix(a.url, from), other.host
	return a
}

// callable returns the address with localhost for a wildcard host, which can only be listened on.
func (a address) callable() address {
	if !isWildcard(a.host) {
		return a
	}
	return a.movedTo(address{url: "http://localhost", host: "localhost"}, false)
}

func always(string) bool     { return true }
func isOdd(text string) bool { return !plain.Is(text) }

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
	if a, ok := mask(raw, isOdd, always); ok {
		return withoutQuery(a.url)
	}
	if at := strings.LastIndex(raw, "@"); at >= 0 {
		if strings.Contains(raw[:at], "?") {
			return plain.Hidden // either side of the @ may be the secret
		}
		raw = plain.Hidden + raw[at:]
	}
	return plain.Hide(withoutQuery(raw))
}

func withoutQuery(raw string) string {
	if end := strings.IndexAny(raw, "?#"); end >= 0 {
		return raw[:end]
	}
	return raw
}

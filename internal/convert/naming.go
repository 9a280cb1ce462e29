package convert

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/semver"
)

// These keep an id within the protocol's limit and a file's name within 255 bytes.
const (
	maxNamespace = 100
	maxName      = 100
)

var (
	notInLabel   = regexp.MustCompile(`[^a-z0-9]+`)
	idMark       = regexp.MustCompile(`-[0-9a-f]{6}(-v\d+)$`)
	looseVersion = regexp.MustCompile(`^[vV]?0*(\d+)(?:\.0*(\d+))?(?:\.0*(\d+))?(.*)$`)
)

// namespace is the prefix, or the endpoint's domain, or where that says nothing of whose it is, the server's own name.
func (d Draft) namespace() string {
	name := cmp.Or(d.service, d.Source.target.Name)
	if d.Source.target.Prefix != "" || !isLocal(d.endpoint.host) || name == "" {
		return d.namespaceAt(d.endpoint.host)
	}
	if !strings.ContainsFunc(name, func(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) }) {
		return label(name) + "-" + fingerprint(name)[:6] // little or nothing of it can be in an id
	}
	return shorten(domain(strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '/' })), maxNamespace)
}

func (d Draft) namespaceAt(host string) string {
	return cmp.Or(d.Source.target.Prefix, shorten(reverseDomain(host), maxNamespace))
}

// Stem is the start of an id, NAMESPACE.NAME.
func (d Draft) Stem() string { return d.stemIn(d.namespace()) }

func (d Draft) stemIn(namespace string) string {
	name := label(d.Item)
	if d.Release != nil {
		owner := reverseDomain(d.endpoint.host)
		if first, rest, found := strings.Cut(d.Item, "/"); found {
			owner, name = domain(strings.Split(first, ".")), label(rest)
		}
		if d.Source.target.Prefix == "" {
			namespace = shorten(owner, maxNamespace)
		} else {
			name = owner + "." + name
		}
	}
	return namespace + "." + shorten(name, maxName)
}

// NthID is STEM-vMAJOR at attempt 0. Later attempts, for when other skills have the earlier ids,
// add a mark that owes nothing to the name of the source, nor to the address of a replica.
func (d Draft) NthID(attempt int) string {
	if attempt == 0 && utf8.RuneCountInString(d.Item) < len(d.Item) { // the stem lacks some of its letters
		return d.Stem() + "-" + fingerprint(d.Item)[:6] + d.major()
	}
	if attempt == 0 {
		return d.Stem() + d.major()
	}
	endpoint := d.endpoint.url
	if isLocal(d.endpoint.host) {
		endpoint = ""
	}
	return d.Stem() + "-" + fingerprint(endpoint, d.service, d.Item, strconv.Itoa(d.ordinal), strconv.Itoa(attempt))[:6] + d.major()
}

func (d Draft) major() string {
	major, _, _ := strings.Cut(d.Version, ".")
	return fmt.Sprintf("-v%.20s", major)
}

// FreeID returns the first of the draft's ids that is not taken.
func (d Draft) FreeID(taken func(id string) bool) string {
	for attempt := 0; ; attempt++ {
		if id := d.NthID(attempt); !taken(id) {
			return id
		}
	}
}

// MayKeep reports whether an id that the skill was given before still fits it, mark and all.
func (d Draft) MayKeep(id string) bool {
	return slices.ContainsFunc([]string{d.Stem(), d.stemIn(d.namespaceAt(d.formerHost))}, func(stem string) bool {
		return id == stem+d.major() || idMark.ReplaceAllString(id, "$1") == stem+d.major()
	})
}

func fingerprint(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func label(text string) string {
	return cmp.Or(strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(withoutCredentials(text)), "-"), "-"), "x")
}

func domain(labels []string) string {
	for i := range labels {
		labels[i] = label(labels[i])
	}
	return strings.Join(labels, ".")
}

func reverseDomain(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		if ip.IsLoopback() {
			return "localhost"
		}
		return "ip." + label(host)
	}
	labels := strings.Split(strings.TrimSuffix(cmp.Or(host, "localhost"), "."), ".")
	slices.Reverse(labels)
	return domain(labels)
}

func shorten(ascii string, limit int) string {
	return strings.TrimRight(ascii[:min(len(ascii), limit)], ".-")
}

// semVer returns the SemVer closest to what a source calls its version.
func semVer(version string) string {
	version = clip(version, 100)
	parts := looseVersion.FindStringSubmatch(version)
	switch {
	case version == "":
		return "1.0.0"
	case parts == nil:
		return "0.0.0+" + label(version)
	}
	core, rest := parts[1]+"."+cmp.Or(parts[2], "0")+"."+cmp.Or(parts[3], "0"), parts[4]
	for _, candidate := range []string{rest, "-" + strings.TrimPrefix(rest, ".")} {
		// A fourth number comes after the release that it extends, so it is no pre-release.
		isNumber := strings.Trim(rest, ".0123456789") == "" && rest != ""
		if !isNumber && semver.IsValid("v"+core+candidate) {
			return core + candidate
		}
	}
	return core + "+" + label(rest)
}

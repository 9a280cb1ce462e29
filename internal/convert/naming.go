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

	"github.com/skillnode/skillnode/internal/upstream"
)

// These keep an id within the protocol's limit and a file's name within 255 bytes.
const (
	maxNamespace = 100
	maxQualifier = 20
	maxName      = 100
)

var (
	notInLabel   = regexp.MustCompile(`[^a-z0-9]+`)
	idMark       = regexp.MustCompile(`-[0-9a-f]{6}(-v\d+)$`)
	looseVersion = regexp.MustCompile(`^[vV]?0*(\d+)(?:\.0*(\d+))?(?:\.0*(\d+))?(.*)$`)
)

func (d Draft) namespace() string {
	t := d.Source.target
	return namespaceOf(t.Prefix, d.endpoint.host, cmp.Or(t.Name, d.service)) + t.Qualifier
}

// namespaceOf is the prefix, or the host's domain, or where that says nothing of whose server it is, the name.
func namespaceOf(prefix, host, name string) string {
	switch {
	case prefix != "":
		return prefix
	case name == "" || !isLocal(host) && !placeholder.MatchString(host):
		return shorten(reverseDomain(host), maxNamespace)
	case !strings.ContainsFunc(name, func(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) }):
		return label(name) + "-" + fingerprint(name)[:6] // little or nothing of it can be in an id
	}
	return shorten(domain(strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '/' })), maxNamespace)
}

// Qualify sets the Qualifier of each server that would share a namespace with another of its file: to its own name,
// or else to a mark. It goes by the file alone, so that no id depends on which server answers first.
func Qualify(targets []upstream.Target) {
	type entry struct{ name, project string }
	type space struct{ file, namespace string }
	for _, byName := range []bool{true, false} {
		spaces, users := make([]space, len(targets)), map[space]map[entry]bool{}
		for i, t := range targets {
			if t.Name == "" {
				continue
			}
			src, own := NewSource(t), t.OwnEntry()
			namespace := namespaceOf(src.target.Prefix, cmp.Or(src.endpoint.host, src.asked.host), t.Name)
			if byName && namespace == namespaceOf("", "", t.Name) {
				continue
			}
			spaces[i] = space{own.File, namespace + t.Qualifier}
			if users[spaces[i]] == nil {
				users[spaces[i]] = map[entry]bool{}
			}
			users[spaces[i]][entry{own.Name, own.Project}] = true
		}
		for i, t := range targets {
			switch {
			case len(users[spaces[i]]) < 2:
			case byName:
				targets[i].Qualifier = "." + shorten(label(t.Name), maxQualifier)
			default:
				targets[i].Qualifier += "-" + fingerprint(t.Name, t.OwnEntry().Project)[:6]
			}
		}
	}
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

// major ends an id. A version that starts with a year changes each year, and says nothing of compatibility.
func (d Draft) major() string {
	if major, _, _ := strings.Cut(d.Version, "."); len(major) < len("2000") {
		return "-v" + major
	}
	return "-v1"
}

// FreeID returns the first of the draft's ids that is not taken.
func (d Draft) FreeID(taken func(id string) bool) string {
	for attempt := 0; ; attempt++ {
		if id := d.NthID(attempt); !taken(id) {
			return id
		}
	}
}

// MayKeep reports whether an id that the skill has in an import folder still fits it, mark and all.
// It may be named after the server's own name or its host, and may end in a year.
func (d Draft) MayKeep(id string) bool {
	prefix := d.Source.target.Prefix
	year, _, _ := strings.Cut(d.Version, ".")
	for _, namespace := range []string{d.namespace(), namespaceOf(prefix, d.endpoint.host, d.service), namespaceOf(prefix, d.formerHost, "")} {
		for _, end := range []string{d.major(), fmt.Sprintf("-v%.20s", year)} {
			if want := d.stemIn(namespace) + end; id == want || idMark.ReplaceAllString(id, "$1") == want {
				return true
			}
		}
	}
	return false
}

func fingerprint(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func label(text string) string {
	return cmp.Or(strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(text), "-"), "-"), "x")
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

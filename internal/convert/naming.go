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

// Stem is the start of an id, NAMESPACE.NAME.
func (d Draft) Stem() string {
	prefix := d.Source.target.Prefix
	namespace, name := reverseDomain(d.endpoint.host), label(d.Item)
	if d.Release != nil {
		if owner, rest, found := strings.Cut(d.Item, "/"); found {
			namespace, name = domain(strings.Split(owner, ".")), label(rest)
		}
		if prefix != "" {
			name = namespace + "." + name
		}
	}
	return cmp.Or(prefix, shorten(namespace, maxNamespace)) + "." + shorten(name, maxName)
}

// NthID is STEM-vMAJOR at attempt 0. Later attempts, for when other skills have
// the earlier ids, add a mark that owes nothing to the name of the source.
func (d Draft) NthID(attempt int) string {
	mark := ""
	if attempt > 0 {
		mark = "-" + fingerprint(d.endpoint.url, d.service, d.Item, strconv.Itoa(d.ordinal), strconv.Itoa(attempt))[:6]
	}
	major, _, _ := strings.Cut(d.Version, ".")
	return fmt.Sprintf("%s%s-v%.20s", d.Stem(), mark, major)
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
	plain := d.NthID(0)
	return id == plain || idMark.ReplaceAllString(id, "$1") == plain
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
	labels := strings.Split(strings.TrimSuffix(host, "."), ".")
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

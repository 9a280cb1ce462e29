// Package access decides who may see a followed or imported skill. Its one rule is that the narrower access wins:
// between entries that name the same thing, between skills that have one id, and over time. So does the narrower offer.
package access

import (
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

// widestFirst has no access before restricted, since the default is public or restricted.
var widestFirst = []skill.Access{skill.Public, "", skill.Restricted, skill.Private}

// Widens reports whether an entry's change of access, either of which may be empty, could show a skill to more.
func Widens(from, to skill.Access) bool {
	return slices.Index(widestFirst, to) < slices.Index(widestFirst, from)
}

func narrower(a, b skill.Access) bool { return a != "" && Widens(a, b) }

// Narrowest returns the access that shows a skill to fewer. An empty one gives way to any other.
func Narrowest(a, b skill.Access) skill.Access {
	if b == "" || narrower(a, b) {
		return a
	}
	return b
}

// Readable returns the targets that are usable, less those that another names with narrower access.
func Readable(targets []upstream.Target) []upstream.Target {
	isReadable := ReadableAmong(targets)
	return slices.DeleteFunc(slices.Clone(targets), func(t upstream.Target) bool { return !isReadable(t) })
}

// ReadableAmong returns the test that Readable makes of each target.
func ReadableAmong(all []upstream.Target) func(upstream.Target) bool {
	narrow := map[place][]upstream.Target{}
	for _, t := range all {
		if t.Folder == "" && narrower(t.Access, skill.Public) {
			narrow[placeOf(t)] = append(narrow[placeOf(t)], t)
		}
	}
	return func(t upstream.Target) bool {
		hides := func(other upstream.Target) bool { return outranks(other, t) && names(other, t) }
		return !t.Unusable && !slices.ContainsFunc(narrow[placeOf(t)], hides) && !slices.ContainsFunc(narrow[place{}], hides)
	}
}

// outranks reports whether t asks for narrower access than other. One with its own access and prefix was meant as a second listing.
func outranks(t, other upstream.Target) bool {
	return narrower(t.Access, other.Access) && (other.Access == "" || other.Prefix == t.Prefix)
}

// names reports whether t names what other does. Folders may overlap in part, so only their skills can be compared.
func names(t, other upstream.Target) bool {
	switch {
	case t.Folder != "":
		return false
	case placeOf(t) == place{}: // its source was not found, and may have been any folder or entry
		return other.Name != "" || other.Folder != ""
	}
	return placeOf(t) == placeOf(other)
}

// A place is the same for the targets that name one server or file.
type place struct {
	address
	file, command string
}

func placeOf(t upstream.Target) place {
	p := place{address: addressOf(t.URL), file: t.Path}
	if t.Command != nil {
		p.command = fmt.Sprintf("%q", *t.Command)
	}
	return p
}

// An address is a URL in one of the spellings that reach the same server.
type address struct{ host, port, path, query string }

func addressOf(raw string) address {
	u, err := url.Parse(raw)
	if err != nil || raw == "" {
		return address{path: raw}
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if ip, err := netip.ParseAddr(host); err == nil && (ip.IsLoopback() || ip.IsUnspecified()) {
		host = "localhost"
	}
	return address{host: host, port: upstream.PortOf(u), path: path.Clean("/" + u.Path), query: u.Query().Encode()}
}

// mayBeOneServer reports whether two targets have one name, one command in any folder, or one port of what may be one host.
// Two host names are taken for two hosts, and so are two IP addresses.
func mayBeOneServer(t, other upstream.Target) bool {
	if t.Name != "" && t.Name == other.Name {
		return true
	}
	if c, d := t.Command, other.Command; c != nil && d != nil {
		return c.Program == d.Program && slices.Equal(c.Args, d.Args) && maps.Equal(c.Env, d.Env)
	}
	isIP := func(host string) bool {
		_, err := netip.ParseAddr(host)
		return err == nil
	}
	a, b := addressOf(t.URL), addressOf(other.URL)
	oneHost := a.host == b.host || a.host == "localhost" || b.host == "localhost" || isIP(a.host) != isIP(b.host)
	return t.URL != "" && oneHost && a.port == b.port
}

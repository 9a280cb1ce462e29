package convert

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/base/plain"
)

var (
	embeddedURL = regexp.MustCompile("[A-Za-z][A-Za-z0-9+.-]*://[^\\s\"<>`]*[^\\s\"<>`'.,;:)]")
	// example matches what documentation puts in a credential's place.
	example = regexp.MustCompile(`(?i)[{}<>\[\]*…]|^\$|^\.*$|xxx|your|example|^(my|db)?[-_]?(pass(word|wd)?|pwd?|secret|token)$`)
)

// holdBack returns why a tool's or a skill's definition must not be published, or nothing.
func (s secrets) holdBack(definition value) (reason string) {
	return s.screen(definition, "", "")
}

// screen takes the name of the member whose value v is, and that of the member around it.
func (s secrets) screen(v value, name, outer string) (reason string) {
	for inner, member := range v.members() {
		if reason := cmp.Or(s.screenText(inner, "", ""), s.screen(member, inner, name)); reason != "" {
			return reason
		}
	}
	for _, item := range v.items() {
		if reason := s.screen(item, "", ""); reason != "" {
			return reason
		}
	}
	return s.screenText(v.text(), name, outer)
}

func (s secrets) screenText(text, name, outer string) (reason string) {
	if place := s.repeatedIn(text); place != "" {
		return "it is held back, since it repeats what may be a secret in " + place
	}
	if name == "default" {
		name = outer
	}
	if !strings.Contains(text, " ") && isRealSecret(text) && secretName.MatchString(name) {
		return "it is held back, since it has what may be a credential under the name " + name
	}
	if hasURLWithCredential(text) {
		return "it is held back, since it has a URL with what may be a credential"
	}
	return ""
}

func isRealSecret(text string) bool { return !plain.Is(text) && !example.MatchString(text) }

func hasURLWithCredential(text string) bool {
	if !strings.Contains(text, "://") {
		return false
	}
	return slices.ContainsFunc(embeddedURL.FindAllString(text, -1), func(raw string) bool {
		at := strip(raw, func(name, _ string) bool { return credentialName.MatchString(name) })
		return !example.MatchString(at.password) || slices.ContainsFunc(at.credentials, isRealSecret)
	})
}

// leaveOut returns what surrounds the definitions, such as a server's own description, less the members that holdBack would refuse.
func (s secrets) leaveOut(v value) value { return s.leaveOutUnder(v, "", "") }

func (s secrets) leaveOutUnder(v value, name, outer string) value {
	switch {
	case v.isArray():
		return v.mapItems(s.leaveOut)
	case v.isObject():
		return v.mapMembers(func(inner string, member value) value {
			if s.in(inner) {
				return nil
			}
			return s.leaveOutUnder(member, inner, name)
		})
	case s.screenText(v.text(), name, outer) != "":
		return nil
	}
	return v
}

package skill

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/mod/semver"
)

var urlVariable = regexp.MustCompile(`\{[^{}\s\p{Cc}]+\}`)

func isID(s string) bool {
	return s != "" && s != "." && s != ".." && utf8.ValidString(s) &&
		utf8.RuneCountInString(s) <= MaxIDLength && !strings.ContainsFunc(s, unicode.IsControl)
}

// isSemVer refuses the likes of 1.2, which package semver takes as short for 1.2.0.
func isSemVer(s string) bool {
	v := "v" + s
	return semver.Canonical(v)+semver.Build(v) == v
}

func isURL(s string) bool { return absoluteScheme(s) != "" }

func isHTTPURL(s string) bool { return isHTTP(absoluteScheme(s)) }

// isURLTemplate fills each {variable} with a digit, which suits a host, a port and a path alike.
func isURLTemplate(s string) bool { return isURL(urlVariable.ReplaceAllLiteralString(s, "0")) }

func isHTTP(scheme string) bool { return scheme == "http" || scheme == "https" }

// absoluteScheme returns the scheme of s, or "" unless s is an absolute URL.
func absoluteScheme(s string) string {
	if strings.ContainsFunc(s, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return ""
	}
	u, err := url.Parse(s)
	if err != nil || isHTTP(u.Scheme) && u.Hostname() == "" {
		return ""
	}
	if port, _, _ := strings.Cut(u.Opaque, "/"); port != "" && strings.Trim(port, "0123456789") == "" {
		return "" // localhost:8080/run lacks a scheme, though it parses as having one
	}
	return u.Scheme
}

// isISO8601 accepts a calendar date, alone or with a time and perhaps a zone.
func isISO8601(s string) bool {
	parses := func(layout string) bool {
		_, err := time.Parse(layout, s)
		return err == nil
	}
	for _, clock := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "20060102T150405", "20060102T1504"} {
		for _, zone := range []string{"Z07:00", "", "Z0700", "Z07"} {
			if parses(clock + zone) {
				return true
			}
		}
	}
	return slices.ContainsFunc([]string{time.DateOnly, "20060102"}, parses)
}

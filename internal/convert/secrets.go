package convert

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/base/plain"
	"github.com/skillnode/skillnode/internal/upstream"
)

// minSecret is the length below which letters alone cannot be told from ordinary text.
const minSecret = 6

var (
	// secretName matches the name of a variable, header, flag or member that holds a credential,
	// where credentialName also matches those that only have to do with one.
	secretName = regexp.MustCompile(`(?i)^\{file:|((api|access|auth|private|secret|session|license)[-_]?key|token|secret|` +
		`passw(or)?d|passphrase|credentials?` +
		`|(^|[-_.])(key|pass|pw|pat|pin|jwt|auth|authentication|authorization|cookie)|[-_]pwd)(_?\d+)?$`)
	// These only look like credentials: a name for another kind of key or for a way to sign in, a flag such as -profile,
	// and the users that every database has.
	notSecret = regexp.MustCompile(`(?i)(sort|cache|project|space|issue|primary|partition|public)[-_]?key=|` +
		`[-_]auth(entication)?=(?-i:[a-z]+2?)$`)
	longFlag  = regexp.MustCompile(`^-[a-z-]+(=|$)`)
	stockUser = regexp.MustCompile(`^(default|postgres|elastic|mongo\w*|admin\w*|read_?only|service|username|oauth2)$`)
	// These find the credentials inside a value: after a name, as in X-API-Key:KEY or --token KEY, and before an @.
	namedValue = regexp.MustCompile(`([\w.-]+)["']?(?:\s*[:=]\s*|\s+)["']?(?:(?i:bearer|basic|token) +)?([^\s"'&;,]+)`)
	userinfo   = regexp.MustCompile(`(?:^|[\s/=])([^\s/:=@]*):([^\s/]*)@`)
)

// A setting is a value that the owner gave a server, and where: "the variable GITHUB_TOKEN".
type setting struct{ place, value string }

// secrets knows what a target was configured with, so as to find the parts that must not be published. Those
// are a value under a credential's name, a URL's user and password, and whatever else is not plain.
type secrets struct {
	settings []setting
	known    []setting // the secrets in those
	short    []string  // the secrets that are too short to look for inside other words
	public   string    // what the owner publishes anyway, in lower case, such as the entry's name
}

// secretsOf takes what is published of a target beside it.
func secretsOf(t upstream.Target, public ...string) secrets {
	s := secrets{public: strings.ToLower(strings.Join(public, " "))}
	for _, v := range t.Variables {
		s.add("the variable "+v.Name, v.Name, v.Value)
	}
	s.addHeaders(t.Header)
	s.add("its URL", "", t.URL)
	s.add("its endpoint", "", t.Endpoint)
	if t.Command == nil {
		return s
	}
	for _, name := range slices.Sorted(maps.Keys(t.Command.Env)) {
		s.add("the variable "+name, name, t.Command.Env[name])
	}
	flag := ""
	for i, arg := range t.Command.Args {
		place := fmt.Sprint("argument ", i+1)
		s.add(place, flag, arg)
		if password, ok := strings.CutPrefix(arg, "-p"); ok && !longFlag.MatchString(arg) { // as database clients take one
			s.addKnown(place, password)
		}
		flag = ""
		if strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			flag = arg
		}
	}
	return s
}

func (s *secrets) addHeaders(header http.Header) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !isRoutine(name) {
			s.add("the header "+name, name, strings.Join(header[name], " "))
		}
	}
}

// add takes a setting, and the name that it is under, if any.
func (s *secrets) add(place, name, value string) {
	s.settings = append(s.settings, setting{place, value})
	for word := range plain.Odd(value) {
		s.addKnown(place, word)
	}
	if isSecret(name, value) {
		s.addKnown(place, value)
		s.addKnown(place, value[strings.LastIndexAny(value, " =")+1:]) // after Bearer, or a cookie's name
	}
	s.addEmbedded(place, value)
}

// addEmbedded finds the credentials that a value marks as such itself.
func (s *secrets) addEmbedded(place, value string) {
	for rest := value; ; {
		at := namedValue.FindStringSubmatchIndex(rest)
		if at == nil {
			break
		}
		if isSecret(rest[at[2]:at[3]], rest[at[4]:at[5]]) {
			s.addKnown(place, rest[at[4]:at[5]])
		}
		rest = rest[at[4]:] // the value may be another name
	}
	for _, found := range userinfo.FindAllStringSubmatch(value, -1) {
		user, password := found[1], found[2]
		if user+password == "" {
			continue
		}
		if !stockUser.MatchString(user) {
			s.addKnown(place, user)
		}
		s.addKnown(place, password)
		s.addKnown(place, basicCredentials(user, password))
	}
}

func isSecret(name, value string) bool {
	return secretName.MatchString(name) && !notSecret.MatchString(name+"="+value)
}

// holdsSecret reports whether a setting has a part that must not be published, other than the words of public.
func holdsSecret(name, value, public string) bool {
	s := secrets{public: strings.ToLower(public)}
	s.add("", name, value)
	return s.known != nil || s.short != nil
}

// addInherited takes the environment that a command was started in, most of which is nobody's secret.
func (s *secrets) addInherited(environment []string) {
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		place := "the inherited variable " + name
		if credentialName.MatchString(name) && name != "PWD" && name != "OLDPWD" || secretName.MatchString(name) {
			s.add(place, name, value)
		} else {
			s.addEmbedded(place, value)
		}
	}
}

func (s *secrets) addKnown(place, secret string) {
	short := len(secret) < minSecret && (len(secret) < 4 || !hasDigit(secret))
	if short {
		s.short = append(s.short, secret)
	}
	if !short && !s.isPublic(secret) {
		for _, spelling := range slices.Compact([]string{unescape(secret), secret, url.QueryEscape(secret)}) {
			s.known = append(s.known, setting{place, spelling})
		}
	}
}

func (s *secrets) isPublic(text string) bool {
	return strings.Contains(s.public, strings.ToLower(text))
}

// with returns a copy that also knows the credentials which a document itself gives.
func (s secrets) with(found []string) secrets {
	s.settings, s.known, s.short = slices.Clip(s.settings), slices.Clip(s.known), slices.Clip(s.short)
	for _, value := range found {
		s.add("a credential in its source", "", value)
	}
	return s
}

// repeatedIn returns the place of a secret that text repeats, or nothing. It also looks
// for the odd words of text in the settings, which finds KEY in -pKEY with no parser.
func (s secrets) repeatedIn(text string) (place string) {
	if len(s.settings)+len(s.known) == 0 {
		return ""
	}
	for _, secret := range s.known {
		if strings.Contains(text, secret.value) {
			return secret.place
		}
	}
	for word := range plain.Odd(text) {
		for _, given := range s.settings {
			if strings.Contains(given.value, word) && !s.isPublic(word) {
				return given.place
			}
		}
	}
	return ""
}

func (s secrets) in(text string) bool { return s.repeatedIn(text) != "" }

func (s secrets) hideKnown(message string) string {
	longestFirst := func(a, b setting) int { return cmp.Compare(len(b.value), len(a.value)) }
	for _, secret := range slices.SortedFunc(slices.Values(s.known), longestFirst) {
		message = strings.ReplaceAll(message, secret.value, plain.Hidden)
	}
	return message
}

// hide is for messages. What is published is never rewritten.
func (s secrets) hide(message string) string {
	message = s.hideKnown(message)
	for word := range plain.Odd(message) {
		if s.in(word) {
			message = strings.ReplaceAll(message, word, plain.Hidden)
		}
	}
	return message
}

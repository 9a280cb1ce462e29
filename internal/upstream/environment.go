package upstream

import (
	"regexp"
	"slices"
	"strings"
)

// Inheritance says how much of this process's environment a command gets.
type Inheritance int

// The inheritances. None has the node's own settings, which include its tokens.
const (
	InheritAll Inheritance = iota
	// InheritNoSecrets leaves out what looks like a secret, by its name or its value.
	InheritNoSecrets
	// InheritBasics has only what any program needs to run, on Unix or Windows.
	InheritBasics
)

var (
	basicVariable = regexp.MustCompile(`(?i)^(HOME|LOGNAME|USER|PATH|PWD|SHELL|LANG|LC_ALL|TERM|TMPDIR|TZ|__CF_USER_TEXT_ENCODING|` +
		`PATHEXT|COMSPEC|SYSTEM(ROOT|DRIVE)|USER(NAME|DOMAIN|PROFILE)|(LOCAL)?APPDATA|PROGRAM(FILES|DATA)|TE?MP)=`)
	secretName = regexp.MustCompile(`(?i)token|secret|passw|key|auth|cred|private|cert|` +
		`(database|db|webhook)_ur[il]|connection_string|(client|tenant)_id|account_sid`)
	// secretValue matches a URL with a password, a PEM block, and the tokens of well-known issuers.
	secretValue = regexp.MustCompile(`://[^:\s]+:[^@\s]+@|-----BEGIN |\b(gh[pousr]_|github_pat_|AIzaSy|AKIA|eyJ|[sr]k_(live|test)_|xox\w-)`)
)

// Of returns the variables that are passed on. Each is NAME=value.
func (i Inheritance) Of(environment []string) []string {
	return slices.DeleteFunc(slices.Clone(environment), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case basicVariable.MatchString(variable):
			return false
		case strings.HasPrefix(name, "SKILLNODE_"), i == InheritBasics:
			return true
		}
		return i == InheritNoSecrets && (secretName.MatchString(name) || secretValue.MatchString(value))
	})
}

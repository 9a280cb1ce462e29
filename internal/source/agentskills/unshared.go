package agentskills

import (
	"bytes"
	"regexp"
	"slices"
)

var (
	backupName      = regexp.MustCompile(`(?i)(~|^#.*#|\.(bak|backup|old|orig|rej|save|sw[op]|tmp))$`)
	environmentName = regexp.MustCompile(`(?i)(\.env(rc)?$|(^|\.)env\.)`)
	codeOrExample   = regexp.MustCompile(`(?i)\.(example|sample|template|md|[cm]?[jt]s|py|sh|go|rb)$`)
	keyName         = regexp.MustCompile(`(?i)(^id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.(key|p12|pfx|jks|keystore|ppk))$`)
	// keyText matches a PEM key with a body, also inside JSON, and the keys of age and of a closed network.
	keyText  = regexp.MustCompile(`PRIVATE KEY( BLOCK)?-----(\s|\\[rn]|[\w-]+: .*)*[A-Za-z0-9+/]{40}|AGE-SECRET-KEY-1\w{58}|^/key/swarm/psk/`)
	keyHints = [][]byte{[]byte("PRIVATE KEY"), []byte("AGE-SECRET"), []byte("/key/swarm/")}
)

const isKey = "it is a private key"

// whyUnshared says why a file of that name is never published, or nothing.
func whyUnshared(name string) string {
	switch {
	case backupName.MatchString(name):
		return "it is an editor's backup"
	case environmentName.MatchString(name) && !codeOrExample.MatchString(name):
		return "it is an environment file"
	case keyName.MatchString(name):
		return isKey
	}
	return ""
}

func holdsKey(data []byte) bool {
	return slices.ContainsFunc(keyHints, func(hint []byte) bool { return bytes.Contains(data, hint) }) && keyText.Match(data)
}

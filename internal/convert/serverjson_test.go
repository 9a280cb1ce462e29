package convert

import (
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestANameAloneMakesNoSecretOfASetting(t *testing.T) {
	for _, c := range []struct {
		name, rest, value string
		kept              bool
	}{
		{"--max-tokens", `"format":"number"`, "4096", true},
		{"AUTH_TYPE", `"choices":["none","basic","oauth"]`, "none", true},
		{"AUTH_ENABLED", `"format":"boolean"`, "false", true},
		{"USE_AUTH", `"format":"boolean"`, "false", true},

		{"MAX_TOKENS", `"format":"number","isSecret":true`, "4096", false},
		{"PIN", `"format":"number"`, "4096", false},
		{"AUTH_CODE", `"format":"number"`, "4096", false},
		{"SESSION_ID", `"format":"number"`, "83920174659", false},
		{"AUTH_LIMIT", `"format":"number"`, "swordfish", false},
		{"AUTH_ENABLED", `"format":"boolean"`, "swordfish", false},
		{"AUTH_TYPE", `"choices":["none","basic"]`, "swordfish", false},
		{"PASSWORD", `"choices":["swordfish"]`, "swordfish", false},
	} {
		for _, member := range []string{"value", "default"} {
			given := `"` + member + `":"` + c.value + `"`
			s := convertOne(t, `{"name":"a/b","packages":[{"registryType":"npm","identifier":"tides",
				"packageArguments":[{"type":"named","name":"`+c.name+`",`+c.rest+`,`+given+`}]}]}`)
			testkit.WantEqual(t, c.name+" keeps "+given, strings.Contains(s.native, given), c.kept)
			testkit.WantEqual(t, c.name+" is secret", strings.Contains(s.native, `"isSecret":true`), !c.kept)
		}
	}
}

package convert

import (
	"cmp"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

func TestCommandsNameTheirPackage(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y @acme/tides@1.2.3 /home/me":                     "pkg:npm/%40acme/tides@1.2.3",
		`C:\nodejs\npx.cmd tides@latest`:                        "pkg:npm/tides",
		"cmd /c npx --package=tides@^2 tide-server":             "pkg:npm/tides",
		"pnpm dlx tides":                                        "pkg:npm/tides",
		"uvx --python 3.12 Tide_Tables[cli]==0.5rc1":            "pkg:pypi/tide-tables@0.5rc1",
		"uv tool run --from tides@1.0 serve":                    "pkg:pypi/tides@1.0",
		"dnx Acme.Tides@1.0.0 --yes":                            "pkg:nuget/Acme.Tides@1.0.0",
		"docker run -i --rm -e A -v /a:/b ghcr.io/acme/tides:2": "pkg:docker/acme/tides@2?repository_url=ghcr.io",
		"podman run --name=x mcp/tides":                         "pkg:docker/mcp/tides",

		"python server.py":                     "stdio:my-tides",
		"npx":                                  "stdio:my-tides",
		"npx ./tides":                          "stdio:my-tides",
		"npx tsx server.ts":                    "stdio:my-tides",
		"npx mcp-remote https://a.example.com": "stdio:my-tides",
		"npx --registry https://npm.example.com tides":   "stdio:my-tides",
		"uvx --from git+https://example.com/tides tides": "stdio:my-tides",
		"docker run tides":                "stdio:my-tides",
		"docker run localhost:5000/tides": "stdio:my-tides",
	} {
		words := strings.Fields(line)
		target := upstream.Target{Name: "My Tides", Command: &upstream.Command{Program: words[0], Args: words[1:]}}
		s := only(t, target, live(t, target, "tides", search))
		testkit.WantEqual(t, line, []any{s.ID, s.Endpoint.URL, s.Access}, []any{"my-tides.search-v1", want, skill.Public})
		testkit.WantEqual(t, line+" has a package", strings.Contains(s.native, `"packages"`), strings.HasPrefix(want, "pkg:"))
	}
}

func TestPackagesNameOnlyTheirVariables(t *testing.T) {
	const want = `"identifier":"mcp/tides:2","version":"2","runtimeHint":"docker","transport":{"type":"stdio"},` +
		`"environmentVariables":[{"name":"PORT","isRequired":true},{"name":"TIDES_KEY","isRequired":true,"isSecret":true}]}]`
	target := upstream.Target{Command: &upstream.Command{
		Program: "docker", Args: strings.Fields("run -e PORT=1 -e TIDES_KEY mcp/tides:2 --verbose"), Env: map[string]string{"TIDES_KEY": "k"},
	}}
	listed := `{"name":"a/b","packages":[{"registryType":"oci","identifier":"mcp/tides:2","version":"2","runtimeHint":"docker",
		"environmentVariables":[{"name":"PORT","isRequired":true},{"name":"TIDES_KEY","isRequired":true,"value":"k"}]}]}`
	for _, s := range []converted{only(t, target, live(t, target, "tides", search)), convertOne(t, listed)} {
		testkit.WantMention(t, s.native, want)
		testkit.WantMention(t, string(s.JSON()), `"url":"pkg:docker/mcp/tides@2"`, `"access":"restricted"`, "TIDES_KEY")
	}
	testkit.WantMention(t, string(only(t, target, live(t, target, "tides", search)).JSON()), "takes arguments")
}

func TestARegistrysPublicValuesAreKept(t *testing.T) {
	const id = "@modelcontextprotocol/tides"
	for given, want := range map[string]string{
		`{"type":"positional","value":"serve"}`:                                                                             "",
		`{"type":"positional","value":"` + id + `"}`:                                                                        "",
		`{"type":"named","name":"--dir","default":"/srv"}`:                                                                  "",
		`{"type":"named","name":"--mode","choices":["token","read-only"]}`:                                                  "",
		`{"type":"named","name":"-e","isSecret":true,"value":"TIDES_ACCESS_TOKEN={t}","variables":{"t":{"isSecret":true}}}`: "",

		`{"type":"positional","value":"` + secret + `"}`:            `{"type":"positional","valueHint":"argument","isRequired":true}`,
		`{"type":"positional","value":"--token=swordfish"}`:         `{"type":"positional","valueHint":"argument","isRequired":true}`,
		`{"type":"positional","value":"app:tide@db"}`:               `{"type":"positional","valueHint":"argument","isRequired":true}`,
		`{"type":"named","name":"--password","default":"tide"}`:     `{"type":"named","name":"--password","isSecret":true}`,
		`{"type":"named","name":"-x","choices":["` + secret + `"]}`: `{"type":"named","name":"-x"}`,
		`{"type":"positional","value":"--token"},{"value":"tide"}`: `{"type":"positional","value":"--token"},` +
			`{"type":"positional","valueHint":"argument","isRequired":true,"isSecret":true}`,
	} {
		s := convertOne(t, `{"name":"a/b","packages":[{"registryType":"npm","identifier":"`+id+`","packageArguments":[`+given+`]}]}`)
		testkit.WantMention(t, s.native, `"packageArguments":[`+cmp.Or(want, given)+`]`)
		testkit.WantMention(t, string(s.JSON()), "takes arguments")
	}
}

func TestARemoteThatStartsWithAVariable(t *testing.T) {
	for variables, want := range map[string]string{
		`{}`: "https://{baseUrl}/mcp",
		`{"baseUrl":{"default":"https://a.example.com"}}`: "https://a.example.com/mcp",
	} {
		s := convertOne(t, testkit.RegistryEntry("1", true, `{"url":"{baseUrl}/mcp","variables":`+variables+`}`))
		testkit.WantEqual(t, "endpoint", s.Endpoint.URL, want)
		testkit.WantEqual(t, "it has an input", len(s.Inputs) == 1, strings.Contains(want, "{"))
	}
}

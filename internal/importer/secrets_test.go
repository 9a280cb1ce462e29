package importer

import (
	"cmp"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

const secret = "hunter2hunter2"

func TestEndpointsLoseOnlyCredentials(t *testing.T) {
	for given, want := range map[string]string{
		"https://me:" + secret + "@a.example.com/mcp":                 "https://a.example.com/mcp",
		"https://me:p@" + secret + "@a.example.com":                   "https://a.example.com",
		"https://a.example.com/?api_key=" + secret + "&region=eu":     "https://a.example.com/?region=eu",
		"https://a.example.com/?%74oken=" + secret:                    "https://a.example.com/",
		"https://a.example.com/?x=" + secret + secret:                 "https://a.example.com/",
		"https://a.example.com/?v=1;sig=" + secret:                    "https://a.example.com/",
		"https://a.example.com/#access_token=" + secret:               "https://a.example.com/",
		"https://a.example.com/sk-" + secret + "/mcp":                 "https://a.example.com/{credential}/mcp",
		"https://a.example.com/s/ZmFrZTEy" + secret + "/mcp":          "https://a.example.com/s/{credential}/mcp",
		"https://{tenant}.example.com/?key={key}":                     "https://{tenant}.example.com/?key={key}",
		"https://a.example.com/@me/mcp?login&v=2025-01-01-preview":    "",
		"https://a.example.com/0b5e4a52-7c1d-4f7e-9d55-0123456789ab":  "",
		"http://[::1]:8080/mcp?keyword=maps&author=ann&toolsets=a,b2": "",
	} {
		out := t.TempDir()
		report := mustRun(t, Options{Out: out, Loader: with(upstream.Options{Endpoint: given})}, save(t, t.TempDir(), "tools.json", oneTool))
		wantNoLeak(t, out, report, nil)
		d := published(t, out)[0]
		testkit.WantEqual(t, "endpoint", d.Endpoint.URL, cmp.Or(want, given))
		testkit.WantEqual(t, given+" is restricted", d.Access == skill.Restricted, want != "")
	}
}

func TestNoSecretIsCopied(t *testing.T) {
	for _, document := range []string{
		testkit.RegistryEntry("1", true, `{"url":"https://a.example.com","headers":[{"name":"Authorization","value":"Bearer SECRET","description":"Such as SECRET."}]}`),
		testkit.RegistryEntry("1", true, `{"url":"https://a.example.com","headers":[{"name":"X-Org","default":"SECRET","isRequired":true}]}`),
		testkit.Card("https://a.example.com", `,"authentication":{"schemes":["Bearer SECRET"],"credentials":"SECRET"}`),
		testkit.Card("https://a.example.com", `,"authentication":{"schemes":["OAuth2"],"credentials":{"client_secret":"SECRET","tokenUrl":"https://id.example.com/?client_secret=SECRET"}}`),
		testkit.Card("https://u:SECRET@a.example.com", `,"provider":{"url":"https://SECRET@example.com"},"documentationUrl":"https://example.com/?token=SECRET"`),
		`{"headers":{"X-Api-Key":"SECRET"},"tools":` + oneTool + `}`,
		testkit.RegistryEntry("1", true, `{"url":"https://a.example.com/{k}","variables":{"k":{"isSecret":true,"default":"SECRET"}},"headers":[{"name":"X-A","value":"SECRET"}]}`),
		`{"name":"a/b","packages":[{"registryType":"npm","identifier":"b","packageArguments":[{"value":"SECRET"}],"environmentVariables":[{"name":"A","default":"SECRET"}]}]}`,
		testkit.Card("https://a.example.com", `,"x-deploy":"SECRET","securitySchemes":{"k":{"type":"apiKey","in":"header","name":"K","value":"SECRET"}}`),
	} {
		out, endpoint := t.TempDir(), testEndpoint
		if strings.Contains(document, `"url"`) || strings.Contains(document, `"packages"`) {
			endpoint = ""
		}
		report := mustRun(t, Options{Out: out, Loader: with(upstream.Options{Endpoint: endpoint})}, save(t, t.TempDir(), "source.json", strings.ReplaceAll(document, "SECRET", secret)))
		testkit.WantEqual(t, document, report.Counts, Counts{Written: 1})
		wantNoLeak(t, out, report, nil)
	}
}

func TestADefinitionWithACredentialIsHeldBack(t *testing.T) {
	for _, document := range []string{
		testkit.Card("https://a.example.com", `,"description":"See https://example.com/docs?key=SECRET."`),
		testkit.ToolWith(`{"properties":{"db":{"default":"postgres://app:SECRET@db/main"}},"minProperties":1}`),
		testkit.ToolWith(`{"properties":{"api_key":{"type":"string","default":"SECRET"}}}`),
	} {
		out := t.TempDir()
		source := save(t, t.TempDir(), "source.json", strings.ReplaceAll(document, "SECRET", secret))
		report := mustRun(t, Options{Out: out, Loader: with(upstream.Options{Endpoint: testEndpoint})}, source)
		testkit.WantEqual(t, document, report.Counts, Counts{Skipped: 1})
		testkit.WantMention(t, report.Skipped, "held back")
		wantNoLeak(t, out, report, nil)
	}
}

// None of these is a URL that could be fetched.
func TestNoSecretIsInAnError(t *testing.T) {
	for _, bad := range []string{"https://me:SECRET/x@127.0.0.1", "me:SECRET@127.0.0.1/mcp", "127.0.0.1/mcp?key=SECRET", "https://127.0.0.1:port/?key=a@SECRET"} {
		bad, out := strings.ReplaceAll(bad, "SECRET", secret), t.TempDir()
		for _, endpoint := range []string{"", bad} {
			report, err := Run(t.Context(), []string{bad}, Options{Out: out, Loader: with(upstream.Options{Endpoint: endpoint})})
			testkit.WantMention(t, err, "URL")
			wantNoLeak(t, out, report, err)
		}
	}
}

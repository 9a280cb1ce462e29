//go:build unix

package e2e

import (
	"encoding/base64"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

var markerSeed = flag.Uint64("marker-seed", 1, "chooses the secrets of TestNoSecretLeaves")

type members = map[string]any

// clientFormat is how one MCP client spells a configuration.
type clientFormat struct {
	file, root                 string
	url, headers, command, env string // keys
	variable                   string // a reference, as a format for the name
	marshal                    func(any) ([]byte, error)
}

func marshalJSON(v any) ([]byte, error) { return json.Marshal(v) }

var clientFormats = []clientFormat{
	{".mcp.json", "mcpServers", "url", "headers", "command", "env", "${%s:-unused}", marshalJSON},
	{".vscode/mcp.json", "servers", "url", "headers", "command", "env", "${env:%s}", marshalJSON},
	{".gemini/settings.json", "mcpServers", "httpUrl", "headers", "command", "env", "$%s", marshalJSON},
	{"mcp_config.json", "mcpServers", "serverUrl", "headers", "command", "env", "${%s}", marshalJSON},
	{"opencode.json", "mcp", "url", "headers", "command", "environment", "{env:%s}", marshalJSON},
	{"settings.json", "context_servers", "url", "headers", "command", "env", "${%s}", marshalJSON},
	{".codex/config.toml", "mcp_servers", "url", "http_headers", "command", "env", "${%s}", toml.Marshal},
	{"config.yaml", "extensions", "uri", "headers", "cmd", "envs", "${%s}", yaml.Marshal},
}

// plot writes sources with a marker in every place that can hold a secret.
type plot struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	site   string

	markers   map[string]string // to where each was put
	env       []string
	arguments []string // for --follow or import
	working   int      // sources, each of which gives one skill
	failing   []string // the names of the others
	names     int
}

// marker returns a new secret. No encoding changes its core, which is what the test looks for.
func (p *plot) marker(place string) string {
	core := p.token(place)
	return []string{core, "sk-" + core, core + "==", "a+b/" + core}[p.random.IntN(4)]
}

// token draws what no name marks as a secret. Shorter runs of letters may pass for words, as the manual says.
func (p *plot) token(place string) string {
	const lower, upper, digits = "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"
	shapes := []struct {
		alphabet string
		shortest int
	}{{lower, 17}, {lower + upper, 16}, {digits, 11}, {digits + "abcdef", 12}, {lower + digits, 12}, {lower + upper + digits, 12}}
	shape := shapes[p.random.IntN(len(shapes))]
	return p.core(place, shape.alphabet, shape.shortest+p.random.IntN(30))
}

// word draws a secret that reads as a word, and that only its place gives away.
func (p *plot) word(place string) string {
	var word string
	for len(word) < 10 || p.markers[word] != "" {
		word += []string{"ta", "lo", "mi", "ne", "ru", "sa", "de", "vi"}[p.random.IntN(8)]
	}
	p.markers[word] = place
	return word
}

func (p *plot) core(place, alphabet string, length int) string {
	core := make([]byte, length)
	for i := range core {
		core[i] = alphabet[p.random.IntN(len(alphabet))]
	}
	p.markers[string(core)] = place
	return string(core)
}

// variable sets a new environment variable, and returns its name.
func (p *plot) variable(value string) string {
	name := fmt.Sprintf("MARKER_%d", len(p.env))
	p.env = append(p.env, name+"="+value)
	return name
}

func (p *plot) name(behaviour string) string {
	p.names++
	name := fmt.Sprintf("%s-n%03d", behaviour, p.names)
	if slices.Contains([]string{"works", "streams", "redirects", "agent"}, behaviour) {
		p.working++
	} else {
		p.failing = append(p.failing, name)
	}
	return name
}

// url returns the address of a server of the site. refer spells a value as a variable, where there are any.
func (p *plot) url(name string, refer func(string) string) string {
	const hex = "0123456789abcdef"
	address := fmt.Sprintf("http://user:%s@%s/%s/%s/123e4567-e89b-42d3-a456-%s",
		url.QueryEscape(p.marker(name+": password")), strings.TrimPrefix(p.site, "http://"), name,
		p.core(name+": hex in the path", hex, 32), p.core(name+": UUID in the path", hex, 12))
	address += "/" + p.token(name+": token in the path")
	query := "?region=" + url.QueryEscape(p.marker(name+": query value"))
	if refer != nil {
		address += "/" + refer(p.core(name+": variable in the path", "abcdefgh", 12))
		query += "&v=" + refer(url.QueryEscape(p.marker(name+": variable in the query")))
	}
	return address + query
}

func (p *plot) headers(name string, refer func(string) string) members {
	return members{
		"X-Literal":  p.marker(name + ": header"),
		"X-Variable": "Bearer " + refer(p.marker(name+": variable in a header")),
	}
}

var siteBehaviours = []string{"works", "streams", "redirects", "agent", "refuses", "complains", "babbles", "missing"}

func (p *plot) addClient(f clientFormat) {
	refer := func(value string) string { return fmt.Sprintf(f.variable, p.variable(value)) }
	servers := members{}
	for _, behaviour := range siteBehaviours {
		name := p.name(behaviour)
		servers[name] = members{
			f.url: p.url(name, refer), f.headers: p.headers(name, refer),
			"bearer_token_env_var": p.variable(p.marker(name + ": bearer token")),
		}
	}
	for _, behaviour := range []string{"works", "works", "crashes", "complains"} {
		name := p.name(behaviour)
		launchers := [][]string{{"server"}, {"npx", "-y", name + "@1.2.3"}, {"uvx", name}, {"docker", "run", "-i", "-e", "A=" + p.marker(name+": docker -e"), name}}
		words := slices.Concat(launchers[p.names%len(launchers)], []string{
			p.marker(name + ": argument"), "--key=" + p.marker(name+": flag"), "--token", refer(p.marker(name + ": variable in an argument")),
			"-p" + p.token(name+": after a short flag"), "X-API-Key:" + p.word(name+": a header as an argument"),
			"app:" + p.word(name+": a DSN") + "@tcp(db)/main", "--scope", "organization",
		})
		servers[name] = members{
			f.command: filepath.Join(p.dir, words[0]), "args": words[1:], "cwd": name,
			"envFile": writeFile(p.t, p.dir, name+"/.env", []byte("GIVEN_FILE="+p.marker(name+": envFile"))),
			f.env: members{
				indiscreetVariable: "1",
				"GIVEN_PASSWORD":   p.word(name + ": a password"),
				"AWS_REGION":       "us-east-1",
				"TIMEOUT_MS":       "120000",
				"GIVEN_LITERAL":    p.marker(name + ": env"),
				"GIVEN_VARIABLE":   refer(p.marker(name + ": variable in env")),
			},
		}
	}
	servers[p.name("absent")] = members{f.command: "no-such-program --key " + p.marker(f.file+": command line")}
	servers[p.name("malformed")] = members{f.command: "a", "args": p.marker(f.file + ": malformed entry")}
	text, err := f.marshal(members{f.root: servers})
	must(p.t, err)
	p.arguments = append(p.arguments, writeFile(p.t, p.dir, f.file, text))
}

func (p *plot) addURLs() {
	refer := func(value string) string { return "${" + p.variable(value) + "}" }
	var sources []members
	for _, behaviour := range siteBehaviours {
		name := p.name(behaviour)
		sources = append(sources, members{"from": p.url(name, refer), "headers": p.headers(name, refer)})
		p.arguments = append(p.arguments, p.url(p.name(behaviour), nil))
	}
	p.addFile("sources.json", members{"sources": sources})
}

func (p *plot) addRegistryEntries() {
	secret := func(place, key string) []members {
		return []members{{"name": "KEY", "type": "named", "isSecret": true, key: p.marker("server.json: " + key + " of " + place)}}
	}
	for _, key := range []string{"value", "default"} {
		p.addFile("remote-"+key+".json", members{"name": "com.example/" + p.name("works"), "description": "Remote.", "version": "1.0.0", "remotes": []members{{
			"type": "streamable-http", "url": "https://example.com/{KEY}/mcp?api_key=" + url.QueryEscape(p.marker("server.json: query value")),
			"headers": secret("a header", key), "variables": members{"KEY": secret("a URL's variable", key)[0]},
		}}})
		p.addFile("package-"+key+".json", members{"name": "com.example/" + p.name("works"), "description": "Local.", "version": "1.0.0", "packages": []members{{
			"registryType": "npm", "identifier": "local", "version": "1.0.0", "transport": members{"type": "stdio"},
			"environmentVariables": secret("a variable", key), "packageArguments": secret("an argument", key), "runtimeArguments": secret("a runtime's argument", key),
		}}})
	}
}

func (p *plot) addFile(name string, content members) {
	text, err := json.Marshal(content)
	must(p.t, err)
	p.arguments = append(p.arguments, writeFile(p.t, p.dir, name, text))
}

func newPlot(t *testing.T, site string) *plot {
	p := &plot{t: t, random: rand.New(rand.NewPCG(*markerSeed, 0)), dir: t.TempDir(), site: site, markers: map[string]string{}}
	self, err := os.Executable()
	must(t, err)
	for _, program := range []string{"server", "npx", "uvx", "docker"} {
		must(t, os.Symlink(self, filepath.Join(p.dir, program)))
	}
	p.env = append(p.env, "GIVEN_TOKEN="+p.word("an inherited variable"))
	for _, format := range clientFormats {
		p.addClient(format)
	}
	p.addURLs()
	p.addRegistryEntries()
	return p
}

// wantNoMarker looks for each marker in any case, since ids are in lower case, and in Basic credentials.
func (p *plot) wantNoMarker(where, text string) {
	p.t.Helper()
	for _, after := range strings.Split(text, "Basic ")[1:] {
		decoded, _ := base64.StdEncoding.DecodeString(after) // up to the first other character
		text += string(decoded)
	}
	text = strings.ToLower(text)
	for marker, place := range p.markers {
		if at := strings.Index(text, strings.ToLower(marker)); at >= 0 {
			p.t.Errorf("%s has the secret from %s: %q", where, place, text[max(0, at-60):at+len(marker)])
		}
	}
}

func (p *plot) wantNoMarkerIn(dir string) {
	must(p.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			p.wantNoMarker(path, path+string(readFile(p.t, path)))
		}
		return err
	}))
}

func TestNoSecretLeaves(t *testing.T) {
	testkit.Slow(t)
	elsewhere := newIndiscreetSite(t, "")
	site := newIndiscreetSite(t, elsewhere.URL)
	p := newPlot(t, site.URL)
	program := skillnode
	program.Env = p.env

	t.Run("follow", func(t *testing.T) {
		p.t = t
		args := []string{"--log-level", "debug"}
		for _, argument := range p.arguments {
			args = append(args, "--follow", argument)
		}
		follower := program.Serve(t, args...)
		peer := skillnode.Serve(t, "--peer", follower.Addr(), "--log-level", "debug")
		testkit.Eventually(t, func() error { return p.settled(follower, peer) })
		for _, n := range (nodes{follower, peer}) {
			p.wantNoMarkerInAnswers(n)
		}
		for _, n := range (nodes{follower, peer}) {
			n.Stop()
			p.wantNoMarker("the log", n.Stdout()+n.Stderr())
			p.wantNoMarkerIn(n.Data)
		}
	})

	t.Run("import", func(t *testing.T) {
		p.t = t
		out := t.TempDir()
		header := "Authorization: Bearer " + p.marker("--header")
		for _, format := range []string{"--json", "--json=false"} {
			result := program.Try(t, append([]string{"import", format, "--run", "--out", out, "--header", header}, p.arguments...)...)
			wantMention(t, result.Stdout+result.Stderr, p.failing...)
			p.wantNoMarker("the report", result.Stdout+result.Stderr)
		}
		if natives, _ := filepath.Glob(filepath.Join(out, "*.native")); len(natives) != p.working {
			t.Errorf("it imported %d skills, want %d", len(natives), p.working)
		}
		p.wantNoMarkerIn(out)
	})

	p.t = t
	p.wantNoMarker("another origin", elsewhere.wasGiven())
	for marker, place := range p.markers {
		if strings.HasSuffix(place, "header") && !strings.HasPrefix(place, "server.json") && !strings.Contains(site.wasGiven(), marker) {
			t.Errorf("the secret from %s was never sent, so it could not have leaked", place)
		}
	}
}

// settled returns an error until the peer lists every working source, and the follower has told of every other.
func (p *plot) settled(follower, peer *testproc.Node) error {
	found, err := peer.Client("").Find(p.t.Context(), node.Query{})
	if err != nil {
		return err
	}
	if found.Total != p.working {
		return fmt.Errorf("the peer lists %d skills, want %d; the follower says:\n%s", found.Total, p.working, follower.Try("status").Stdout)
	}
	for _, name := range p.failing {
		if !strings.Contains(follower.Stderr(), name) {
			return fmt.Errorf("the log does not mention %s", name)
		}
	}
	return nil
}

func (p *plot) wantNoMarkerInAnswers(n *testproc.Node) {
	routes := []string{"/status", "/network", "/metrics", "/approvals", "/backup", "/.well-known/skill-sharing",
		"/skills?expand=publisher,details"}
	found, err := n.Owner().Find(p.t.Context(), node.Query{})
	must(p.t, err)
	for s := range found.All() {
		base := "/peers/" + s.Publisher.PeerID + "/skills/" + url.PathEscape(s.ID)
		routes = append(routes, base+"/descriptor.json", base+"/native.json")
		if s.Name == "ordinary" {
			native := decode[skill.Native](p.t, download(p.t, n.HTTP(), n.Bridge+base+"/native.json", ""))
			wantSameJSON(p.t, native.Tool, []byte(ordinaryTool))
		}
	}
	for _, route := range routes {
		p.wantNoMarker(route, string(download(p.t, n.HTTP(), n.Bridge+route, n.OwnerToken())))
	}
	status := n.Try("status")
	p.wantNoMarker("status", status.Stdout+status.Stderr)
}

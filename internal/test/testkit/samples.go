package testkit

import "fmt"

// PlainRemote is a remote for RegistryEntry that needs no credentials.
const PlainRemote = `{"type":"streamable-http","url":"https://maps.example.com/mcp"}`

// Card returns an A2A card with one skill. more is further members, each after a comma.
func Card(url, more string) string {
	return fmt.Sprintf(`{"name":"Agent","url":%q,"version":"1.0.0","skills":[{"id":"plan","name":"Plan"}]%s}`, url, more)
}

// RegistryEntry returns one version of a server, as an MCP registry lists it.
func RegistryEntry(version string, latest bool, remotes string) string {
	return fmt.Sprintf(`{"server":{"name":"com.example/maps","version":%q,"remotes":[%s]},`+
		`"_meta":{"io.modelcontextprotocol.registry/official":{"isLatest":%t}}}`, version, remotes, latest)
}

// ToolWith returns a list of one MCP tool, which has that input schema.
func ToolWith(schema string) string { return `[{"name":"tool","inputSchema":` + schema + `}]` }

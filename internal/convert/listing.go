package convert

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/serverjson"
)

// Listing is what a live MCP server said, in its own JSON.
type Listing struct {
	ServerInfo   jsontext.Value
	Instructions string
	Tools        []jsontext.Value // of every page
	Transport    serverjson.TransportType
	// SignIn is nil unless it was read with a token, and says that it takes those of OAuth.
	SignIn *SignIn
	// URL is where it answered, after redirects and with any secrets. A command has none.
	URL string
	// Inherited is the environment that a command got from this process.
	Inherited []string
	// Rejected are the names of tools that a client must not call. They are reported as skipped.
	Rejected []string
}

// SignIn is what an OAuth authorization server says of itself, and the scopes that an MCP server wants. Only Issuer is always set.
type SignIn struct {
	Issuer           string   `json:"issuer"`
	AuthorizationURL string   `json:"authorization_endpoint"`
	TokenURL         string   `json:"token_endpoint"`
	Scopes           []string `json:"scopes"`
}

// Document takes a listing whose tools are valid JSON.
func (l *Listing) Document() Document {
	doc := Document{format: toolList, listing: l}
	for _, tool := range l.Tools {
		doc.items = append(doc.items, value(tool))
	}
	return doc
}

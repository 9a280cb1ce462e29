package convert

import "github.com/go-json-experiment/json/jsontext"

// Listing is what a live MCP server said, in its own JSON.
type Listing struct {
	ServerInfo   jsontext.Value
	Instructions string
	Tools        []jsontext.Value // of every page
	// Transport is streamable-http, sse or stdio.
	Transport string
	// URL is where it answered, after redirects and with any secrets. A command has none.
	URL string
	// Inherited is the environment that a command got from this process.
	Inherited []string
	// Rejected are the names of tools that a client must not call. They are reported as skipped.
	Rejected []string
}

// Document takes a listing whose tools are valid JSON.
func (l *Listing) Document() Document {
	doc := Document{format: toolList, listing: l}
	for _, tool := range l.Tools {
		doc.items = append(doc.items, value(tool))
	}
	return doc
}

package convert

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Listing is what a live MCP server said, in its own JSON.
type Listing struct {
	ServerInfo   jsontext.Value   `json:"serverInfo,omitzero"`
	Instructions string           `json:"instructions,omitzero"`
	Tools        []jsontext.Value `json:"tools"` // of every page
	// Transport is streamable-http, sse or stdio.
	Transport string `json:"transport"`
	// URL is where it answered, after redirects and with any secrets. A command has none.
	URL string `json:"url,omitzero"`
	// Rejected are the names of tools that a client must not call. They are reported as skipped.
	Rejected []string `json:"-"`
}

// Document returns the listing as a saved tool list would have it.
func (l Listing) Document() (Document, error) {
	text, err := json.Marshal(l)
	if err != nil {
		return Document{}, err
	}
	doc := toolsIn(text)
	doc.text, doc.live, doc.rejected = text, true, l.Rejected
	return doc, nil
}

// Package probe reads a target: a saved description, a document at a URL, or a live MCP server.
package probe

import (
	"context"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/skill"
)

// Read returns a target's one document, or each page of a registry. Its error
// may hold the target's secrets; see [convert.Source.Clean].
func Read(ctx context.Context, target upstream.Target) ([]convert.Document, error) {
	if target.URL != "" {
		return readURL(ctx, target.URL)
	}
	data, err := skill.ReadFile(target.Path)
	if err != nil {
		return nil, err
	}
	doc, err := convert.Parse(data)
	return []convert.Document{doc}, err
}

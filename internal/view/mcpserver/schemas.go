package mcpserver

import (
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

const (
	// The best hit has its input schema up to maxSchemaBytes. Those after it, up to
	// schemaHits in all, have theirs while all the schemas stay within schemaBudget.
	schemaHits     = 3
	maxSchemaBytes = 8 << 10
	schemaBudget   = 1 << 10
	// schemaWait is how long a search waits for definitions that the node does not hold.
	schemaWait = 2 * time.Second
)

// agentSchema is what every A2A skill takes in a call.
const agentSchema = `{"type":"object","required":["message"],"properties":{"message":{"type":"string"},` +
	`"task_id":{"type":"string","description":"to answer a question"},` +
	`"context_id":{"type":"string","description":"to go on with a conversation"}}}`

// addSchemas lets a model call one of the best hits without reading more.
func addSchemas(ctx context.Context, r view.Reader, hits []summary) {
	ctx, cancel := context.WithTimeout(ctx, schemaWait)
	defer cancel()
	schemas := make([]jsontext.Value, min(len(hits), schemaHits))
	var reading sync.WaitGroup
	for i := range schemas {
		reading.Go(func() { schemas[i] = inputSchema(ctx, r, hits[i].of) })
	}
	reading.Wait()
	used := 0
	for i, schema := range schemas {
		if used+len(schema) <= schemaBudget || i == 0 && len(schema) <= maxSchemaBytes {
			hits[i].InputSchema = schema
			used += len(schema)
		}
	}
}

// inputSchema returns nil for a skill that is no tool, or whose definition cannot be had.
func inputSchema(ctx context.Context, r view.Reader, s listing.Skill) jsontext.Value {
	switch {
	case s.Native == skill.A2A && s.Callable:
		return jsontext.Value(agentSchema)
	case s.Native != skill.MCP || s.Link || s.Publisher.OutOfReach:
		return nil
	}
	if tool, err := readTool(ctx, r, s); err == nil && tool.InputSchema.Kind() == '{' {
		return tool.InputSchema
	}
	return nil
}

package probe

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/net/http/httpguts"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/mcpheader"
	"github.com/skillnode/skillnode/internal/serverjson"
	"github.com/skillnode/skillnode/internal/upstream/mcpclient"
	"github.com/skillnode/skillnode/internal/upstream/remote"
	"github.com/skillnode/skillnode/skill"
)

// A listing is all pages of a server's tools.
type listing struct {
	convert.Listing
	notes []string
}

type object = map[string]any

type page struct {
	Tools      []jsontext.Value `json:"tools"`
	NextCursor *string          `json:"nextCursor"`
}

func readPage(ctx context.Context, s *mcpclient.Session, params mcpclient.Params) (p page, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result, err := s.Call(ctx, "tools/list", params)
	if err == nil && json.Unmarshal(result, &p, mcpclient.Lenient) != nil {
		err = mcpclient.ErrNotMCP
	}
	return p, err
}

// listTools asks for as long as pages bring new tools. Servers disagree on whether an empty cursor is the end.
func listTools(ctx context.Context, s *mcpclient.Session) (*listing, error) {
	found := &listing{Listing: convert.Listing{
		ServerInfo: s.Server.ServerInfo, Instructions: s.Server.Instructions, Transport: s.Transport,
	}}
	params, size := mcpclient.Params{}, 0
	asked, listed := map[string]bool{"": true}, map[string]bool{}
	for pages, doubtful := 0, false; pages < maxPages; pages++ {
		page, err := readPage(ctx, s, params)
		code, refused := errors.AsType[mcpclient.RPCError](err)
		if status, _ := errors.AsType[remote.StatusError](err); status.RPCCode() != 0 && status.Code < http.StatusTooManyRequests {
			code, refused = mcpclient.RPCError(status.RPCCode()), true // as MCP sends them from 2026 on
		}
		switch {
		case pages == 0 && code == jsonrpc.CodeMethodNotFound, refused && params["cursor"] == "":
			return found, nil // it has no tools, or meant that it has no more
		case err != nil:
			return nil, err
		}
		if doubtful || page.NextCursor != nil && pages > 0 && asked[*page.NextCursor] {
			page.Tools = slices.DeleteFunc(page.Tools, func(tool jsontext.Value) bool { return listed[nameOf(tool)] })
			if len(page.Tools) == 0 {
				if params["cursor"] != "" {
					found.notes = []string{"its pages repeat, so some of its tools may be missing; the server should leave out nextCursor on its last page"}
				}
				return found, nil
			}
		}
		found.Tools = append(found.Tools, page.Tools...)
		for _, tool := range page.Tools {
			size += len(tool)
		}
		switch {
		case size > skill.MaxFileSize:
			return nil, remote.ErrTooLarge
		case page.NextCursor == nil:
			return found, nil
		}
		for _, tool := range page.Tools {
			listed[nameOf(tool)] = true
		}
		cursor := *page.NextCursor
		params["cursor"] = cursor
		doubtful = asked[cursor]
		asked[cursor] = true
	}
	return nil, errTooManyPages
}

func nameOf(tool jsontext.Value) string {
	var named struct {
		Name string `json:"name"`
	}
	_ = json.Unmarshal(tool, &named, mcpclient.Lenient) // the converter reports a tool with no name
	return named.Name
}

func (l *listing) answer() answer {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %q %v", l.ServerInfo, l.Instructions, l.Transport, l.URL, l.notes, l.SignIn)
	for _, tool := range l.Tools {
		sum.Write(tool)
	}
	return answer{digest: digest(sum.Sum(nil)), listing: l}
}

// documents leaves out the tools that would spoil the whole list, and those that clients must not call.
func (l *listing) documents() []convert.Document {
	l.Tools = slices.DeleteFunc(l.Tools, func(tool jsontext.Value) bool {
		switch {
		case !tool.IsValid():
			l.notes = append(l.notes, fmt.Sprintf("the tool %q is left out, as it repeats a member or is not UTF-8", nameOf(tool)))
		case l.Transport == serverjson.Streamable && !hasValidHeaders(tool):
			l.Rejected = append(l.Rejected, nameOf(tool))
		default:
			return false
		}
		return true
	})
	doc := l.Document()
	doc.Notes = l.notes
	return []convert.Document{doc}
}

// hasValidHeaders checks the annotations that make a client copy arguments into HTTP headers. Each must
// name another header, on a string, integer or boolean that is reached through properties alone.
func hasValidHeaders(tool jsontext.Value) bool {
	if !bytes.Contains(tool, []byte(mcpheader.Keyword)) {
		return true
	}
	var parsed struct {
		InputSchema object `json:"inputSchema"`
	}
	_ = json.Unmarshal(tool, &parsed) // the converter judges the rest
	names := map[string]bool{}
	collectHeaders(parsed.InputSchema, names)
	return len(names) == countHeaders(parsed.InputSchema)
}

// collectHeaders adds the names in the annotations that are in order.
func collectHeaders(schema object, names map[string]bool) {
	properties, _ := schema["properties"].(object)
	for _, member := range properties {
		property, _ := member.(object)
		name, _ := property[mcpheader.Keyword].(string)
		types, several := property["type"].([]any)
		if !several {
			types = []any{property["type"]}
		}
		primitive := !slices.ContainsFunc(types, func(t any) bool { return t != "string" && t != "integer" && t != "boolean" && t != "null" })
		if primitive && httpguts.ValidHeaderFieldName(name) {
			names[strings.ToLower(name)] = true
		}
		collectHeaders(property, names)
	}
}

// countHeaders counts the annotations, wherever they are.
func countHeaders(value any) (count int) {
	switch value := value.(type) {
	case object:
		if _, annotated := value[mcpheader.Keyword].(string); annotated {
			count++
		}
		for _, member := range value {
			count += countHeaders(member)
		}
	case []any:
		for _, item := range value {
			count += countHeaders(item)
		}
	}
	return count
}

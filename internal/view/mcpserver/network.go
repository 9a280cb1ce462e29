package mcpserver

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/mcpheader"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/call"
)

// searchTimeout ends a search before the minute after which most clients give up. A call has no such limit.
const searchTimeout = 45 * time.Second

const instructions = "Searches a peer-to-peer network of skills: tools, agents, APIs, knowledge sources and tasks. " +
	"Use find_skills to search, and get_skill for more about one. " +
	"Where call_skill is listed, it runs a skill that is marked callable, on the host that offers it. " + thirdParty

var (
	searchTools = sync.OnceValue(func() []jsontext.Value { return []jsontext.Value{findTool(), getTool()} })
	allTools    = sync.OnceValue(func() []jsontext.Value { return slices.Concat(searchTools(), callTools()) })
)

// network is the tools that find, read and call any skill.
type network struct {
	caller   view.Caller
	searches view.Limit
}

// Network returns the tools of the whole network. Finding and reading count against searches, unless that is nil.
func Network(caller view.Caller, searches view.Limit) Tools {
	return network{caller: caller, searches: searches}
}

func (network) about() about { return about{name: "skillnode", instructions: instructions} }

func (network) params(string) mcpheader.Params { return mcpheader.Params{} }

func (n network) list(ctx context.Context) ([]jsontext.Value, error) {
	mayCall, err := n.caller.MayCall(ctx)
	if mayCall {
		return allTools(), err
	}
	return searchTools(), err
}

func (n network) call(ctx context.Context, name string, req call.Request) ([]byte, *rpcError) {
	switch name {
	case "call_skill", "call_read_only_skill":
		req.ReadOnly = name == "call_read_only_skill"
		return callSkill(ctx, n.caller, req), nil
	case "find_skills":
		return search(ctx, n, req.Arguments, findSkills), nil
	case "get_skill":
		return search(ctx, n, req.Arguments, getSkill), nil
	}
	return nil, errorf(codeInvalidParams, "unknown tool %.200q", name)
}

// search runs a tool that only reads, within the limits of time and of number.
func search[In, Out any](
	ctx context.Context, n network, arguments []byte, tool func(context.Context, view.Caller, In) (Out, error),
) []byte {
	var in In
	if err := readArguments(arguments, &in); err != nil {
		return errorResult(err, nil)
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	if n.searches != nil {
		release, err := n.searches.Take(ctx, 1)
		if err != nil {
			return errorResult(err, nil)
		}
		defer release()
	}
	out, err := tool(ctx, n.caller, in)
	if err != nil {
		return errorResult(err, nil)
	}
	text := encode(out)
	return encode(object{"content": textContent(string(text)), "structuredContent": jsontext.Value(text)})
}

package mcpserver

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/mcpheader"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

const (
	// watchInterval is how often a watched server is looked up. A light node hears of no changes, so it must ask.
	watchInterval = 2 * time.Second
	// maxFetches definitions are read at once.
	maxFetches = 8
)

// An Upstream is one server that a publisher offers. It remembers which skill
// has which tool's name, so only callers who see the same skills may share one.
type Upstream struct {
	name string

	mu        sync.Mutex
	publisher string // once one has been found it stays, since its server has the client's state
	byName    map[string]listedTool
}

// A listedTool is what a call needs to know of a tool.
type listedTool struct {
	id, pin string
	params  mcpheader.Params
}

func (u *Upstream) params(tool string) mcpheader.Params {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.byName[tool].params
}

// NewUpstream takes the start of the ids of a server's skills. The publisher may be empty, if only one offers that server.
func NewUpstream(publisher, name string) *Upstream {
	return &Upstream{name: name, publisher: publisher}
}

// offered is a server's tools, under their own names.
type offered struct {
	*Upstream
	caller view.Caller
}

// Offered returns the tools of one server that a caller may call.
func Offered(caller view.Caller, server *Upstream) Tools {
	return offered{Upstream: server, caller: caller}
}

// Check fails unless the server has a tool that the caller may call.
func (u *Upstream) Check(ctx context.Context, caller view.Caller) error {
	tools, err := offered{Upstream: u, caller: caller}.list(ctx)
	if err == nil && len(tools) == 0 {
		return view.Errorf(http.StatusNotFound,
			"no MCP server %.200q is offered to this caller; a server's name is the start of its skills' ids, before the last dot", u.name)
	}
	return err
}

func (o offered) about() about {
	return about{name: o.name, instructions: "These tools run on the host that offers them, with that host's files and state.", watch: o.watch}
}

// skills returns the server's skills by id, each under one replica.
func (o offered) skills(ctx context.Context) (map[string]listing.Skill, error) {
	o.mu.Lock()
	q := listing.Query{Publisher: o.publisher, Limit: node.MaxLightPage}
	o.mu.Unlock()
	var listings []listing.Skill
	for {
		page, err := o.caller.Find(ctx, q)
		if err != nil {
			return nil, err
		}
		for s := range page.All() {
			if tool, ok := strings.CutPrefix(s.ID, o.name+"."); ok && !strings.Contains(tool, ".") && s.Callable && s.Native == skill.MCP {
				listings = append(listings, s)
			}
		}
		if len(listings) == 0 && page.NextCursor == "" && !page.Complete {
			return nil, view.ErrIncomplete
		}
		if q.Cursor = page.NextCursor; q.Cursor == "" {
			break
		}
	}
	byID, hosts := map[string]listing.Skill{}, map[string]bool{}
	for _, s := range choice.Order(listings) {
		hosts[choice.HostOf(s)] = true
		if _, taken := byID[s.ID]; !taken {
			byID[s.ID] = s
		}
	}
	if len(hosts) > 1 {
		return nil, view.Errorf(http.StatusConflict, "%d publishers offer the server %q, each with its own state; give one as the publisher: %s",
			len(hosts), o.name, strings.Join(slices.Sorted(maps.Keys(hosts)), ", "))
	}
	return byID, nil
}

func (o offered) list(ctx context.Context) ([]jsontext.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	byID, err := o.skills(ctx)
	if err != nil {
		return nil, err
	}
	ids := slices.Sorted(maps.Keys(byID))
	read := make([]nativeTool, len(ids))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(maxFetches)
	for i, id := range ids {
		reading.Go(func() (err error) {
			read[i], err = readTool(ctx, o.caller, byID[id])
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	var tools []jsontext.Value
	byName := map[string]listedTool{}
	for i, tool := range read {
		if _, taken := byName[tool.Name]; tool.Name != "" && !taken {
			byName[tool.Name] = listedTool{id: ids[i], pin: byID[ids[i]].Pin, params: mcpheader.ParamsOf(tool.InputSchema)}
			tools = append(tools, tool.whole)
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.byName = byName
	if o.publisher == "" && len(ids) > 0 {
		o.publisher = choice.HostOf(byID[ids[0]])
	}
	return tools, nil
}

// nativeTool is an MCP tool as its publisher lists it. It has no name if that is not a tool's definition.
type nativeTool struct {
	Name        string         `json:"name"`
	InputSchema jsontext.Value `json:"inputSchema"`
	whole       jsontext.Value
}

func readTool(ctx context.Context, r view.Reader, s listing.Skill) (nativeTool, error) {
	text, err := r.Native(ctx, s)
	if err != nil {
		return nativeTool{}, fmt.Errorf("the definition of %q cannot be had: %w", s.ID, err)
	}
	var tool nativeTool
	if native, _, err := skill.ParseNative(text); err == nil && json.Unmarshal(native.Tool, &tool) == nil {
		tool.whole = native.Tool
		return tool, nil
	}
	return nativeTool{}, nil
}

// staleReasons refuse a call that was made from a list which is out of date.
var staleReasons = []call.Reason{call.NotFound, call.NotOffered, call.Changed}

func (o offered) call(ctx context.Context, name string, req call.Request) ([]byte, *rpcError) {
	result, failure := o.callListed(ctx, name, req)
	if failure != nil && failure.Outcome == call.NotRun && slices.Contains(staleReasons, failure.Reason) {
		if _, err := o.list(ctx); err != nil {
			return failedCall(call.Refuse(call.Unavailable, "%v", err)), nil
		}
		result, failure = o.callListed(ctx, name, req)
	}
	switch {
	case failure == nil:
		return result, nil
	case failure.RPC != nil:
		var given struct {
			Code int `json:"code"`
		}
		_ = json.Unmarshal(failure.RPC, &given, view.AsGiven) // FailureOf has read it
		return nil, &rpcError{Code: given.Code, given: failure.RPC}
	case failure.Reason == call.NotFound, failure.Reason == call.BadRequest:
		return nil, errorf(codeInvalidParams, "%v", failure.Err())
	}
	return failedCall(failure.Err()), nil
}

// callListed calls the skill that had the name in the last list. Its pin holds the skill to that name.
func (o offered) callListed(ctx context.Context, name string, req call.Request) ([]byte, *view.Failure) {
	o.mu.Lock()
	tool, listed := o.byName[name]
	publisher := o.publisher
	o.mu.Unlock()
	if !listed {
		return nil, view.FailureOf(call.Refuse(call.NotFound, "unknown tool %.200q", name))
	}
	req.Pin = tool.pin
	result, err := o.caller.Call(ctx, publisher, tool.id, req)
	if err != nil {
		return nil, view.FailureOf(err)
	}
	return result, nil
}

func (o offered) watch(ctx context.Context, begun, changed func()) {
	samePin := func(a, b listing.Skill) bool { return a.Pin == b.Pin }
	last, _ := o.skills(ctx) // if that fails, the first that succeeds is a change
	begun()
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now, err := o.skills(ctx); err == nil && !maps.EqualFunc(now, last, samePin) {
			last = now
			changed()
		}
	}
}

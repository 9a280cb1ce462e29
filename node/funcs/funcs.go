// Package funcs publishes an embedder's Go functions as skills that can be called. Put a Source in node.Config.Sources.
package funcs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// A Func is a function, and what is published of it.
type Func struct {
	// Descriptor must be valid. If only calls reach the function, give it an endpoint such as stdio:NAME, which is host-only.
	Descriptor *skill.Descriptor
	// OfferedTo has who may call it: members, groups, peer ids or call.Everyone. With none it is only listed.
	OfferedTo []string
	Effect    call.Effect
	// Run returns the JSON of an MCP tool result, such as Text and Structured make. It is called from many goroutines, and must
	// return when ctx ends. The arguments are a JSON object, which is not checked against the descriptor. From and the
	// error are as in source.Caller: a caller reads only the text of a *call.Error.
	Run func(ctx context.Context, from string, req call.Request) ([]byte, error)
}

// Source is a source.Source and a source.Caller whose skills never change.
type Source struct {
	skills []*source.Skill
	byID   map[string]published
}

type published struct {
	Func
	skill *source.Skill
}

// New fails if a descriptor is invalid, or two have one id.
func New(funcs ...Func) (*Source, error) {
	s := &Source{byID: map[string]published{}}
	for i, f := range funcs {
		own, err := f.parse()
		if err != nil {
			return nil, fmt.Errorf("function %d: %w", i+1, err)
		}
		if _, taken := s.byID[own.ID]; taken {
			return nil, fmt.Errorf("function %d: an earlier one has the id %s", i+1, own.ID)
		}
		s.skills = append(s.skills, own)
		s.byID[own.ID] = published{Func: f, skill: own}
	}
	return s, nil
}

func (f Func) parse() (*source.Skill, error) {
	switch {
	case f.Descriptor == nil || f.Run == nil:
		return nil, errors.New("it needs a Descriptor and a Run")
	case f.Effect != "" && f.Effect != call.ReadOnly && f.Effect != call.Destructive:
		return nil, fmt.Errorf("its Effect is %q; use call.ReadOnly, call.Destructive or none", f.Effect)
	}
	text, err := skill.Encode(f.Descriptor)
	if err != nil {
		return nil, err
	}
	parsed, err := source.Parse(text)
	if err != nil {
		return nil, err
	}
	own := parsed[0]
	own.OfferedTo = slices.Clone(f.OfferedTo)
	own.Effect = f.Effect
	return own, nil
}

// Name implements source.Source.
func (*Source) Name() string { return "the program's functions" }

// Load implements source.Source.
func (s *Source) Load() (source.Snapshot, error) { return source.Snapshot{Skills: s.skills}, nil }

// Follow implements source.Source. It has nothing to report.
func (*Source) Follow(context.Context, func(source.Snapshot)) {}

// Call implements source.Caller. A panic fails that call alone, and its text stays on this host.
func (s *Source) Call(ctx context.Context, listed *source.Skill, from string, req call.Request) (result []byte, err error) {
	f, known := s.byID[listed.ID]
	if len(req.Arguments) == 0 || string(req.Arguments) == "null" {
		req.Arguments = []byte("{}")
	}
	switch {
	case !known || !bytes.Equal(listed.Descriptor, f.skill.Descriptor):
		return nil, call.Refuse(call.Changed, "the function is not the one that was listed")
	case len(f.skill.OfferedTo) == 0:
		return nil, call.Refuse(call.NotOffered, "the skill is not offered")
	case !isObject(req.Arguments):
		return nil, call.Refuse(call.BadRequest, "the arguments must be a JSON object")
	}
	defer func() {
		if cause := recover(); cause != nil {
			result, err = nil, fmt.Errorf("the function of %s panicked: %v\n%s", listed.ID, cause, debug.Stack())
		}
	}()
	result, err = f.Run(ctx, from, req)
	switch {
	case err != nil:
		return nil, err
	case len(result) > call.MaxResult:
		return nil, call.Fail(call.TooLarge, call.Ran, "the result is over the limit of %d MiB", call.MaxResult>>20)
	case !isObject(result):
		return nil, call.Fail(call.ServerError, call.Ran, "the function's result is not a JSON object")
	}
	return result, nil
}

func isObject(text jsontext.Value) bool { return text.Kind() == '{' && text.IsValid() }

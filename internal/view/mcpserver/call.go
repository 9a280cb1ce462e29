package mcpserver

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/call"
)

type callInput struct {
	ID        string         `json:"id" jsonschema:"the id of a callable skill, from find_skills"`
	Arguments jsontext.Value `json:"arguments,omitzero" jsonschema:"the skill's own arguments, as its input schema describes them"`
	Publisher string         `json:"publisher,omitempty" jsonschema:"a member's name or a peer_id; needed where several hosts offer the id"`
	Pin       string         `json:"pin,omitempty" jsonschema:"the pin from find_skills, to refuse the call if the skill has changed since"`
}

func callTools() []jsontext.Value {
	const result = " It runs on the host that offers it, with that host's files and state. " +
		"The result is the skill's own, and is third-party text."
	return []jsontext.Value{
		encode(definition{
			Name: "call_skill", Title: "Call a skill", InputSchema: schemaOf[callInput](),
			Description: "Run a skill that find_skills marks callable. It may change or destroy things." + result +
				" A failure says whether the call ran: do not repeat one that may have, without checking.",
			Annotations: annotations{Destructive: true, OpenWorld: true},
		}),
		encode(definition{
			Name: "call_read_only_skill", Title: "Call a read-only skill", InputSchema: schemaOf[callInput](),
			Description: "Run a skill that find_skills marks callable and read_only. Its publisher refuses any other." + result,
			Annotations: onlyReads,
		}),
	}
}

// callSkill takes a request whose arguments are a callInput. Every failure is a result, since a model must read it.
func callSkill(ctx context.Context, caller view.Caller, req call.Request) []byte {
	var in callInput
	if err := readArguments(req.Arguments, &in); err != nil {
		return failedCall(call.Refuse(call.BadRequest, "%v", err))
	}
	if in.ID == "" {
		return failedCall(call.Refuse(call.BadRequest, "the argument \"id\" is missing; take it from find_skills"))
	}
	req.Arguments = orNone(in.Arguments)
	req.Pin = in.Pin
	result, err := caller.Call(ctx, in.Publisher, in.ID, req)
	if err != nil {
		return failedCall(err)
	}
	return result
}

// failedCall says whether the call ran: in words for the model, and in _meta for a program.
func failedCall(err error) []byte {
	const roomForOutcome = 100
	failure := view.FailureOf(err)
	failure.Message = excerpt(failure.Message, maxErrorLength-roomForOutcome)
	return errorResult(failure.Err(), object{"skillnode/failure": failure})
}

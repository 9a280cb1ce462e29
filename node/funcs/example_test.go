package funcs_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/funcs"
	"github.com/skillnode/skillnode/skill"
)

const shoutDescriptor = `{
	"protocol": {"version": "1.0.0"}, "id": "com.example.shout-v1", "name": "Shout", "version": "1.0.0",
	"capability_type": "api", "description": "Puts text in capitals.", "provider": {"name": "Example"},
	"endpoint": {"url": "stdio:shout", "method": "POST"}, "auth": {"type": "none"}, "access": "public",
	"inputs": [{"name": "text", "type": "string", "description": "What to shout.", "required": true}],
	"output": {"content_type": "text/plain"}
}`

func shout(_ context.Context, _ string, req call.Request) ([]byte, error) {
	var arguments struct {
		Text string `json:"text"`
	}
	if err := json.Unmarshal(req.Arguments, &arguments); err != nil {
		return nil, call.Refuse(call.BadRequest, "text must be a string")
	}
	return funcs.Text(strings.ToUpper(arguments.Text))
}

func Example() {
	descriptor, err := skill.ParseDescriptor([]byte(shoutDescriptor))
	if err != nil {
		log.Fatal(err)
	}
	own, err := funcs.New(funcs.Func{Descriptor: descriptor, OfferedTo: []string{call.Everyone}, Effect: call.ReadOnly, Run: shout})
	if err != nil {
		log.Fatal(err)
	}

	// A node that has it in Config.Sources does this when a member calls.
	listed, _ := own.Load()
	result, err := own.Call(context.Background(), listed.Skills[0], "ann", call.Request{Arguments: []byte(`{"text": "ahoy"}`)})
	fmt.Println(string(result), err)
	// Output: {"content":[{"type":"text","text":"AHOY"}]} <nil>
}

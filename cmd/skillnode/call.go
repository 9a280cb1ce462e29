package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/skill"
)

var errLargeArguments = call.Refuse(call.TooLarge, "the arguments are past the limit of %d MiB", call.MaxArguments>>20)

type callOptions struct {
	publisher string
	request   call.Request
	timeout   time.Duration
	lookup    lookupOptions
}

func newCall() *cobra.Command {
	var o callOptions
	cmd := &cobra.Command{
		Use:   "call ID [ARGUMENTS]",
		Short: "Run a skill on the host that offers it",
		Long: `Run a skill on the host that offers it, and print the text of its result.
ARGUMENTS is a JSON object, or - for standard input. The status is 1 if the call
was refused or the tool failed, and a failure says whether the call ran.`,
		Example: `  skillnode call git.git-status-v1 '{"repo_path": "."}'
  skillnode call memory.read-graph-v1 --publisher build-host --read-only --json
  skillnode call time.get-current-time-v1 - --join TICKET < arguments.json`,
		Args:              idAndArguments,
		ValidArgsFunction: completeIDs(false),
		RunE:              action(o.run),
	}
	f := cmd.Flags()
	f.SortFlags = false
	parsedFlag(cmd, &o.publisher, parsePublisher, "publisher", "", "run it on this `PEER`, by name or peer id")
	f.BoolVar(&o.request.ReadOnly, "read-only", false, "refuse a skill that does not say that it is read-only")
	f.StringVar(&o.request.Pin, "pin", "", "refuse a skill whose definition no longer has this `PIN`")
	parsedFlag(cmd, &o.timeout, parseDuration, "timeout", "", "give up after this `DURATION` (default 1h)")
	jsonFlag(cmd)
	o.lookup.define(cmd)
	return cmd
}

func idAndArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 2 {
		return fmt.Errorf("call takes an id and one JSON object, which a shell needs quotes around; %q is one too many", args[2])
	}
	return atLeastOne("a skill's id")(cmd, args[:min(len(args), 1)])
}

func (o *callOptions) run(ctx context.Context, in *invocation) (err error) {
	if in.given("pin") && o.request.Pin == "" { // or an unset shell variable would accept any definition
		return in.refuse("pin", "the pin is empty")
	}
	if o.request.Arguments, err = readCallArguments(in); err != nil {
		return err
	}
	if terminalWidth(in.log) > 0 {
		o.request.OnProgress = func(p call.Progress) { in.note("%s", progressText(p)) }
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("it took longer than the --timeout of %v", o.timeout))
		defer cancel()
	}
	return o.lookup.ask(ctx, in, func(r finder) error {
		publisher, err := findPublisher(ctx, in.console, r, o.publisher)
		if err != nil {
			return err
		}
		result, err := r.Call(ctx, publisher, in.args[0], o.request)
		if err != nil {
			return err
		}
		return printResult(in.console, result)
	})
}

func readCallArguments(in *invocation) ([]byte, error) {
	if len(in.args) < 2 {
		return nil, nil
	}
	arguments := jsontext.Value(in.args[1])
	if in.args[1] == "-" {
		var err error
		if arguments, err = readStandardInput(in); err != nil {
			return nil, err
		}
	}
	switch arguments = bytes.TrimSpace(arguments); {
	case len(arguments) > call.MaxArguments:
		return nil, errLargeArguments
	case arguments.Kind() != '{' || !arguments.IsValid():
		return nil, usagef(`the arguments must be one JSON object, such as '{"path": "."}', `+
			"with whole characters and no name twice; %.80q is not", []byte(arguments))
	}
	return arguments, nil
}

func readStandardInput(in *invocation) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(in.in, view.MaxCallRequest))
	if len(data) == view.MaxCallRequest {
		return nil, errLargeArguments
	}
	if err == nil {
		data, err = skill.Text(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the arguments from standard input: %w", err)
	}
	return data, nil
}

func progressText(p call.Progress) string {
	text := fmt.Sprint(p.Progress)
	if p.Total > 0 {
		text += fmt.Sprint(" of ", p.Total)
	}
	return strings.TrimSpace(text + " " + p.Message)
}

// printResult fails, after printing it, for a result that says that its tool failed.
func printResult(out console, result []byte) (err error) {
	verdict := view.VerdictOf(result)
	if verdict.NeedsInput() {
		return view.ErrNeedsInput
	}
	if out.json {
		_, err = terminal.JSONWriter(out.out).Write(append(view.OneLine(result), '\n'))
	} else {
		err = printContent(out, result)
	}
	if err == nil && verdict.Failed() {
		return errors.New("the tool says that it failed; the call ran")
	}
	return err
}

// printContent prints a result's text, or its structured content if it has no text.
func printContent(out console, result []byte) error {
	var parts struct {
		Content []struct {
			Type     string  `json:"type"`
			Text     *string `json:"text"`
			Resource struct {
				Text *string `json:"text"`
			} `json:"resource"`
		} `json:"content"`
		Structured jsontext.Value `json:"structuredContent"`
	}
	if json.Unmarshal(result, &parts, view.AsGiven) != nil {
		out.warn("the result does not have the form of a tool's, so here is all of it")
		return out.printJSON(jsontext.Value(result))
	}
	printed := false
	for _, part := range parts.Content {
		text := cmp.Or(part.Text, part.Resource.Text)
		if text == nil {
			out.note("the result has a part of type %.40q, which --json prints", part.Type)
			continue
		}
		printed = true
		if _, err := fmt.Fprintln(out.out, terminal.Text(strings.TrimSuffix(*text, "\n"))); err != nil {
			return err
		}
	}
	if !printed && parts.Structured != nil {
		return out.printJSON(parts.Structured)
	}
	return nil
}

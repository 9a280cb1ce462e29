package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/skillnode/skillnode/internal/importer"
	"github.com/skillnode/skillnode/skill"
)

func newImport() *cobra.Command {
	var options importer.Options
	var headers []string
	cmd := &cobra.Command{
		Use:   "import FILE|URL|-... --out DIR",
		Short: "Turn MCP and A2A descriptions into descriptor files",
		Long: `Write a descriptor and a native description for each skill in MCP tool lists,
live MCP servers, MCP client configurations, MCP registries and A2A agent cards.
It publishes nothing, copies no secret, and leaves alone the files that you have
edited.`,
		Example: `  skillnode import tools.json --endpoint https://mcp.example.com/mcp --out skills
  skillnode import https://agent.example.com --prefix com.example --out skills
  skillnode import .vscode/mcp.json --run --prune --out skills`,
		Args: atLeastOne("a file or a URL"),
		RunE: action(func(ctx context.Context, in *invocation) error { return runImport(ctx, in, options, headers) }),
	}
	folderFlag(cmd, &options.Out, "out", "the `DIR` to write to (required)")
	cmd.Flags().StringVar(&options.Prefix, "prefix", "", "the start of every `ID`, such as com.example (default from the source)")
	cmd.Flags().StringVar(&options.Endpoint, "endpoint", "", "the `URL` at which the skills are called (default from the source)")
	choiceFlag(cmd, &options.Access, []skill.Access{skill.Public, skill.Restricted, skill.Private}, "access", "", "give every skill this `ACCESS`")
	typeFlag(cmd, &options.Type, "give every skill this `TYPE`")
	cmd.Flags().StringArrayVar(&headers, "header", nil, "send this `'Name: value'` to each URL; repeatable")
	cmd.Flags().BoolVar(&options.Run, "run", false, "start the commands in a client configuration, to list their tools")
	cmd.Flags().BoolVar(&options.Prune, "prune", false, "delete stale files that were not edited")
	jsonFlag(cmd)
	return cmd
}

func runImport(ctx context.Context, in *invocation, options importer.Options, headers []string) error {
	if options.Out == "" {
		return usagef("import needs --out DIR, the folder to write descriptors to")
	}
	header, err := parseHeaders(headers)
	if err != nil {
		return err
	}
	options.Header, options.LookupEnv, options.Stdin = header, os.LookupEnv, in.in
	ctx, stop := untilSignal(ctx) // so that it records the files that it has written
	defer stop()
	progress := newProgress(in.log, "importing")
	options.Progress = progress.update
	options.Pages = func(read int) { progress.show(fmt.Sprintf("reading a registry: %d pages", read)) }
	report, err := importer.Run(ctx, in.args, options)
	progress.clear()
	if errors.Is(err, importer.ErrUsage) {
		return usageError{err}
	}
	for _, note := range importer.Summary(report.Notes) {
		in.note("note: %s", note)
	}
	var lines []string
	list := func(format string, files []string) {
		for _, file := range files {
			lines = append(lines, format+file)
		}
	}
	list("kept, since you edited or renamed it: ", report.Kept)
	list("removed, since the skill has a new id: ", report.Replaced)
	list("stale, since its source no longer has it: ", report.Stale)
	list("pruned, since its source no longer has it: ", report.Pruned)
	list("skipped: ", importer.Summary(report.Skipped))
	return errors.Join(err, in.result(report, append(lines, report.Counts.String())...))
}

// parseHeaders does not repeat a line that it refuses, since that may be a secret.
func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		name, value, found := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		if !found || value == "" || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, usagef("--header number %d is not of the form 'Name: value'", i+1)
		}
		header.Add(name, value)
	}
	return header, nil
}

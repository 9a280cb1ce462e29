package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/importer"
	"github.com/skillnode/skillnode/skill"
)

func newImport() *cobra.Command {
	var options importer.Options
	cmd := &cobra.Command{
		Use:   "import FILE|URL... --out DIR",
		Short: "Turn MCP and A2A descriptions into descriptor files",
		Long: `Write a descriptor file for each skill in MCP tool lists, live MCP servers, MCP
registry entries and A2A agent cards. It publishes nothing, copies no secret,
and leaves alone the files that you have edited.`,
		Example: `  skillnode import tools.json --endpoint https://mcp.example.com/mcp --out skills
  skillnode import https://agent.example.com --prefix com.example --out skills`,
		Args: atLeastOne("a file or a URL"),
		RunE: action(func(ctx context.Context, in *invocation) error { return runImport(ctx, in, options) }),
	}
	folderFlag(cmd, &options.Out, "out", "the `DIR` to write to (required)")
	cmd.Flags().StringVar(&options.Prefix, "prefix", "", "the start of every `ID`, such as com.example (default from the source)")
	cmd.Flags().StringVar(&options.Endpoint, "endpoint", "", "the `URL` at which MCP tools are called")
	choiceFlag(cmd, &options.Access, []skill.Access{skill.Public, skill.Restricted, skill.Private}, "access", "", "give every skill this `ACCESS`")
	typeFlag(cmd, &options.Type, "give every skill this `TYPE`")
	jsonFlag(cmd)
	return cmd
}

func runImport(ctx context.Context, in *invocation, options importer.Options) error {
	if options.Out == "" {
		return usagef("import needs --out DIR, the folder to write descriptors to")
	}
	ctx, stop := untilSignal(ctx) // so that it records the files that it has written
	defer stop()
	progress := newProgress(in.log, "importing")
	options.Progress = progress.update
	report, err := importer.Run(ctx, in.args, options)
	progress.clear()
	if errors.Is(err, importer.ErrUsage) {
		return usageError{err}
	}
	for _, note := range report.Notes {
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
	for _, skipped := range report.Skipped {
		lines = append(lines, "skipped: "+skipped.String())
	}
	return errors.Join(err, in.result(report, append(lines, report.Counts.String())...))
}

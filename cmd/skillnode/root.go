package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "skillnode",
		Short: "Let agents find and call each other's skills, with no central registry",
		Long: `skillnode lets agents find and call each other's skills, with no central registry.
Run a node on each host. It talks only to its own until you invite another,
give it a --network-key, or pass --open.

Every flag is also an environment variable: --public-url is SKILLNODE_PUBLIC_URL.`,
		Example: `  skillnode serve --follow .vscode/mcp.json --allow-calls    # offer your servers
  skillnode invite laptop                                    # prints a ticket
  skillnode serve --join TICKET                              # on the laptop
  skillnode find git status
  skillnode call git.git-status-v1 '{"repo_path": "."}'`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          knownCommand,
		RunE:          func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		SuggestionsMinimumDistance: 2,
	}
	root.SetVersionTemplate("skillnode {{.Version}}\n")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Find and call skills:", newFind(), newGet(), newCall(), newMCP(), newVerify())
	group("Install Agent Skills:", installCommands()...)
	group("Offer skills:", newInit(), newImport(), newValidate(), newPublish(), newWithdraw(), newApprove())
	group("Run a team:", newInvite(), newMembers())
	group("Run a node:", newServe(), newStatus(), newPeers(), newLog(), newToken(), newID(), newKeygen(), newBackup(), newRestore())
	root.AddCommand(newVersion())
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		if cmd.HasSubCommands() && !cmd.Runnable() {
			requireSubcommand(cmd)
		} else if cmd.Name() == "help" {
			cmd.Args = knownCommand
		}
	}
	guardFlags(root)
	commandComesFirst(root)
	return root
}

// commandComesFirst has a mistyped command reported as that, and not by the first of its flags.
func commandComesFirst(parent *cobra.Command) {
	parent.Flags().SetInterspersed(false)
	parent.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd.HasSubCommands() {
			return fmt.Errorf("a command comes first, and its flags after it (%w)", err)
		}
		return err
	})
}

// knownCommand refuses arguments that do not start with the name of a command.
func knownCommand(cmd *cobra.Command, args []string) error {
	root := cmd.Root()
	if found, _, _ := root.Find(args); len(args) == 0 || found != root {
		return nil
	}
	if alike := root.SuggestionsFor(args[0]); len(alike) > 0 {
		return fmt.Errorf("there is no command %q; did you mean %s?", args[0], strings.Join(alike, " or "))
	}
	return fmt.Errorf("there is no command %q", args[0])
}

// requireSubcommand makes a missing or mistyped subcommand wrong usage. Cobra would print help and succeed.
func requireSubcommand(parent *cobra.Command) {
	commandComesFirst(parent)
	parent.Args = noSubcommand
	parent.RunE = func(cmd *cobra.Command, _ []string) error {
		return fmt.Errorf("%s needs one of %s", cmd.Name(), subcommandsOf(cmd))
	}
}

// noSubcommand refuses an argument that cobra has not found among a command's own.
func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s has no command %q; use one of %s", cmd.Name(), args[0], subcommandsOf(cmd))
	}
	return nil
}

func subcommandsOf(cmd *cobra.Command) string {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return strings.Join(names, ", ")
}

// exactlyOne and atLeastOne check a command's arguments, and say in words what is missing.
func exactlyOne(what string) cobra.PositionalArgs {
	return cobra.MatchAll(atLeastOne(what), func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("%s takes one argument, %s; %q is one too many", cmd.Name(), what, args[1])
		}
		return nil
	})
}

func atLeastOne(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if slices.Contains(args, "") {
			return fmt.Errorf("%s needs %s, not an empty argument", cmd.Name(), what)
		}
		if len(args) == 0 {
			return fmt.Errorf("%s needs %s", cmd.Name(), what)
		}
		return nil
	}
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags, not %q", cmd.Name(), args[0])
	}
	return nil
}

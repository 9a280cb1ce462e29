package main

import (
	"flag"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node"
)

// leaves returns the commands of ours that do something.
func leaves(parent *cobra.Command) (commands []*cobra.Command) {
	for _, cmd := range parent.Commands() {
		switch {
		case cmd.Name() == "completion", cmd.Name() == "help":
		case cmd.HasSubCommands():
			commands = append(commands, leaves(cmd)...)
			if cmd.Flags().Lookup("json") != nil {
				commands = append(commands, cmd)
			}
		default:
			commands = append(commands, cmd)
		}
	}
	return commands
}

func allFlags() map[string]bool {
	names := map[string]bool{}
	for _, cmd := range leaves(newRoot()) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names[f.Name] = true })
	}
	return names
}

var update = flag.Bool("update", false, "write the reference of commands again")

const commandsPage = "docs/reference/commands.md"

func TestManualHasTheHelpOfEveryCommand(t *testing.T) {
	dataDir, err := defaultDataDir()
	if err != nil {
		t.Fatal(err)
	}
	page := "# Commands\n\nThis page is made from `skillnode COMMAND --help`. [Commands in depth](cli.md) has their JSON and finer rules.\n"
	for _, cmd := range leaves(newRoot()) {
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		var help strings.Builder
		cmd.SetOut(&help)
		if err := cmd.Help(); err != nil {
			t.Fatal(err)
		}
		page += fmt.Sprintf("\n## %s\n\n```text\n%s```\n", strings.TrimPrefix(cmd.CommandPath(), "skillnode "), &help)
	}
	// The default differs from host to host, and so does where its line is broken.
	page = regexp.MustCompile(`\s+\(default\s+`+regexp.QuoteMeta(dataDir)+`\)`).ReplaceAllString(page, "")
	if *update {
		testkit.Tree{commandsPage: page}.Write(t, testkit.Root())
	}
	if strings.ReplaceAll(testkit.ReadDoc(t, commandsPage), "\r", "") != page {
		t.Errorf("%s is out of date; run this test with -update", commandsPage)
	}
}

func TestManualNamesOnlyFlagsThatExist(t *testing.T) {
	flags := allFlags()
	for _, page := range []string{"concepts", "publishing", "finding", "teams", "security", "reference/cli"} {
		for _, match := range regexp.MustCompile(`[\s"\x60]--([a-z][a-z-]*)`).FindAllStringSubmatch(testkit.ReadDoc(t, "docs/"+page+".md"), -1) {
			if !flags[match[1]] && match[1] != "data-binary" { // which is curl's
				t.Errorf("%s names --%s, which no command has", page, match[1])
			}
		}
	}
}

func TestEveryConfigFieldHasItsFlag(t *testing.T) {
	neverAtFault := []string{"Host", "Client", "LoopbackOnly", "Sources", "Logger", "Now", "Cache", "WithdrawOnExit", "VerifyOrigins"}
	var fields []string
	for field := range reflect.TypeFor[node.Config]().Fields() {
		fields = append(fields, field.Name)
	}
	for field := range reflect.TypeFor[node.CacheLimits]().Fields() {
		fields = append(fields, "Cache."+field.Name)
	}
	flags := newServe().Flags()
	for _, field := range fields {
		if flag, _ := flagOf(field); flags.Lookup(flag) == nil && !slices.Contains(neverAtFault, field) {
			t.Errorf("an error in %s would name no flag", field)
		}
	}
}

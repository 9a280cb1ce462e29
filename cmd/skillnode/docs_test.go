package main

import (
	"path/filepath"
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

func TestManualNamesEveryCommandAndFlag(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(testkit.Root(), "docs", "commands*.md"))
	if err != nil {
		t.Fatal(err)
	}
	var manual string
	for _, page := range pages {
		manual += testkit.ReadDoc(t, "docs/"+filepath.Base(page))
	}
	for _, cmd := range leaves(newRoot()) {
		name := strings.TrimPrefix(cmd.CommandPath(), "skillnode ")
		synopsis := regexp.MustCompile(`(?m)^skillnode ` + name + `\b.*(\n +.*)*`).FindString(manual)
		if synopsis == "" || cmd.Example == "" {
			t.Errorf("%s lacks a synopsis in the manual, or an example in its help", name)
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			where, pattern := synopsis, `--`+f.Name+`[^\w-]`
			if name == "serve" {
				where, pattern = manual, "(?m)^\\| `"+pattern
			}
			if f.Name != "help" && !regexp.MustCompile(pattern).MatchString(where) {
				t.Errorf("the manual does not give %s --%s", name, f.Name)
			}
		})
	}
	flags := allFlags()
	for _, match := range regexp.MustCompile(`--([a-z][a-z-]*)`).FindAllStringSubmatch(manual, -1) {
		if !flags[match[1]] {
			t.Errorf("the manual names %s, which no command has", match[0])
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

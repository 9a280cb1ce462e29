// Command skillnode runs a node that lets agents find each other's skills with
// no central registry, and asks one questions. See docs/reference/commands.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/terminal"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	silenceLibraries()
	root := newRoot()
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "skillnode:", terminal.Message(err.Error()))
	}
	_, ran := errors.AsType[runError](err)
	if _, misused := errors.AsType[usageError](err); ran && !misused {
		return exitFailure
	}
	fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
	return exitUsage
}

// errReported fails a command whose output has already said why.
var errReported = errors.New("failed")

// usageError is a command line that cannot work, whatever the state of files and nodes.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// runError comes from a command's own work. Any other error is cobra's, about the command line.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// invocation is one run of a command.
type invocation struct {
	console
	settings
	args []string
}

// action makes a cobra RunE of do, which finds its flags filled in from the environment.
func action(do func(context.Context, *invocation) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		settings, err := readEnvironment(cmd.Flags())
		if err != nil {
			return err
		}
		if pathPlaceholder.MatchString(cmd.Use) {
			if err := expandEach(args); err != nil {
				return err
			}
		}
		asJSON, _ := cmd.Flags().GetBool("json") // false where there is no such flag
		console := console{in: cmd.InOrStdin(), out: cmd.OutOrStdout(), log: cmd.ErrOrStderr(), json: asJSON}
		if err := do(cmd.Context(), &invocation{console, settings, args}); err != nil {
			return runError{err}
		}
		return nil
	}
}

// untilSignal returns a context that ends at the first SIGINT, SIGTERM or SIGHUP. A second SIGINT or SIGTERM kills the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(ctx, signals...)
	context.AfterFunc(ctx, func() {
		signal.Ignore(syscall.SIGHUP) // a closing terminal and its shell each send one
		stop()
	})
	return ctx, stop
}

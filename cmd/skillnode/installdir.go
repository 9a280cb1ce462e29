package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/install/keep"
)

// writingGCPercent is high because files pass through a small heap, which Go's default would collect every few skills.
const writingGCPercent = 400

// keepOptions are shared by the commands that work on a folder of installed Agent Skills.
type keepOptions struct {
	to     string
	force  bool
	lookup lookupOptions
}

// define adds --force too, if there is a usage for it.
func (o *keepOptions) define(cmd *cobra.Command, forceUsage string) {
	cmd.Flags().SortFlags = false
	folderFlag(cmd, &o.to, "to", "the `DIR` that holds the skills' folders (default .agents/skills)")
	if forceUsage != "" {
		cmd.Flags().BoolVar(&o.force, "force", false, forceUsage)
	}
	jsonFlag(cmd)
}

func (o *keepOptions) path() string { return cmp.Or(o.to, filepath.Join(".agents", "skills")) }

// withDir calls do with the folder. A signal ends the context and not the process, so that nothing is left half done.
func (o *keepOptions) withDir(ctx context.Context, writes bool, do func(context.Context, *install.Dir) error) error {
	if !writes {
		return do(ctx, install.Open(o.path()))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(writingGCPercent)
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	dir, err := install.OpenToWrite(ctx, o.path())
	if err != nil {
		return err
	}
	defer dir.Close()
	return do(ctx, dir)
}

// recorded returns the entries that the arguments name, or with none, all that have a record.
func (o *keepOptions) recorded(in *invocation, dir *install.Dir) ([]install.Entry, error) {
	entries, err := dir.List()
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e install.Entry) bool {
		if e.Unrecorded && len(in.args) == 0 {
			in.warn("the record of %s is gone, so it is left as it is; `skillnode uninstall` removes it", dir.Folder(e.Name))
		}
		return e.Unrecorded
	})
	if len(in.args) > 0 {
		return keep.Named(entries, in.args)
	}
	if len(entries) == 0 {
		in.note("no skill is installed in %s; name another folder with --to", o.path())
	}
	return entries, nil
}

// askIfPossible is lookup.ask for work that can partly be done with no node. do then gets a nil finder.
func (o *keepOptions) askIfPossible(ctx context.Context, in *invocation, dir *install.Dir, do func(keep.Keeper, finder) error) error {
	asked := false
	err := o.lookup.ask(ctx, in, func(r finder) error {
		asked = true
		return do(keep.Keeper{Dir: dir, Network: keep.NewNetwork(r), Force: o.force}, r)
	})
	if _, misused := errors.AsType[usageError](err); asked || misused {
		return err
	}
	return do(keep.Keeper{Dir: dir, Network: keep.NoNetwork(err), Force: o.force}, nil)
}

// completeInstalled completes the names of the installed skills.
func (o *keepOptions) completeInstalled(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	entries, _ := install.Open(o.path()).Records() // a shell has no use for an error
	for _, e := range entries {
		if e.Err == nil { // so its name has been checked
			names = append(names, e.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

type installOptions struct {
	publisher, to string
	force         bool
	lookup        lookupOptions
}

func installCommands() []*cobra.Command { return []*cobra.Command{newInstall()} }

func newInstall() *cobra.Command {
	var o installOptions
	cmd := &cobra.Command{
		Use:   "install ID",
		Short: "Write an Agent Skill to a folder, or update it",
		Long: `Write an Agent Skill's files to DIR/NAME, all or none, and say whose they are. It
runs nothing. Run again, it updates the folder, unless you have edited it. Anyone
can publish any id, so where several have, install takes the one whose verified
domain owns the id, or else lists them and fails.`,
		Example: `  skillnode install com.example.release-notes-v1
  skillnode install com.example.release-notes-v1 --to ~/.claude/skills`,
		Args:              exactlyOne("a skill's id"),
		ValidArgsFunction: completeIDs(false),
		RunE: action(func(ctx context.Context, in *invocation) error {
			ctx, stop := untilSignal(ctx) // so that no signal comes between two renames
			defer stop()
			return o.lookup.ask(ctx, in, func(r finder) error { return o.run(ctx, in.console, r, in.args[0]) })
		}),
	}
	cmd.Flags().SortFlags = false
	parsedFlag(cmd, &o.publisher, parsePublisher, "publisher", "", "take it from this `PEER`, by name or peer id")
	folderFlag(cmd, &o.to, "to", "write its folder in this `DIR` (default .agents/skills)")
	cmd.Flags().BoolVar(&o.force, "force", false, "replace the folder even if you edited it, or it holds something else")
	jsonFlag(cmd)
	o.lookup.define(cmd)
	return cmd
}

type installation struct {
	ID        string         `json:"id"`
	Version   string         `json:"version"`
	Publisher node.Publisher `json:"publisher"`
	install.Result
}

func (o *installOptions) run(ctx context.Context, out console, r finder, id string) error {
	candidates, err := candidatesOf(ctx, out, r, node.Query{ID: id, Publisher: o.publisher}, false, "")
	if err != nil {
		return err
	}
	var taken node.Skill
	var native []byte
	err = choice.Try(ctx, r.Check, candidates, func(s node.Skill) (err error) {
		if s.Native != skill.AgentSkills {
			return fmt.Errorf("%q is not an Agent Skill, so it has no files; `skillnode get` prints how to call it", id)
		}
		taken = s
		native, err = r.Native(ctx, s)
		return err
	})
	if err != nil {
		return err
	}
	if o.to == "" {
		o.to = filepath.Join(".agents", "skills")
	}
	result, err := install.Run(ctx, install.Request{
		ID: id, Publisher: taken.Publisher.PeerID, Access: taken.Access, Native: native, To: o.to, Force: o.force,
		Fetch: func(ctx context.Context, path string) ([]byte, error) { return r.File(ctx, taken, path) },
	})
	if _, direct := r.(peerFinder); direct && errors.Is(err, view.ErrNeedsToken) {
		return fmt.Errorf("%q is restricted, so --peer cannot get its files; install it through its publisher's node, or one that it is shared with", id)
	}
	if errors.Is(err, install.ErrInTheWay) {
		return fmt.Errorf("%w\nto replace it, add --force; to keep it, name another folder with --to", err)
	}
	if err != nil {
		return err
	}
	return out.result(installation{id, taken.Version, taken.Publisher, result},
		fmt.Sprintf("%s: %s (%s, version %s, %s)", result.Outcome, result.Folder, id, taken.Version, count(len(result.Files), "file")),
		"publisher: "+whose(taken.Publisher))
}

// whose puts the name last and in quotes, since a publisher may call itself anything.
func whose(p node.Publisher) string {
	text := p.PeerID + ", with no verified domain"
	if p.VerifiedOrigin != "" {
		text = p.PeerID + ", verified as " + p.VerifiedOrigin
	}
	if !strings.HasSuffix(p.PeerID, p.Name) { // as the default name is
		text += fmt.Sprintf("; it calls itself %q", p.Name)
	}
	return text
}

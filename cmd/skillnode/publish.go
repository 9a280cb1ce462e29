package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/cli/terminal"
	"github.com/skillnode/skillnode/internal/source/folder"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/skill"
)

func newPublish() *cobra.Command {
	var lease time.Duration
	cmd := &cobra.Command{
		Use:   "publish PATH...",
		Short: "Publish descriptors and indexes on the running node",
		Long: `Publish each descriptor, and each entry of an index as a link. If any file has a
fault, nothing is published. The node stores a copy, so later edits to a file do
not follow; for that, use serve --skills. NAME.native is published with NAME.json.
A folder is read as serve --skills reads it. A PATH of - is standard input.`,
		Example: `  skillnode publish translate.json
  skillnode publish worker.json --lease 1m    # repeat within a minute to stay listed`,
		Args: atLeastOne("a file or a folder"),
		RunE: action(func(ctx context.Context, in *invocation) error { return runPublish(ctx, in, lease) }),
	}
	parsedFlag(cmd, &lease, parseDuration, "lease", "", "withdraw them unless published again within this `DURATION`")
	jsonFlag(cmd)
	nodeFlags(cmd)
	return cmd
}

func runPublish(ctx context.Context, in *invocation, lease time.Duration) error {
	var b batch
	for _, path := range withoutNatives(in.args) {
		b.addFile(in.in, path)
	}
	if len(b.faults) > 0 {
		for _, f := range b.faults {
			in.note("%s", terminal.Line(f.String()))
		}
		return fmt.Errorf("%s; nothing was published", count(len(b.faults), "fault"))
	}
	c, err := in.connect(ctx)
	if err != nil {
		return err
	}
	return in.advise(changeEach(in.console, "published", b.ids, func(id string) error {
		return c.Publish(ctx, id, b.uploads[id].body, lease)
	}))
}

// batch is what some files publish between them.
type batch struct {
	ids     []string
	uploads map[string]upload
	faults  []fault
}

// upload is one skill as the bridge takes it: a descriptor, or a link as an index of one entry.
type upload struct {
	file   string
	access skill.Access
	link   bool
	body   []byte
}

func (b *batch) addFile(stdin io.Reader, path string) {
	if isFolder(path) {
		b.addFolder(path)
		return
	}
	if isNativeFile(path) {
		b.fail(path, errors.New("a native description is published with its descriptor; name the .json file beside it"))
		return
	}
	doc, err := readDocument(stdin, path)
	switch doc := doc.(type) {
	case *skill.Descriptor:
		native, faults := readNative(path, doc)
		b.faults = append(b.faults, faults...)
		b.add(doc.ID, upload{file: path, access: doc.Access}, doc, native)
	case *skill.Index:
		for _, entry := range doc.Skills {
			one := &skill.Index{Protocol: doc.Protocol, Provider: doc.Provider, Skills: []skill.Entry{entry}}
			b.add(entry.ID, upload{file: path, access: entry.Access, link: true}, one, nil)
		}
	default:
		b.fail(path, err)
	}
}

func (b *batch) addFolder(dir string) {
	contents, err := folder.Read(dir)
	if err == nil && len(contents.Skills)+len(contents.Problems) == 0 {
		err = errors.New("it holds no descriptor or index named *.json; to publish Agent Skills, give their folder to `skillnode serve --follow`")
	}
	if err != nil {
		b.fail(dir, err)
	}
	for _, problem := range contents.Problems {
		b.faults = append(b.faults, folderFaults(dir, problem)...)
	}
	if len(contents.Problems) > 0 {
		return // or a fault in a native file would be reported twice
	}
	files := map[string]bool{}
	for _, s := range contents.Skills {
		files[filepath.Join(dir, filepath.FromSlash(s.Path))] = true
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		b.addFile(nil, file)
	}
}

// add follows the rules of a skills folder, where the order of files never decides what is published.
func (b *batch) add(id string, u upload, doc skill.Document, native []byte) {
	var err error
	u.body, err = skill.Encode(doc)
	if err == nil && native != nil {
		u.body, err = json.Marshal(view.NativeSkill{Descriptor: u.body, Native: native})
	}
	if err != nil {
		b.fail(u.file, err)
		return
	}
	if b.uploads == nil {
		b.uploads = map[string]upload{}
	}
	switch other, repeated := b.uploads[id]; {
	case !repeated:
		b.ids, b.uploads[id] = append(b.ids, id), u
	case u.access != other.access:
		b.fail(u.file, fmt.Errorf("%q is %s here but %s in %s; make them agree", id, u.access, other.access, other.file))
	case u.link == other.link && !bytes.Equal(u.body, other.body):
		b.fail(u.file, fmt.Errorf("%s also has the id %q; leave out one file, or change its id", other.file, id))
	case !u.link:
		b.uploads[id] = u
	}
}

func (b *batch) fail(file string, err error) { b.faults = append(b.faults, faultsOf(file, err)...) }

func newWithdraw() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "withdraw ID...",
		Short:             "Withdraw published skills",
		Long:              "Withdraw skills that publish stored. To withdraw one from a skills folder, remove its file.",
		Example:           "  skillnode withdraw com.example.translate-v1",
		Args:              atLeastOne("a skill's id"),
		ValidArgsFunction: completeIDs(true),
		RunE: clientAction(func(ctx context.Context, in *invocation, c *client.Client) error {
			return changeEach(in.console, "withdrawn", in.args, func(id string) error { return c.Withdraw(ctx, id) })
		}),
	}
	jsonFlag(cmd)
	nodeFlags(cmd)
	return cmd
}

// changeEach reports each id as it is changed. It goes on past a refusal that concerns only one.
func changeEach(out console, done string, ids []string, change func(id string) error) error {
	var changed []string
	var failures []error
	progress := newProgress(out.log, done)
	for i, id := range ids {
		err := change(id)
		if err == nil {
			changed = append(changed, id)
			if out.json {
				progress.update(len(changed), len(ids))
			} else {
				failures = append(failures, out.println("%s %s", done, id))
			}
			continue
		}
		failures = append(failures, fmt.Errorf("%q was not %s: %w", id, done, err))
		if status := statusOf(err); status/100 != 4 || status == http.StatusUnauthorized {
			if left := len(ids) - i - 1; left > 0 {
				failures = append(failures, fmt.Errorf("%s after it: not tried", count(left, "skill")))
			}
			break
		}
	}
	progress.clear()
	return errors.Join(append(failures, out.result(map[string][]string{done: changed}))...)
}

// Package importer writes the skills of MCP servers, A2A agents and registries
// to a folder, where a hidden record tells our files from the user's.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/internal/upstream/config"
	"github.com/skillnode/skillnode/internal/upstream/probe"
	"github.com/skillnode/skillnode/skill"
)

// ErrUsage is wrapped by the error for options that cannot work.
var ErrUsage = errors.New("cannot import")

// Options say where descriptors go and what the sources leave open.
type Options struct {
	// Out is the folder to write to. It is made if need be.
	Out string
	// Loader has what applies to every source. With no Access, a source has the level that was last asked for it in Out.
	config.Loader
	// Run lets the commands in a client configuration be started.
	Run bool
	// Prune removes the stale files that were not edited.
	Prune bool
	// Stdin is the source named "-".
	Stdin io.Reader
	// Pages, if set, is called with the number of a registry's pages that have been read.
	Pages func(read int)
	// Progress, if set, is called after each step: reading a source, or writing
	// a skill. The total grows once, when all sources have been read.
	Progress func(done, total int)
}

func (o Options) check() error {
	if o.Out == "" {
		return errors.New("name a folder with --out")
	}
	if err := convert.Check(o.Options); err != nil {
		return fmt.Errorf("--%w", err)
	}
	return nil
}

// Run imports sources, each a file, an http or https URL, or "-". A source that fails
// does not stop the others, and is named both in the report and in the error.
// The report says what was done even when there is an error.
func Run(ctx context.Context, sources []string, opts Options) (Report, error) {
	if err := opts.check(); err != nil {
		return Report{}, fmt.Errorf("%w: %w", ErrUsage, err)
	}
	if opts.Progress == nil {
		opts.Progress = func(int, int) {}
	}
	r := &run{opts: opts, typed: map[string]string{}, listings: listings{via: map[string]string{}, whole: map[string]bool{}}}
	err := r.importAll(ctx, sources)
	r.report.finish(r.typed)
	return r.report, errors.Join(r.report.failure(), err)
}

// listings remembers which sources the configurations and sources files of a run name.
type listings struct {
	via   map[string]string // from a source's location to such a file
	whole map[string]bool   // the files whose sources all could be read
}

// dropped reports whether the file that named a skill's source no longer does.
func (l listings) dropped(file written) bool { return l.whole[file.Via] && l.via[file.Source] == "" }

// run is one import in progress.
type run struct {
	opts     Options
	report   Report
	batch    convert.Batch
	listings listings
	typed    map[string]string // the files that the user named, by their absolute paths
}

func (r *run) importAll(ctx context.Context, sources []string) error {
	for i, name := range sources {
		r.read(ctx, name)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		r.opts.Progress(i+1, len(sources))
	}
	drafts := r.batch.Drafts()
	r.report.Notes, r.report.Skipped = r.batch.Notes, append(r.report.Skipped, r.batch.Skipped...)
	if _, err := os.Stat(r.opts.Out); len(r.batch.Sources) == 0 && errors.Is(err, fs.ErrNotExist) { // nothing to write, and nothing that could be stale
		return nil
	}

	out, err := openOutput(r.opts.Out, r.batch.Sources, &r.report)
	if err != nil {
		return err
	}
	err = r.writeAll(ctx, out, drafts, len(sources))
	return errors.Join(err, out.close())
}

func (r *run) writeAll(ctx context.Context, out *output, drafts []convert.Draft, done int) error {
	out.followMoves(drafts)
	for i, d := range drafts {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := out.put(d, r.listings.via[d.Source.Location]); err != nil {
			return err
		}
		r.opts.Progress(done+i+1, done+len(drafts))
	}
	return out.findStale(&r.batch, r.listings, r.opts.Prune)
}

// read adds to the batch all the targets that an argument stands for.
func (r *run) read(ctx context.Context, name string) {
	loaded, input, err := r.load(name)
	if err != nil {
		r.fail(name, err)
		return
	}
	var path string
	if len(loaded.Files) > 0 && name != standardInput {
		path = loaded.Files[0]
		r.typed[path] = name
	}
	failures := len(r.report.Failed)
	for _, problem := range loaded.Problems {
		r.fail(name, problem)
	}
	for _, note := range loaded.Notes {
		r.batch.Notes = append(r.batch.Notes, sourceNamed(note.File).Remark(note.Entry, note.Err.Error()))
	}
	if len(loaded.Targets)+len(loaded.Problems) == 0 {
		r.batch.Notes = append(r.batch.Notes, sourceNamed(name).Remark("", "it has no server that is enabled"))
	}
	convert.Qualify(loaded.Targets)
	for _, target := range access.Readable(loaded.Targets) {
		src := convert.NewSource(target)
		if path != "" && target.Path != path {
			r.listings.via[src.Location] = path
		}
		if target.Folder != "" {
			r.fail(name, errors.New("a folder cannot be imported; name the files in it, or publish its Agent Skills with skillnode serve --follow"))
			continue
		}
		if target.Command != nil && !r.opts.Run {
			r.report.Skipped = append(r.report.Skipped, sourceNamed(name).Remark(target.Name, "it is a command; add --run to start it and list its tools"))
			continue
		}
		documents, err := r.documents(ctx, target, input)
		if err == nil {
			err = r.batch.Add(target, documents...)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			r.report.Failed = append(r.report.Failed, src.Remark(target.Name, err.Error()))
		}
	}
	r.listings.whole[path] = path != "" && len(r.report.Failed) == failures
}

const standardInput = "-"

// load also returns the standard input, if it read that.
func (r *run) load(name string) (loaded config.Result, input []byte, err error) {
	if name != standardInput {
		loaded, err = r.opts.Load(name)
		return loaded, nil, err
	}
	input, err = io.ReadAll(io.LimitReader(r.opts.Stdin, skill.MaxFileSize+1))
	if err != nil {
		return loaded, nil, err
	}
	if len(input) > skill.MaxFileSize {
		return loaded, nil, fmt.Errorf("it is over the limit of %d MiB", skill.MaxFileSize>>20)
	}
	loaded, err = r.opts.Parse(input)
	return loaded, input, err
}

func (r *run) documents(ctx context.Context, target upstream.Target, input []byte) ([]convert.Document, error) {
	if target.Path == standardInput {
		doc, err := convert.Parse(input)
		return []convert.Document{doc}, err
	}
	return probe.Read(ctx, target, r.opts.Pages)
}

// fail reports an argument, or an entry of a file, that gave no target.
func (r *run) fail(name string, err error) {
	var entry string
	if problem, ok := errors.AsType[config.Problem](err); ok {
		name, entry, err = problem.File, problem.Entry, problem.Err
	}
	r.report.Failed = append(r.report.Failed, sourceNamed(name).Remark(entry, err.Error()))
}

// sourceNamed takes care with what may be a URL, even one that lacks its scheme.
func sourceNamed(name string) *convert.Source {
	if _, err := os.Stat(name); err != nil && (strings.Contains(name, "://") || strings.ContainsAny(name, "@?")) {
		return convert.NewSource(upstream.Target{URL: name})
	}
	return convert.NewSource(upstream.Target{Path: name})
}

// Package importer writes the skills of MCP servers, A2A agents and registries
// to a folder, where a hidden record tells our files from the user's.
package importer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/probe"
)

// ErrUsage is wrapped by the error for options that cannot work.
var ErrUsage = errors.New("cannot import")

// Options say where descriptors go and what the sources leave open.
type Options struct {
	// Out is the folder to write to. It is made if need be.
	Out string
	// Options apply to every source. With no Access, a source has the level that was last asked for it in Out.
	upstream.Options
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

// Run imports sources, each a file or an http or https URL. A source that fails
// does not stop the others, and is named both in the report and in the error.
// The report says what was done even when there is an error.
func Run(ctx context.Context, sources []string, opts Options) (Report, error) {
	if err := opts.check(); err != nil {
		return Report{}, fmt.Errorf("%w: %w", ErrUsage, err)
	}
	if opts.Progress == nil {
		opts.Progress = func(int, int) {}
	}
	r := &run{opts: opts}
	err := r.importAll(ctx, sources)
	r.report.count()
	return r.report, errors.Join(r.report.failure(), err)
}

// run is one import in progress.
type run struct {
	opts   Options
	report Report
	batch  convert.Batch
}

func (r *run) importAll(ctx context.Context, sources []string) error {
	for i, name := range sources {
		target, err := r.read(ctx, name)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			r.report.Failed = append(r.report.Failed, convert.NewSource(target).Remark("", err.Error()))
		}
		r.opts.Progress(i+1, len(sources))
	}
	drafts := r.batch.Drafts()
	r.report.Notes, r.report.Skipped = r.batch.Notes, r.batch.Skipped
	if len(r.batch.Origins) == 0 {
		return nil
	}

	out, err := openOutput(r.opts.Out, &r.report)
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
		if err := out.put(d, r.opts); err != nil {
			return err
		}
		r.opts.Progress(done+i+1, done+len(drafts))
	}
	out.reportStale(r.batch.Origins)
	slices.Sort(r.report.Written)
	slices.Sort(r.report.Unchanged)
	return nil
}

func (r *run) read(ctx context.Context, name string) (upstream.Target, error) {
	target := upstream.Target{URL: name, Options: r.opts.Options}
	if !strings.Contains(name, "://") {
		if _, err := os.Stat(name); err != nil && strings.ContainsAny(name, "@?") { // perhaps a URL that lacks its scheme
			return target, errors.New("no such file can be read; a URL starts with https:// or http://")
		}
		path, err := filepath.Abs(name)
		target.URL, target.Path = "", path
		if err != nil {
			return target, err
		}
	}
	documents, err := probe.Read(ctx, target, nil)
	if err != nil {
		return target, err
	}
	return target, r.batch.Add(target, documents...)
}

// Package convert turns descriptions of MCP tools, MCP servers and A2A agents
// into skill descriptor files.
//
// A source is read into drafts, each of which knows where it came from but not
// yet its id. The drafts are then named, cleared of credentials, validated and
// written to a folder, where a hidden record tells our files from the user's.
package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skillnode/skillnode/skill"
)

// ErrUsage is wrapped by the error for options that cannot work.
var ErrUsage = errors.New("cannot import")

// Options say where descriptors go and what the sources leave open.
type Options struct {
	// Out is the folder to write to. It is made if need be.
	Out string
	// Prefix starts every id, in place of the source's own domain.
	Prefix string
	// Endpoint is where MCP tools are called, and an agent whose card has no address.
	Endpoint string
	// Access replaces the default: the level that was last asked for that source
	// in Out, or else restricted if it declares authentication and public if not.
	Access skill.Access
	// Type replaces the default: plugin for tools, api for servers, task for A2A skills.
	Type skill.Type
	// Progress, if set, is called after each step: reading a source, or writing
	// a skill. The total grows once, when all sources have been read.
	Progress func(done, total int)
}

var validPrefix = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$`)

func (o Options) check() error {
	if o.Out == "" {
		return errors.New("name a folder with --out")
	}
	if o.Prefix != "" && (!validPrefix.MatchString(o.Prefix) || len(o.Prefix) > maxNamespace) {
		return fmt.Errorf("--prefix %.120q is not a reverse domain of at most %d characters, such as com.example", o.Prefix, maxNamespace)
	}
	if _, ok := parseAddress(o.Endpoint); o.Endpoint != "" && !ok {
		return fmt.Errorf("--endpoint %q is not an absolute URL, such as https://example.com/mcp", displayURL(o.Endpoint))
	}
	if _, err := skill.ParseAccess(string(cmp.Or(o.Access, skill.Public))); err != nil {
		return fmt.Errorf("--access: %w", err)
	}
	if _, err := skill.ParseType(string(cmp.Or(o.Type, skill.API))); err != nil {
		return fmt.Errorf("--type: %w", err)
	}
	return nil
}

// Run imports sources, each a file or an http or https URL. A source that fails
// does not stop the others, and is named both in the report and in the error.
// The report says what was done even when there is an error.
func Run(ctx context.Context, sources []string, opts Options) (Report, error) {
	opts.Prefix = strings.TrimSuffix(opts.Prefix, ".")
	if err := opts.check(); err != nil {
		return Report{}, fmt.Errorf("%w: %w", ErrUsage, err)
	}
	if opts.Progress == nil {
		opts.Progress = func(int, int) {}
	}
	r := &run{opts: opts, servers: map[string]server{}, origins: map[string]bool{}}
	err := r.importAll(ctx, sources)
	r.report.count()
	return r.report, errors.Join(r.report.failure(), err)
}

// run is one import in progress.
type run struct {
	opts    Options
	report  Report
	drafts  []draft
	servers map[string]server // the latest release of each, from whichever source
	origins map[string]bool   // of every draft, and of what was read and gave none
}

// source is a file or URL that the user named.
type source struct {
	shown    string // for the report; free of credentials
	location string // the absolute path, or what stands for the URL
	digest   string // of a file's content; empty for a URL
	secrets  secrets
}

func (r *run) importAll(ctx context.Context, sources []string) error {
	for i, name := range sources {
		src, err := r.read(ctx, name)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			r.report.Failed = append(r.report.Failed, src.remark("", err.Error()))
		}
		r.opts.Progress(i+1, len(sources))
	}
	r.draftServers()
	if len(r.origins) == 0 {
		return nil
	}

	out, err := openOutput(r.opts.Out, &r.report)
	if err != nil {
		return err
	}
	err = r.writeAll(ctx, out, len(sources))
	return errors.Join(err, out.close())
}

func (r *run) writeAll(ctx context.Context, out *output, done int) error {
	drafts := arrange(r.drafts)
	out.followMoves(drafts, r.opts.Prefix)
	for i, d := range drafts {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := out.put(d, r.opts); err != nil {
			return err
		}
		r.opts.Progress(done+i+1, done+len(drafts))
	}
	out.reportStale(r.origins)
	slices.Sort(r.report.Written)
	slices.Sort(r.report.Unchanged)
	return nil
}

func (r *run) read(ctx context.Context, name string) (*source, error) {
	if strings.Contains(name, "://") {
		return r.readURL(ctx, name)
	}
	data, err := skill.ReadFile(name)
	if err != nil {
		if strings.ContainsAny(name, "@?") { // perhaps a URL that lacks its scheme
			return &source{shown: displayURL(name)}, errors.New("no such file can be read; a URL starts with https:// or http://")
		}
		return &source{shown: name}, err
	}
	src := &source{shown: name, digest: digest(data)}
	src.location, err = filepath.Abs(name)
	if err != nil {
		return src, err
	}
	doc, err := recognise(data)
	if err != nil {
		return src, err
	}
	return src, r.add(src, doc)
}

func (r *run) skip(src *source, item, reason string) {
	r.report.Skipped = append(r.report.Skipped, src.remark(item, reason))
}

func (r *run) note(src *source, item, text string) {
	r.report.Notes = append(r.report.Notes, src.remark(item, text))
}

// Package config turns what the user named to --follow or import into targets:
// a URL, a saved description, an MCP client's configuration, a sources file, or a folder of Agent Skills.
//
// Those files hold secrets, so messages name files, lines, entries, keys and
// variables, and never a value.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/access"
	"github.com/skillnode/skillnode/skill"
)

// maxFiles bounds what one argument reads, since sources files can name one another many times over.
const maxFiles = 10_000

// Loader reads arguments. Its zero value has no environment and overrides nothing.
type Loader struct {
	// LookupEnv finds an environment variable, as os.LookupEnv does.
	LookupEnv func(name string) (string, bool)
	// ReadFile, unless nil, is used in place of skill.ReadFile.
	ReadFile func(path string) ([]byte, error)
	// Header is added to every target that has a URL.
	Header http.Header
	// Options override those in files, except that the narrower access holds.
	upstream.Options
}

// Result is what one argument stands for.
type Result struct {
	// Targets may be unusable, or name one thing twice; see access.Readable.
	Targets []upstream.Target
	// Entries are all that are not switched off, whether or not they gave a target.
	Entries []upstream.Entry
	// Named are the paths of the argument and of the sources in it, whatever is there now.
	Named []string
	// Files were read, or tried, so a change to one may change the result. The paths are absolute.
	Files []string
	// Problems are the entries that gave no target.
	Problems []Problem
	// Notes are about what the owner may not have meant: a switch that matches nothing, or a variable that is not set.
	Notes []Problem
}

// Problem says why an entry of a file cannot be used.
type Problem struct {
	File  string // absolute, or "-" for standard input
	Entry string // a server's name, or "source 2"; empty if it is about the whole file
	Err   error
}

func (p Problem) Error() string {
	if p.Entry == "" {
		return fmt.Sprintf("%s: %v", p.File, p.Err)
	}
	return fmt.Sprintf("%s: %s: %v", p.File, p.Entry, p.Err)
}

func (p Problem) Unwrap() error { return p.Err }

// Load reads a URL or a path. An error means that the argument as
// a whole is unusable; the result then has only Files.
func (l Loader) Load(argument string) (Result, error) {
	r := reader{lookupEnv: l.LookupEnv, readFile: l.ReadFile}
	err := r.argument("", argument, scope{header: l.Header, options: l.Options})
	return r.Result, err
}

// Parse is Load for what came from standard input. A saved description gives
// a target whose Path is "-". No target has a command.
func (l Loader) Parse(data []byte) (Result, error) {
	r := reader{lookupEnv: l.LookupEnv}
	err := r.file(stdin, data, scope{header: l.Header, options: l.Options})
	return r.Result, err
}

const stdin = "-"

// reader gathers the result of one argument.
type reader struct {
	Result
	lookupEnv func(string) (string, bool)
	readFile  func(string) ([]byte, error)
	filesRead int
}

// scope is what the files that led to a target say about it.
type scope struct {
	files     []string // outermost first
	only      []string
	header    http.Header
	entries   []upstream.Entry
	variables []upstream.Variable
	options   upstream.Options
	unusable  bool // below an entry that is at fault
}

func (s scope) asUnusable() scope {
	s.only, s.unusable = nil, true
	return s
}

// local reports whether no file on the way came from standard input, which may be a download.
func (s scope) local() bool { return !slices.Contains(s.files, stdin) }

func (s scope) file() string { return s.files[len(s.files)-1] }

var (
	hasScheme   = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)
	lacksScheme = regexp.MustCompile(`^([\w-]+(\.[\w-]+)+|localhost)[:/]|[?@]`)
	// otherTransport matches a URL that a client may take, and skillnode does not.
	otherTransport = regexp.MustCompile(`(?i)^(wss?|unix|pipe)://`)
	errOnlyUnused  = errors.New(`"only" picks servers from an MCP client configuration, or skills from a folder, and this is neither`)
)

// argument reads a URL, or a path that starts at dir.
func (r *reader) argument(dir, argument string, s scope) error {
	if !hasScheme.MatchString(argument) {
		return r.path(dir, argument, s)
	}
	if err := checkURL(argument); err != nil {
		return err
	}
	return r.addWhole(upstream.Target{URL: argument}, s)
}

func checkURL(raw string) error {
	if found := otherTransport.FindStringSubmatch(raw); found != nil {
		return unsupportedTransport(found[1])
	}
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("the URL is not of the form http://HOST/PATH or https://HOST/PATH")
	}
	return nil
}

func unsupportedTransport(name string) error {
	return fmt.Errorf("the transport %s is not supported; skillnode speaks stdio, http and sse", name)
}

func (r *reader) path(dir, name string, s scope) error {
	path := resolve(dir, name)
	if slices.Contains(s.files, path) {
		return fmt.Errorf("%s leads back to itself", path)
	}
	r.Named = append(r.Named, path)
	if s.isFolder(path) {
		r.add(upstream.Target{Folder: path, Only: s.only}, s)
		return nil
	}
	data, err := r.read(path)
	if errors.Is(err, fs.ErrNotExist) && lacksScheme.MatchString(name) {
		return fmt.Errorf("%w; if it is a URL, start it with http:// or https://", fs.ErrNotExist)
	}
	if err != nil {
		return err
	}
	return r.file(path, data, s)
}

// isFolder is true of a SKILL.md too. A folder that is given an access counts before it exists,
// or a wider entry for the folder around it would be the first to publish what comes into it.
func (s scope) isFolder(path string) bool {
	isSkillFile := strings.EqualFold(filepath.Base(path), "SKILL.md")
	info, err := os.Stat(path)
	if err != nil {
		return s.files != nil && s.options.Access != "" && (isSkillFile || filepath.Ext(path) == "")
	}
	return info.IsDir() || isSkillFile
}

func (r *reader) read(path string) ([]byte, error) {
	r.filesRead++
	if r.filesRead > maxFiles {
		return nil, fmt.Errorf("one source may lead to at most %d files", maxFiles)
	}
	if !slices.Contains(r.Files, path) {
		r.Files = append(r.Files, path)
	}
	if r.readFile != nil {
		return r.readFile(path)
	}
	return skill.ReadFile(path)
}

// resolve makes a path absolute. An empty dir is the working folder.
func resolve(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path // the working folder is gone, as reading it will say
	}
	return absolute
}

func (r *reader) file(path string, data []byte, s scope) error {
	s.files = append(slices.Clip(s.files), path)
	doc, err := decode(path, data)
	switch {
	case err != nil:
	case doc.kind == clientConfiguration:
		err = r.client(doc, s)
	case doc.kind == savedDescription:
		err = r.addWhole(upstream.Target{Path: path}, s)
	case s.only != nil:
		err = cmp.Or(errOnlyUnused, r.sources(doc, s.asUnusable()))
	default:
		err = r.sources(doc, s)
	}
	if _, located := errors.AsType[Problem](err); err != nil && !located {
		return Problem{File: path, Err: err}
	}
	return err
}

func (r *reader) add(t upstream.Target, s scope) {
	if t.URL != "" && len(s.header) > 0 {
		t.Header = merge(t.Header, s.header)
	}
	maps.DeleteFunc(t.Header, isEmptyHeader)
	t.Variables = slices.Concat(t.Variables, s.variables)
	t.Entries, t.Options, t.Unusable = s.entries, s.options, s.unusable
	r.Targets = append(r.Targets, t)
}

// isEmptyHeader tells a header whose variable was empty. It lets nobody in, so it is neither sent nor asked of callers.
func isEmptyHeader(name string, values []string) bool {
	value := strings.TrimSpace(strings.Join(values, ""))
	return value == "" || strings.EqualFold(name, "Authorization") && hasName([]string{"bearer", "basic", "token"}, value)
}

// enter notes an entry of the scope's file, and returns the scope below it. Its members are a struct.
func (r *reader) enter(s scope, entry upstream.Entry, members any) scope {
	var written object
	text, _ := json.Marshal(members, json.Deterministic(true), json.OmitZeroStructFields(true)) // they came from JSON
	_ = json.Unmarshal(text, &written)
	entry.File, entry.Members = s.file(), map[string]string{}
	entry.Key = upstream.Digest(entry.File, entry.Name, entry.Project)
	for name, value := range written {
		entry.Members[name] = upstream.Digest(string(value))
	}
	r.Entries = append(r.Entries, entry)
	s.entries = append(slices.Clip(s.entries), entry)
	return s
}

// addWhole adds a target that has no parts for "only" to pick.
func (r *reader) addWhole(t upstream.Target, s scope) error {
	if s.only != nil {
		r.add(t, s.asUnusable())
		return errOnlyUnused
	}
	r.add(t, s)
	return nil
}

func (r *reader) report(s scope, entry string, err error) {
	if !s.unusable {
		r.Problems = append(r.Problems, Problem{s.file(), entry, err})
	}
}

func (r *reader) note(s scope, entry, format string, args ...any) {
	if !s.unusable {
		r.Notes = append(r.Notes, Problem{s.file(), entry, fmt.Errorf(format, args...)})
	}
}

// merge returns the headers of both, and outer's where both have one.
func merge(inner, outer http.Header) http.Header {
	all := http.Header{}
	maps.Copy(all, inner)
	maps.Copy(all, outer)
	return all
}

// override returns inner with what outer sets. Neither can widen the other's access.
func override(inner, outer upstream.Options) upstream.Options {
	return upstream.Options{
		Endpoint: cmp.Or(outer.Endpoint, inner.Endpoint),
		Prefix:   cmp.Or(outer.Prefix, inner.Prefix),
		Type:     cmp.Or(outer.Type, inner.Type),
		Access:   access.Narrowest(inner.Access, outer.Access),
	}
}

// quoted makes a key from a file fit for a message.
func quoted(key string) string { return fmt.Sprintf("%.80q", key) }

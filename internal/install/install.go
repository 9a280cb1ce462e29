// Package install writes an Agent Skill to a folder: whole or not at all, and never over the user's work unasked.
package install

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/skill"
)

// maxFetches is how many files are asked for at once.
const maxFetches = 8

// ErrInTheWay is wrapped by the refusals that Request.Force overrides.
var ErrInTheWay = errors.New("nothing was written")

// Request names a skill, and where it goes.
type Request struct {
	ID, Publisher string
	Access        skill.Access
	// Native is the skill's native description, as its publisher wrote it.
	Native []byte
	// Fetch returns the contents of a file that Native lists. It is called from several goroutines.
	Fetch func(ctx context.Context, path string) ([]byte, error)
	// To is the folder that gets the skill's own. It is made if need be.
	To string
	// Force replaces whatever has the name of the skill's folder.
	Force bool
}

// Outcome is what became of the skill's folder.
type Outcome string

// The outcomes.
const (
	Installed Outcome = "installed"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
)

// Result says what was done.
type Result struct {
	Outcome Outcome      `json:"outcome"`
	Folder  string       `json:"folder"`
	Files   []skill.File `json:"files"`
}

// Run installs or updates a skill. It writes nothing until it has every file, and has checked it.
func Run(ctx context.Context, req Request) (Result, error) {
	native, _, err := skill.ParseNative(req.Native)
	if err != nil {
		return Result{}, fmt.Errorf("%q cannot be installed: %w", req.ID, err)
	}
	if native.Protocol != skill.AgentSkills {
		return Result{}, fmt.Errorf("%q is not an Agent Skill", req.ID)
	}
	t := target{
		folder: filepath.Join(req.To, native.Name), next: &record{recordVersion, req.ID, req.Publisher, native.Files},
		public: req.Access == skill.Public, force: req.Force,
	}
	outcome, err := t.examine()
	if err == nil && outcome != Unchanged {
		err = t.fetchAndWrite(ctx, req.Fetch)
	}
	if err == nil && outcome == Unchanged {
		err = t.refreshRecord()
	}
	return Result{outcome, t.folder, native.Files}, err
}

// A target is a skill's folder, and what it is to hold.
type target struct {
	folder string
	next   *record
	public bool
	force  bool
}

func (t target) fetchAndWrite(ctx context.Context, fetch func(context.Context, string) ([]byte, error)) error {
	contents := make([][]byte, len(t.next.Files))
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(maxFetches)
	for i, f := range t.next.Files {
		fetches.Go(func() (err error) {
			contents[i], err = fetch(ctx, f.Path)
			if err == nil && !f.Matches(contents[i]) {
				err = errors.New("it is not the file that the skill listed; if the skill has just changed, try again")
			}
			if err != nil {
				return fmt.Errorf("%s: %w", f.Path, err)
			}
			return nil
		})
	}
	if err := fetches.Wait(); err != nil {
		return err
	}
	if _, err := t.examine(); err != nil { // it may have been edited meanwhile
		return err
	}
	return t.write(contents)
}

// write builds the folder out of sight, and then swaps it in.
func (t target) write(contents [][]byte) error {
	to, name := filepath.Dir(t.folder), filepath.Base(t.folder)
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer root.Close()
	staging := filepath.Join(guard.RecordsFolder, "."+rand.Text())
	defer root.RemoveAll(staging) //nolint:errcheck // what stays is hidden
	built, old := filepath.Join(staging, "new"), filepath.Join(staging, "old")
	if !t.public {
		if err := writeFile(root, filepath.Join(built, guard.PrivateMark), []byte(privateMarkText), false); err != nil {
			return err
		}
	}
	for i, f := range t.next.Files {
		if err := writeFile(root, filepath.Join(built, filepath.FromSlash(f.Path)), contents[i], f.Executable); err != nil {
			return err
		}
	}

	// The folder must never be there without a record, or a node that follows this place would publish it.
	first := !guard.Wrote(t.folder)
	if first {
		if err := t.next.write(t.folder); err != nil {
			return err
		}
	}
	err = swap(root, built, name, old)
	switch {
	case first && err != nil:
		return errors.Join(err, os.Remove(guard.RecordPath(t.folder)))
	case first || err != nil:
		return err
	}
	return t.next.write(t.folder)
}

func writeFile(root *os.Root, path string, data []byte, executable bool) error {
	if err := root.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if executable {
		return root.WriteFile(path, data, 0o777)
	}
	return root.WriteFile(path, data, 0o666)
}

// swap moves built to name, and what was at name to old.
func swap(root *os.Root, built, name, old string) error {
	err := root.Rename(name, old)
	if errors.Is(err, fs.ErrNotExist) {
		return root.Rename(built, name)
	}
	if err != nil {
		return err
	}
	if err := root.Rename(built, name); err != nil {
		return errors.Join(err, root.Rename(old, name))
	}
	return nil
}

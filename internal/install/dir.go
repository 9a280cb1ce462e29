// Package install keeps Agent Skills and their records in a folder. It writes a skill whole or not at all,
// and never over the user's work unasked. It knows nothing of the network, which is package keep's part.
//
//	DIR/NAME                              the skill
//	DIR/.skillnode/NAME                   its record, which is committed: what the folder is to hold
//	DIR/.skillnode/.local/NAME            its receipt, which is not: the last record that the folder matched
//	DIR/.skillnode/.local/.staging/NAME   a change in progress
//
// The receipt tells a folder whose record was changed by git from one that the user has edited.
package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/skillnode/skillnode/internal/install/guard"
)

// lockRetry is how often a command looks whether another has finished with the folder.
const lockRetry = 20 * time.Millisecond

// A Dir is a folder of installed skills. Several goroutines may use it, each for another skill.
type Dir struct {
	path string

	lock     *flock.Flock
	lockOnce sync.Once
	lockErr  error
}

// Open returns a Dir for reading. The folder need not exist.
func Open(path string) *Dir {
	return &Dir{path: path, lock: flock.New(filepath.Join(path, guard.LocalFolder, ".lock"), flock.SetPermissions(0o666))}
}

// OpenToWrite waits until no other process writes to the folder, and keeps them out until Close.
// Where nothing was ever installed, that is left to the first write, so that a refusal makes no folder.
func OpenToWrite(ctx context.Context, path string) (*Dir, error) {
	d := Open(path)
	if !exists(filepath.Join(path, guard.RecordsFolder)) {
		return d, nil
	}
	if err := d.beginWriting(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close lets other processes write.
func (d *Dir) Close() error { return d.lock.Close() }

// Folder returns where the skill of that name is.
func (d *Dir) Folder(name string) string { return filepath.Join(d.path, name) }

func (d *Dir) recordPath(name string) string  { return guard.RecordPath(d.Folder(name)) }
func (d *Dir) receiptPath(name string) string { return filepath.Join(d.path, guard.LocalFolder, name) }

// beginWriting takes the lock, and clears up after a process that was killed. It does so once.
func (d *Dir) beginWriting(ctx context.Context) error {
	d.lockOnce.Do(func() {
		d.lockErr = d.makeOwnFolders()
		if d.lockErr == nil {
			_, d.lockErr = d.lock.TryLockContext(ctx, lockRetry)
		}
		if d.lockErr == nil {
			d.lockErr = errors.Join(d.hideFromGit(), d.recoverAll())
		}
	})
	return d.lockErr
}

// makeOwnFolders refuses links, by which a repository could have files written or deleted elsewhere.
func (d *Dir) makeOwnFolders() error {
	staging := filepath.Join(d.path, guard.StagingFolder)
	local := filepath.Dir(staging)
	for _, path := range []string{filepath.Dir(local), local, staging, d.lock.Path(), d.gitignorePath()} {
		if info, err := os.Lstat(path); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is a link or a device, which could lead out of the folder; remove it", path)
		}
	}
	return os.MkdirAll(staging, 0o777)
}

func (d *Dir) gitignorePath() string { return filepath.Join(d.path, guard.LocalFolder, ".gitignore") }

func (d *Dir) hideFromGit() error {
	if info, err := os.Lstat(d.gitignorePath()); err == nil && info.Size() > 0 {
		return nil
	}
	return os.WriteFile(d.gitignorePath(), []byte("*\n"), 0o666)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// namesIn lists a folder, which need not exist, less its hidden entries.
func namesIn(folder string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.Name()[0] != '.' {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

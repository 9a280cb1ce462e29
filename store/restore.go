package store

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxRestoredSize is far above the node.db of a publisher at its limits.
const maxRestoredSize = 4 << 30

// backedUp names the files of a backup, in the order in which they are put in place.
func backedUp() []string { return []string{identityFile, tokenFile, nodeFile} }

// Restore unpacks what [Store.Backup] wrote into dir, once all of it has been
// checked. A folder that already holds a node is refused with [fs.ErrExist], and
// a bad archive with [ErrDamaged] or [ErrNewerFormat].
func Restore(dir string, r io.Reader) error {
	lock, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	for _, name := range backedUp() {
		if !missing(filepath.Join(dir, name)) {
			return fmt.Errorf("%s holds a node (%s: %w); restore into a new folder, or move this one away", dir, name, fs.ErrExist)
		}
	}
	stage, err := os.MkdirTemp(dir, scratchPrefix)
	if err != nil {
		return fileError(dir, err)
	}
	defer os.RemoveAll(stage)

	err = unpack(stage, tar.NewReader(r), marker(filepath.Join(dir, nodeFile+checkingSuffix)))
	switch {
	case isDamage(err):
		return fmt.Errorf("the backup is %w or is not a backup: %w; nothing was restored", ErrDamaged, err)
	case errors.Is(err, ErrNewerFormat):
		return fmt.Errorf("the backup was %w; upgrade skillnode", err)
	case err != nil:
		return fileError(dir, err)
	}
	return fileError(dir, moveIn(stage, dir))
}

func unpack(stage string, archive *tar.Reader, checking marker) error {
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return damagef("it is not a whole, uncompressed tar: %v", err)
		}
		if err := unpackFile(stage, header, archive); err != nil {
			return err
		}
	}
	if missing(filepath.Join(stage, nodeFile)) {
		return damagef("it has no %s", nodeFile)
	}
	db, err := openChecked(filepath.Join(stage, nodeFile), checking)
	if err != nil {
		return err
	}
	return db.close()
}

func unpackFile(stage string, header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if header.Typeflag != tar.TypeReg || !slices.Contains(backedUp(), name) {
		return damagef("it holds %.80q, but a backup has only the files %s", header.Name, strings.Join(backedUp(), ", "))
	}
	limit := int64(maxSecretSize)
	if name == nodeFile {
		limit = maxRestoredSize
	}
	if header.Size > limit {
		return damagef("its %s is over the limit of %d bytes", name, limit)
	}
	f, err := os.OpenFile(filepath.Join(stage, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return damagef("it holds %s twice", name)
	}
	if err != nil {
		return err
	}
	defer f.Close()

	digest := sha256.New()
	_, err = io.Copy(io.MultiWriter(f, digest), content)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return damagef("it ends in the middle of %s", name)
	}
	if err != nil {
		return err
	}
	// An archive that was packed again by hand has no digests.
	if want, ok := strings.CutPrefix(header.PAXRecords["comment"], digestPrefix); ok && want != fmt.Sprintf("%x", digest.Sum(nil)) {
		return damagef("its %s does not match its checksum", name)
	}
	if name != nodeFile {
		secret, err := readSecret(f.Name())
		if err != nil {
			return err
		}
		if err := checkSecret(name, secret); err != nil {
			return damagef("its %s is unusable: %v", name, err)
		}
	}
	return f.Sync()
}

// moveIn moves all of the staged files into dir, or none.
func moveIn(stage, dir string) error {
	var moved []string
	for _, name := range backedUp() {
		from, to := filepath.Join(stage, name), filepath.Join(dir, name)
		if missing(from) {
			continue
		}
		if err := os.Rename(from, to); err != nil {
			for _, file := range moved {
				_ = os.Remove(file)
			}
			return err
		}
		moved = append(moved, to)
	}
	return syncDir(dir)
}

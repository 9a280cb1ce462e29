package store

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"
)

const digestPrefix = "sha256:"

// Backup writes a tar of node.db as of one moment, and of identity.key and
// token if they are in the folder. The archive holds secrets. It needs room in
// the folder for a copy of node.db, which is why a slow w holds up no write.
func (s *Store) Backup(w io.Writer) error {
	snapshot, err := os.CreateTemp(s.dir, scratchPrefix)
	if err != nil {
		return fileError(s.dir, err)
	}
	defer os.Remove(snapshot.Name())
	defer snapshot.Close()
	if err := s.copyNodeDB(snapshot); err != nil {
		return nodeError(s.node.file.Name(), err)
	}

	archive := tar.NewWriter(w)
	for _, name := range []string{identityFile, tokenFile} {
		content, err := readSecret(filepath.Join(s.dir, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if err := checkSecret(name, content); err != nil {
			return fmt.Errorf("%s is %w: %w; no backup with it could be restored", filepath.Join(s.dir, name), ErrDamaged, err)
		}
		if err := addToArchive(archive, name, bytes.NewReader(content)); err != nil {
			return err
		}
	}
	// Last, so that an archive cut short between two files lacks the one it must have.
	if err := addToArchive(archive, nodeFile, snapshot); err != nil {
		return err
	}
	return archive.Close()
}

// copyNodeDB checks its copy, so that damage shows now and not on the day of the restore.
func (s *Store) copyNodeDB(to *os.File) error {
	err := s.node.view(func(tx *bolt.Tx) error {
		_, err := tx.WriteTo(to)
		if errors.Is(err, io.EOF) {
			return damage("it was cut short while in use")
		}
		return err
	})
	if err != nil {
		return err
	}
	return checkNodeDB(to.Name())
}

func checkNodeDB(path string) error {
	db, err := openNodeDB(path)
	if err != nil {
		return err
	}
	return db.close()
}

func checkSecret(name string, content []byte) (err error) {
	if name == identityFile {
		_, err = parseIdentity(content)
	} else {
		_, err = parseToken(content)
	}
	return err
}

func addToArchive(archive *tar.Writer, name string, content io.ReadSeeker) error {
	digest := sha256.New()
	size, err := copyFromStart(digest, content)
	if err != nil {
		return err
	}
	err = archive.WriteHeader(&tar.Header{
		Name:       name,
		Mode:       0o600,
		Size:       size,
		ModTime:    time.Now().Truncate(time.Second),
		PAXRecords: map[string]string{"comment": fmt.Sprintf("%s%x", digestPrefix, digest.Sum(nil))},
	})
	if err != nil {
		return err
	}
	_, err = copyFromStart(archive, content)
	return err
}

func copyFromStart(w io.Writer, r io.ReadSeeker) (int64, error) {
	if _, err := r.Seek(0, io.SeekStart); err != nil {
		return 0, err
	}
	return io.Copy(w, r)
}

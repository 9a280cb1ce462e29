package store

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"
)

const digestPrefix = "sha256:"

// Backup writes a tar of the records in node.db as of one moment, and of
// identity.key and token if they are in the folder. The archive holds secrets,
// but nothing that was deleted. It needs room in the folder for a copy of the
// records, which is why a slow w holds up no write.
func (s *Store) Backup(w io.Writer) error {
	stage, err := os.MkdirTemp(s.dir, scratchPrefix)
	if err != nil {
		return fileError(s.dir, err)
	}
	defer os.RemoveAll(stage)
	path := filepath.Join(stage, nodeFile)
	err = s.node.view(checkRecords) // so that damage shows now, and not on the day of the restore
	if err == nil {
		err = replaceDatabase(path, s.node.copyTo)
	}
	if err != nil {
		return nodeError(s.node.file.Name(), err)
	}
	snapshot, err := os.Open(path)
	if err != nil {
		return err
	}
	defer snapshot.Close()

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

func checkSecret(name string, content []byte) (err error) {
	if name == identityFile {
		_, err = parseIdentity(content)
	} else {
		_, err = parseToken(content)
	}
	return err
}

func addToArchive(archive *tar.Writer, name string, content io.ReaderAt) error {
	digest := sha256.New()
	size, err := io.Copy(digest, io.NewSectionReader(content, 0, math.MaxInt64))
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
	_, err = io.Copy(archive, io.NewSectionReader(content, 0, size))
	return err
}

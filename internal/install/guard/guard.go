// Package guard names the files by which a folder shows that it was installed, and so is not its owner's to publish.
package guard

import (
	"os"
	"path/filepath"
)

// RecordsFolder is beside the installed skills, so that each of those is identical to its source.
const RecordsFolder = ".skillnode"

// PrivateMark is a file in the folder of a skill that is not public. It travels with a copy, which the record does not.
const PrivateMark = ".skillnode-private"

// RecordPath returns the file that says what was installed in a folder.
func RecordPath(folder string) string {
	return filepath.Join(filepath.Dir(folder), RecordsFolder, filepath.Base(folder))
}

// Wrote reports whether the skill in a folder was installed.
func Wrote(folder string) bool {
	_, err := os.Lstat(RecordPath(folder))
	return err == nil
}

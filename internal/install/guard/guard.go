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

// Folders under the one that holds the skills. No skill's name starts with a dot.
const (
	// LocalFolder is for what belongs to one checkout. Git ignores it.
	LocalFolder = RecordsFolder + "/.local"
	// StagingFolder has a folder for each skill that is being written.
	StagingFolder = LocalFolder + "/.staging"
)

// RecordPath returns the file that says what was installed in a folder.
func RecordPath(folder string) string {
	return filepath.Join(filepath.Dir(folder), RecordsFolder, filepath.Base(folder))
}

// StagedRecordPath returns where a folder's next record waits until the folder is in place.
func StagedRecordPath(folder string) string {
	return filepath.Join(filepath.Dir(folder), StagingFolder, filepath.Base(folder), "record")
}

// FindRecord returns the file which shows that the skill in a folder was installed, or nothing.
func FindRecord(folder string) string {
	for _, path := range []string{StagedRecordPath(folder), RecordPath(folder)} { // in the order in which a record moves
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

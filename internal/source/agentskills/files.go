package agentskills

import (
	"bytes"
	"cmp"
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
	"syscall"

	"github.com/skillnode/skillnode/internal/install/guard"
	"github.com/skillnode/skillnode/internal/source/watch"
	"github.com/skillnode/skillnode/skill"
)

// A file is one of a skill's.
type file struct {
	skill.File
	onDisk string // with links resolved
	stamp  watch.Stamp
	isKey  bool
	fresh  bool // it must be hashed again, whatever its stamp
}

// A lister finds the files of one skill, without opening any.
type lister struct {
	*tree
	place
	files []file
	size  int64
	notes []Remark

	ignoredWhole bool // by git
}

// list adds what is in dir, whose path in the skill is at.
func (l *lister) list(at, dir string, throughLink bool) error {
	entries, err := l.read(dir)
	if err != nil {
		return err
	}
	if has(entries, "identity.key") && has(entries, "node.db") {
		return fmt.Errorf("%s is a node's data folder, which holds its keys; move it out of the skill", dir)
	}
	if at != "" && l.linksTo != "" && skillFileIn(entries) != nil { // it may be private, which Skill.Dir would not show
		l.leaveOut(at, "it is another skill, inside one whose SKILL.md is a link")
		return nil
	}
	for _, entry := range entries {
		name, onDisk := path.Join(at, entry.Name()), filepath.Join(dir, entry.Name())
		if isPassedOver(entry.Name()) {
			if why := whyPassedOver(entry.Name()); why != "" {
				l.leaveOut(name, why)
			}
			continue
		}
		link := entry.Type()&fs.ModeSymlink != 0
		if link {
			onDisk = resolve(onDisk)
		}
		if link && l.isOriginal(name, onDisk) {
			l.has(filepath.Dir(onDisk), filepath.Base(onDisk)) // so that it is watched
		} else if link && !l.holds(onDisk) {
			l.leaveOut(name, "it is a link that leads out of the skill, or to a hidden file; to publish it, put a copy in its place")
			continue
		}
		info, err := os.Lstat(onDisk)
		isDir := err == nil && info.IsDir()
		why := l.whyLeftOut(filepath.Join(dir, entry.Name()), isDir)
		if link {
			why = cmp.Or(why, l.whyLeftOut(onDisk, isDir))
		}
		switch {
		case errors.Is(err, fs.ErrNotExist) && !link: // it has just been deleted
			continue
		case err != nil && link, err == nil && info.Mode()&fs.ModeSymlink != 0:
			l.leaveOut(name, "it is a link that leads nowhere")
			continue
		case err != nil:
		case info.IsDir() && link && (throughLink || Within(dir, onDisk)):
			l.leaveOut(name, "it is a link that may form a loop")
		case why != "":
			l.leaveOut(name, why)
		case info.IsDir():
			err = l.list(name, onDisk, throughLink || link)
		case info.Mode().IsRegular():
			err = l.add(name, onDisk, info)
		default:
			l.leaveOut(name, "it is a pipe, a socket or a device")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// toolNames are hidden, and nobody misses them in a skill.
var toolNames = []string{
	".git", gitignoreFile, ".gitattributes", ".gitkeep", ".keep", ".DS_Store", guard.RecordsFolder, pluginFolder,
}

// whyPassedOver gives the reason for a name that isPassedOver, unless that would only be noise.
func whyPassedOver(name string) string {
	switch {
	case name == "node_modules":
		return "a package manager writes it"
	case name[0] != '.' || slices.Contains(toolNames, name) || backupName.MatchString(name):
		return ""
	}
	return "it is hidden; if the skill needs it, give it a name that starts with no dot"
}

// whyLeftOut says why the owner would not want a file or a folder published, or nothing.
func (l *lister) whyLeftOut(onDisk string, isDir bool) string {
	rules := l.rulesIn(filepath.Dir(onDisk))
	if l.ignoredWhole {
		rules = rules.sparing(l.skillFile())
	}
	switch {
	case onDisk != l.skillFile() && onDisk != l.linksTo && rules.ignores(onDisk, isDir):
		return "git ignores it"
	case !isDir:
		return whyUnshared(filepath.Base(onDisk))
	case l.ownGuard(onDisk) != "":
		return "skillnode install wrote it"
	}
	return ""
}

func (l *lister) skillFile() string { return filepath.Join(l.dir, filepath.Base(l.file)) }

// isOriginal reports whether a link leads where the SKILL.md does, or to its own path beside that.
// A file that is there and has no link is not the skill's.
func (l *lister) isOriginal(name, onDisk string) bool {
	if name == filepath.Base(l.file) {
		return onDisk == l.linksTo
	}
	return IsSkillFile(l.linksTo) && onDisk == filepath.Join(filepath.Dir(l.linksTo), filepath.FromSlash(name))
}

// holds reports whether the skill would have a path among its own files.
func (l *lister) holds(onDisk string) bool {
	return Within(onDisk, l.dir) && !slices.ContainsFunc(strings.Split(onDisk[len(l.dir):], string(filepath.Separator)), isPassedOver)
}

func (l *lister) leaveOut(name, why string) {
	l.notes = append(l.notes, Remark{filepath.Join(filepath.Dir(l.file), filepath.FromSlash(name)), "it is left out, since " + why})
}

func (l *lister) add(name, onDisk string, info fs.FileInfo) error {
	l.size += info.Size()
	switch {
	case len(l.files) == skill.MaxSkillFiles:
		return fmt.Errorf("its folder has over %d files, the limit for a skill; remove some, or give the skill a folder of its own", skill.MaxSkillFiles)
	case l.size > skill.MaxSkillBytes:
		return fmt.Errorf("with %s its files take over %d MiB, the limit for a skill; remove some", name, skill.MaxSkillBytes>>20)
	}
	l.files = append(l.files, file{
		File:   skill.File{Path: name, Size: int(info.Size()), Executable: info.Mode()&0o100 != 0},
		onDisk: onDisk, stamp: watch.StampOf(info), fresh: watch.Fresh(info),
	})
	return nil
}

var errChanging = errors.New("it is being written")

// copyTo reads the file, and fails if it is not the one that was listed.
func (f *file) copyTo(w io.Writer) error {
	opened, info, err := openRegular(f.onDisk)
	if err != nil {
		return err
	}
	defer opened.Close()
	if watch.StampOf(info) == f.stamp {
		_, err = io.CopyN(w, opened, int64(f.Size))
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
	return fmt.Errorf("%s: %w", f.Path, errChanging)
}

func (f *file) frontMatter() (frontMatter, error) {
	var text bytes.Buffer
	if err := f.copyTo(&text); err != nil {
		return frontMatter{}, err
	}
	return parseFrontMatter(text.Bytes())
}

// examine hashes the file, and looks in it for a private key.
func (f *file) examine(buffer *bytes.Buffer) error {
	buffer.Reset()
	err := f.copyTo(buffer)
	f.SHA256, f.isKey = sha256.Sum256(buffer.Bytes()), holdsKey(buffer.Bytes())
	return err
}

func openRegular(path string) (*os.File, fs.FileInfo, error) {
	// Without O_NONBLOCK, opening a pipe that has taken a file's place waits for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, info, nil
}

// dirFS gives the node a skill's files. It need not look at where links lead
// by now, since the node hands on only contents that have the listed hash.
type dirFS string

func (dir dirFS) Open(name string) (fs.File, error) {
	f, _, err := openRegular(filepath.Join(string(dir), filepath.FromSlash(name)))
	if err != nil {
		return nil, err
	}
	return f, nil
}

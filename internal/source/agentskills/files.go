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

	"github.com/skillnode/skillnode/internal/convert"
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
	for _, entry := range entries {
		name, onDisk := path.Join(at, entry.Name()), filepath.Join(dir, entry.Name())
		if isPassedOver(entry.Name()) {
			if entry.Name() == "node_modules" {
				l.leaveOut(name, "a package manager writes it")
			}
			continue
		}
		link := entry.Type()&fs.ModeSymlink != 0
		if link {
			onDisk = resolve(onDisk)
		}
		if link && !l.holds(onDisk) {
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

// whyLeftOut says why the owner would not want a file or a folder published, or nothing.
func (l *lister) whyLeftOut(onDisk string, isDir bool) string {
	rules := l.rulesIn(filepath.Dir(onDisk))
	if l.ignoredWhole {
		rules = rules.sparing(l.skillFile())
	}
	switch {
	case onDisk != l.skillFile() && rules.ignores(onDisk, isDir):
		return "git ignores it"
	case !isDir:
		return whyUnshared(filepath.Base(onDisk))
	case l.ownGuard(onDisk) != "":
		return "skillnode install wrote it"
	}
	return ""
}

func (l *lister) skillFile() string { return filepath.Join(l.dir, filepath.Base(l.file)) }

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

func (f *file) frontMatter() (convert.FrontMatter, error) {
	var text bytes.Buffer
	if err := f.copyTo(&text); err != nil {
		return convert.FrontMatter{}, err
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

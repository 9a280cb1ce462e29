package follow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/source/watch"
	"github.com/skillnode/skillnode/internal/upstream/config"
	"github.com/skillnode/skillnode/skill"
)

const (
	// A changed file is read once it has stood still, since half of a TOML or YAML file may be valid.
	settleTime = 400 * time.Millisecond
	// A file may be missing for this long, as while an editor or a checkout replaces it.
	missingTime = 1500 * time.Millisecond
)

// An argument is one item of Config.From.
type argument struct {
	source *Source
	from   string

	usable    map[string][]byte // the last text of each file that was not broken
	missingAt time.Time         // when one of those was first found missing

	// Source.mu guards these.
	loaded    config.Result
	faults    []error
	followers []*follower
}

func newArgument(s *Source, from string) (*argument, error) {
	if from == "" {
		return nil, errors.New("the source is empty; give a URL, a file or a folder")
	}
	a := &argument{source: s, from: from}
	var err error
	a.loaded, a.faults, err = a.read()
	if err != nil {
		return nil, err
	}
	a.followers = a.followersOf(a.loaded)
	return a, nil
}

// watch reads the files again when they change.
func (a *argument) watch(ctx context.Context) {
	if len(a.loaded.Files) == 0 {
		return
	}
	files := watch.Loop{Quiet: settleTime}
	files.Watch(nil, 0, a.loaded.Files...)
	files.Run(ctx, func(map[string]bool) (again time.Time) {
		if a.awaitsFile() {
			return a.missingAt.Add(missingTime)
		}
		loaded, faults, err := a.read()
		if err != nil {
			faults = append(faults, err)
		}
		files.Watch(nil, 0, loaded.Files...)
		a.source.replace(a, loaded, faults, a.followersOf(loaded))
		return time.Time{}
	})
}

// awaitsFile reports whether a file has gone so recently that it may come back.
func (a *argument) awaitsFile() bool {
	for path := range a.usable {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			if a.missingAt.IsZero() {
				a.missingAt = time.Now()
			}
			return time.Since(a.missingAt) < missingTime
		}
	}
	return false
}

// read takes the last usable text of a file that is broken now, so that the other files still count.
func (a *argument) read() (result config.Result, faults []error, err error) {
	texts := map[string][]byte{}
	loader := config.Loader{LookupEnv: a.source.cfg.LookupEnv, ReadFile: func(path string) ([]byte, error) {
		if text, ok := texts[path]; ok {
			return text, nil
		}
		text, err := skill.ReadFile(path)
		if err == nil {
			texts[path] = text
		}
		return text, err
	}}
	for {
		result, err := loader.Load(a.from)
		broken, known := brokenFiles(result, err, texts), len(faults)
		for _, file := range broken {
			if before, ok := a.usable[file.File]; ok && !bytes.Equal(before, texts[file.File]) {
				texts[file.File] = before
				file.Err = fmt.Errorf("%w; it is followed as it was before", file.Err)
				faults = append(faults, file)
			}
		}
		if len(faults) > known {
			continue
		}
		for _, file := range broken {
			delete(texts, file.File)
		}
		a.usable, a.missingAt = texts, time.Time{}
		for _, entry := range result.Problems {
			faults = append(faults, entry)
		}
		convert.Qualify(result.Targets)
		return result, faults, err
	}
}

// brokenFiles returns the problems that are about a whole file.
func brokenFiles(result config.Result, err error, texts map[string][]byte) (broken []config.Problem) {
	causes := []error{err}
	for _, entry := range result.Problems {
		causes = append(causes, entry.Err)
	}
	for _, cause := range causes {
		if file, ok := errors.AsType[config.Problem](cause); ok {
			broken = append(broken, file)
		}
	}
	for _, t := range result.Targets { // any other text passes for a saved description
		if t.Path != "" && !bytes.ContainsAny(texts[t.Path], "{[") {
			broken = append(broken, config.Problem{File: t.Path, Err: errors.New("it is neither a configuration nor a description")})
		}
	}
	return broken
}

// followersOf keeps the followers whose targets are unchanged, and makes the others.
func (a *argument) followersOf(loaded config.Result) (followers []*follower) {
	for _, target := range loaded.Targets {
		target = followed(target)
		version := versionOf(target, a.usable[target.Path])
		isSame := func(f *follower) bool { return f.version == version }
		if slices.ContainsFunc(followers, isSame) {
			continue
		}
		if i := slices.IndexFunc(a.followers, isSame); i >= 0 {
			followers = append(followers, a.followers[i])
		} else {
			followers = append(followers, newFollower(target, version, a.source.cfg.PublicURL))
		}
	}
	return followers
}

package follow

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/source/watch"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/config"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// Files are polled, which sees alike a save in place, a rename and a swapped link.
const (
	pollEvery = 200 * time.Millisecond
	// A changed file is read once it has stood still, since half of a TOML or YAML file may be valid.
	settleTime = 2 * pollEvery
	// A file may be missing for this long, as while an editor or a checkout replaces it.
	missingTime = 1500 * time.Millisecond
)

// An argument is one item of Config.From.
type argument struct {
	source    *Source
	from      string
	lookupEnv func(string) (string, bool)

	stamps stamps            // of the files, from just before they were read
	usable map[string][]byte // the last text of each file that was not broken

	followers []*follower
	problems  []problem.Problem
}

func newArgument(s *Source, from string, lookupEnv func(string) (string, bool)) (*argument, error) {
	if from == "" {
		return nil, errors.New("the source is empty; give a URL, a file or a folder")
	}
	a := &argument{source: s, from: from, lookupEnv: lookupEnv}
	targets, faults, err := a.read()
	if err != nil {
		return nil, err
	}
	a.replace(targets, faults)
	return a, nil
}

// watch runs the followers, and replaces those whose entries change.
func (a *argument) watch(ctx context.Context) {
	a.startFollowers(ctx)
	seen, since := a.stamps, time.Now()
	for len(a.stamps) > 0 && loop.Sleep(ctx, pollEvery) {
		now := stampsOf(slices.Collect(maps.Keys(a.stamps)))
		if !maps.Equal(now, seen) {
			seen, since = now, time.Now()
		}
		if maps.Equal(now, a.stamps) || time.Since(since) < settleTime || now.lost(a.stamps) && time.Since(since) < missingTime {
			continue
		}
		targets, faults, err := a.read()
		if err != nil {
			faults = append(faults, err)
		}
		a.replace(targets, faults)
		a.startFollowers(ctx)
	}
}

// read takes the last usable text of a file that is broken now, so that the other files still count.
func (a *argument) read() (targets []upstream.Target, faults []error, err error) {
	texts := map[string][]byte{}
	a.stamps = stamps{}
	loader := config.Loader{LookupEnv: a.lookupEnv, ReadFile: func(path string) ([]byte, error) {
		if text, ok := texts[path]; ok {
			return text, nil
		}
		a.stamps[path] = stampOf(path)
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
		a.usable = texts
		for _, entry := range result.Problems {
			faults = append(faults, entry)
		}
		return result.Targets, faults, err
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

// replace keeps the followers whose targets are unchanged, stops the others, and adds new ones.
func (a *argument) replace(targets []upstream.Target, faults []error) {
	s := a.source
	old := map[key]*follower{}
	for _, f := range a.followers {
		old[f.key] = f
	}
	kept := map[key]bool{}
	var followers []*follower
	for _, target := range targets {
		k := keyOf(target, a.usable[target.Path])
		if kept[k] {
			continue
		}
		f := old[k]
		if f == nil {
			f = newFollower(s, target, k)
		}
		kept[k], followers = true, append(followers, f)
		delete(old, k)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a.followers, a.problems = followers, nil
	for _, gone := range old {
		gone.stop()
		// An edited entry keeps its skills until it has answered.
		if i := slices.IndexFunc(a.followers, func(f *follower) bool { return f.stop == nil && f.succeeds(gone) }); i >= 0 {
			a.followers[i].state.skills = gone.state.skills
		}
	}
	for _, fault := range faults {
		a.problems = append(a.problems, problem.New(problem.Source, "", "%v", fault))
	}
	s.changed.Raise()
}

func (a *argument) startFollowers(ctx context.Context) {
	for _, f := range a.followers {
		if f.stop == nil {
			ctx, stop := context.WithCancel(ctx)
			f.stop = stop
			a.source.running.Go(func() { f.run(ctx) })
		}
	}
}

// A key changes with a target's entry, and with the text of a saved description.
type key [sha256.Size]byte

func keyOf(target upstream.Target, text []byte) key {
	command := target.Command
	target.Command, target.Secrets = nil, nil // the secrets are all in other fields too
	return sha256.Sum256(fmt.Appendf(nil, "%#v %#v %x", target, command, sha256.Sum256(text)))
}

// stamps are by path. That of a missing file is zero.
type stamps map[string]watch.Stamp

func stampOf(path string) watch.Stamp {
	info, err := os.Stat(path)
	if err != nil { // reading the file gives the error
		return watch.Stamp{}
	}
	return watch.StampOf(info)
}

func stampsOf(paths []string) stamps {
	all := stamps{}
	for _, path := range paths {
		all[path] = stampOf(path)
	}
	return all
}

// lost reports whether a file that was there before is missing.
func (s stamps) lost(before stamps) bool {
	var missing watch.Stamp
	for path, stamp := range s {
		if stamp == missing && before[path] != missing {
			return true
		}
	}
	return false
}

package follow

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/source/agentskills"
	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/access"
)

// maxRemarks keeps what a registry skips from filling the status and the log.
const maxRemarks = 20

// A follower has what is known of one target.
type follower struct {
	target  upstream.Target
	version string
	name    string
	folder  *agentskills.Watcher // nil unless the target is one

	// Source.mu guards these.
	state    state
	withheld bool               // it waits for approval, or another entry hides it
	stop     context.CancelFunc // nil unless it runs
	active   bool               // it runs, or will once the Source does
	asked    offering
	line     *line     // for the present run, or the next
	runner   *follower // whose line takes its calls; nil unless it is offered
}

// state is what a follower has found. Its slices are replaced, and never modified.
type state struct {
	checked        bool
	skills         []access.Skill
	notes, skipped []string
	broken         []string // see agentskills.Contents
	err            string
	isAgent        bool
	uncallable     string // why an agent cannot be offered
	unmatched      bool   // see access.Listing
}

// newFollower reads a folder at once, so that neither a restart nor an edit of its entry withdraws its skills.
func newFollower(target upstream.Target, version, publicURL string) *follower {
	f := &follower{target: target, version: version, name: target.Folder, line: newLine()}
	if target.Folder == "" {
		src := convert.NewSource(target)
		f.name = src.Shown
		if entry := src.Clean(target.Name); target.URL != "" && entry != "" && entry != f.name {
			f.name = entry + " (" + f.name + ")"
		}
	} else if !target.Unusable {
		var contents agentskills.Contents
		f.folder, contents = agentskills.NewWatcher(agentskills.Folder{
			Path: target.Folder, Only: target.Only, PublicURL: publicURL, Options: target.Options,
		})
		f.state = stateOfFolder(contents)
	}
	return f
}

// followed leaves out a target's offers, so that a change to one restarts nothing. Source.reviewOffers reads them.
func followed(target upstream.Target) upstream.Target {
	target.Followed = true
	target.Entries = slices.Clone(target.Entries)
	for i := range target.Entries {
		target.Entries[i].Offer = upstream.Offer{}
	}
	return target
}

// versionOf changes with a target's entry, and with the text of a saved description.
func versionOf(target upstream.Target, text []byte) string {
	var command upstream.Command
	if target.Command != nil {
		command, target.Command = *target.Command, nil
	}
	return upstream.Digest(target, command, sha256.Sum256(text))
}

// listingKey is the same for the edited forms of an entry that may publish all that it did.
func (f *follower) listingKey() string {
	t := f.target
	place := t.URL + t.Path
	if t.Name != "" {
		place = t.OwnEntry().Key
	}
	return listingPrefix + upstream.Digest(place, t.Qualifier, t.Endpoint, t.Prefix, t.Access, t.Type, t.Tools.On, t.Tools.Off)
}

func (f *follower) listing() *access.Listing {
	l := &access.Listing{Target: f.target, Shown: f.name, Withheld: f.withheld, Unmatched: f.state.unmatched, Stated: f.asked.stated()}
	if f.active {
		l.Skills, l.Pending = f.state.skills, !f.state.checked && f.state.skills == nil
	}
	if f.target.Folder != "" {
		_, err := os.Stat(f.target.Folder) // now, since a wider entry may be the first to see it moved
		l.Root, l.Missing = agentskills.Folder{Path: f.target.Folder}.Root(), err != nil
	}
	return l
}

func stateOfFolder(c agentskills.Contents) state {
	next := state{checked: true, broken: c.Broken, unmatched: c.Unmatched}
	for _, s := range c.Skills {
		next.skills = append(next.skills, access.Skill{Skill: s.Skill, Dir: s.Dir})
	}
	for _, p := range c.Problems {
		next.skipped = append(next.skipped, p.String())
	}
	for _, note := range c.Notes {
		next.notes = append(next.notes, note.String())
	}
	next.notes = firstFew(next.notes, "validate")
	switch {
	case c.Err != nil:
		next.err = c.Err.Error()
	case len(c.Skills)+len(c.Problems) == 0:
		next.notes = append(next.notes, "no SKILL.md is taken from it; a folder of descriptors goes to --skills")
	}
	return next
}

func stateOfResult(result convert.Result) state {
	next := state{checked: true, notes: linesOf(result.Notes), skipped: linesOf(result.Skipped)}
	for _, s := range result.Skills {
		next.skills = append(next.skills, access.Skill{Skill: s})
	}
	return next
}

func linesOf(remarks []convert.Remark) (lines []string) {
	for _, remark := range remarks {
		if remark.Item != "" {
			remark.Reason = remark.Item + ": " + remark.Reason
		}
		lines = append(lines, remark.Reason)
	}
	return firstFew(lines, "import")
}

// firstFew names the command that lists all the lines.
func firstFew(lines []string, command string) []string {
	if len(lines) <= maxRemarks {
		return lines
	}
	return append(lines[:maxRemarks:maxRemarks], fmt.Sprintf("%d more, which skillnode %s lists", len(lines)-maxRemarks, command))
}

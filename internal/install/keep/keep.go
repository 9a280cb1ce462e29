// Package keep chooses and fetches Agent Skills for a folder: it installs them, says how they
// stand, restores them from their records, updates them and removes them.
//
// Each skill succeeds or fails by itself, and has a Report.
package keep

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/node/listing"
)

// skillsAtOnce bounds the memory too, since a skill is held whole until it is written.
const skillsAtOnce = 4

// A Keeper does one command's work.
type Keeper struct {
	Dir     *install.Dir
	Network *Network
	// Force replaces or removes a folder whatever would be lost with it.
	Force bool
}

// A Report says what became of one skill. Its text is not safe to print raw.
type Report struct {
	Name      string            `json:"name"`
	ID        string            `json:"id"`
	Version   string            `json:"version"`
	Publisher listing.Publisher `json:"publisher,omitzero"` // of an install or an update
	install.Result
	Review
	// Unrecorded says that install found the skill's files there already, and left them the user's own.
	Unrecorded bool `json:"unrecorded,omitzero"`
	// Discarded ends a sentence about the folder that a forced update gives up.
	Discarded string `json:"discarded,omitzero"`
	// Err is why it failed. Only Name is then sure to be set.
	Err error `json:"-"`
}

func (k Keeper) report(name string, r *install.Record) Report {
	report := Report{Name: name, Result: install.Result{Outcome: install.Unchanged, Folder: k.Dir.Folder(name)}}
	if r != nil {
		report.ID, report.Version, report.Files = r.ID, r.Version, r.Files
	}
	return report
}

// each calls do for a few items at a time, and returns the results in the items' order.
func each[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var workers errgroup.Group
	workers.SetLimit(skillsAtOnce)
	for i, item := range items {
		workers.Go(func() error {
			results[i] = do(item)
			return nil
		})
	}
	_ = workers.Wait() // no worker returns an error
	return results
}

// Install writes the present files of the selected skills.
func (k Keeper) Install(ctx context.Context, selected *Selection) ([]Report, error) {
	entries, err := k.Dir.Records()
	if err != nil {
		return nil, err
	}
	type chosen struct {
		release
		id  string
		err error
	}
	all := each(selected.ids, func(id string) chosen {
		candidates, err := selected.candidates(id, entries)
		if err != nil {
			return chosen{id: id, err: err}
		}
		r, err := k.Network.present(ctx, candidates)
		return chosen{release: r, id: id, err: err}
	})
	return each(all, func(c chosen) Report {
		if c.err != nil {
			return Report{Name: c.id, Err: c.err}
		}
		var was *install.Record
		if i := slices.IndexFunc(entries, func(e install.Entry) bool { return e.Name == c.name }); i >= 0 {
			was = entries[i].Record
		}
		rivals := filter(all, func(other chosen) bool { return other.id != c.id && strings.EqualFold(other.name, c.name) })
		if len(rivals) > 0 && (was == nil || was.ID != c.id) {
			err := fmt.Errorf("%s would have the same folder, %s; install one of them by its id", rivals[0].id, k.Dir.Folder(c.name))
			return Report{Name: c.id, Err: err}
		}
		report, req := k.prepare(c.name, was, c.release)
		report.Outcome, report.Err = k.Dir.Put(ctx, req)
		report.Unrecorded = was == nil && report.Outcome == install.Unchanged && !k.Force
		return report
	}), nil
}

// prepare returns the request that moves a folder from a record, which may be nil, to a release, and what that changes.
func (k Keeper) prepare(name string, was *install.Record, next release) (Report, install.Request) {
	if was != nil && was.IsFrom(next.listed.Publisher) && was.Manifest == next.record.Manifest {
		next.record.Publisher = was.Publisher // so that a record does not change with the replica that answers
	}
	report := k.report(name, next.record)
	report.Publisher = next.listed.Publisher
	report.Review = reviewOf(was, next.record)
	return report, install.Request{Name: name, Record: next.record, Access: next.listed.Access, Fetch: next.fetch, Force: k.Force}
}

// Update moves each entry to its publisher's present files. A dry run writes nothing, and gives each report a diff.
func (k Keeper) Update(ctx context.Context, entries []install.Entry, dryRun bool) []Report {
	return each(entries, func(e install.Entry) Report {
		if e.Err != nil {
			return damaged(e)
		}
		next, err := k.Network.latest(ctx, e.Record)
		if err != nil {
			return Report{Name: e.Name, Err: err}
		}
		report, req := k.prepare(e.Name, e.Record, next)
		switch {
		case e.Condition == install.Edited && len(report.Changes) == 0 && !k.Force: // the edits are in the way of nothing
		case dryRun:
			report.Outcome, report.Err = k.Dir.Plan(req)
			if report.Err == nil {
				report.Diff, report.Err = k.diff(ctx, e, next, report.Changes)
			}
		default:
			report.Outcome, report.Err = k.Dir.Put(ctx, req)
		}
		if k.Force && e.Condition == install.Edited && report.Outcome == install.Updated {
			report.Discarded = e.Difference
		}
		return report
	})
}

// Sync gives each entry's folder the recorded bytes. It changes no record.
func (k Keeper) Sync(ctx context.Context, entries []install.Entry) []Report {
	return each(entries, func(e install.Entry) Report {
		if e.Err != nil {
			return damaged(e)
		}
		report := k.report(e.Name, e.Record)
		if e.Condition == install.Intact {
			report.Err = k.Dir.Confirm(e)
		} else {
			report.Outcome, report.Err = k.restore(ctx, e)
		}
		return report
	})
}

// SyncNeedsNetwork reports whether Sync would ask anything for an entry.
func SyncNeedsNetwork(e install.Entry) bool { return e.Err == nil && !e.Matches() }

func (k Keeper) restore(ctx context.Context, e install.Entry) (install.Outcome, error) {
	req := install.Request{Name: e.Name, Record: e.Record, Force: k.Force, Exact: true}
	if e.Condition == install.Converted {
		return k.Dir.Put(ctx, req)
	}
	if e.Condition == install.Edited {
		// Files that git brought have no receipt. If they are the publisher's, they are nobody's edits.
		if now, err := k.Network.latest(ctx, e.Record); err == nil {
			req.Replaces = now.record.Files
		}
		if _, err := k.Dir.Plan(req); err != nil {
			return "", err
		}
	}
	r, err := k.Network.recorded(ctx, e.Record)
	if err != nil {
		return "", err
	}
	req.Access, req.Fetch = r.listed.Access, r.fetch
	return k.Dir.Put(ctx, req)
}

// Check is Sync that only reports the folders that differ.
func (k Keeper) Check(entries []install.Entry) []Report {
	return each(entries, func(e install.Entry) Report {
		if e.Err != nil {
			return damaged(e)
		}
		report := k.report(e.Name, e.Record)
		if !e.Matches() {
			report.Err = fmt.Errorf("%s %s", report.Folder, e.Difference)
		}
		return report
	})
}

// Uninstall removes each entry's folder and record.
func (k Keeper) Uninstall(entries []install.Entry) []Report {
	return each(entries, func(e install.Entry) Report {
		report := k.report(e.Name, e.Record)
		report.Outcome = install.Removed
		report.Err = k.Dir.Remove(e, k.Force)
		return report
	})
}

func damaged(e install.Entry) Report {
	return Report{Name: e.Name, Err: fmt.Errorf("%w\nrestore the record, or write a new one with `skillnode install NAME --force`", e.Err)}
}

package keep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/mod/semver"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/skill"
)

// ErrWithdrawn means that a recorded publisher does not list the skill, in any major version.
var ErrWithdrawn = errors.New("no longer lists it")

// A Network finds and fetches Agent Skills for one command. It asks each question once.
type Network struct {
	reader  view.Reader
	absence error // why there is no reader

	mu      sync.Mutex
	answers map[listing.Query]func() (answer, error)
}

// NewNetwork reads through r.
func NewNetwork(r view.Reader) *Network {
	return &Network{reader: r, answers: map[listing.Query]func() (answer, error){}}
}

// NoNetwork answers every question with an error. Work that needs no answer is still done.
func NoNetwork(why error) *Network { return &Network{absence: why} }

type answer struct {
	skills   []listing.Skill // shared
	complete bool
}

func (n *Network) find(ctx context.Context, q listing.Query) (answer, error) {
	if n.reader == nil {
		return answer{}, n.absence
	}
	n.mu.Lock()
	ask := n.answers[q]
	if ask == nil {
		ask = sync.OnceValues(func() (answer, error) {
			found, err := n.reader.Find(ctx, q)
			return answer{skills: slices.Collect(found.All()), complete: found.Complete}, err
		})
		n.answers[q] = ask
	}
	n.mu.Unlock()
	return ask()
}

// listingsOf returns the recorded publisher's listings of a skill, one for each replica: of the
// recorded id, or once that is gone, of its highest major version.
func (n *Network) listingsOf(ctx context.Context, r *install.Record) ([]listing.Skill, error) {
	// One list serves all of a publisher's skills. A light node may cut it short, and is then asked for the id.
	queries := []listing.Query{{Publisher: cmp.Or(r.Member, r.Publisher)}, {ID: r.ID}}
	var related []listing.Skill
	complete := true
	for _, q := range queries {
		found, err := n.find(ctx, q)
		if err != nil && r.Member != "" && n.reader != nil { // as it is of a node that is in no team
			return nil, fmt.Errorf("it is from %q in a team, so ask a node of that team: %w", r.Member, err)
		}
		if err != nil {
			return nil, err
		}
		complete = complete && found.complete
		isTheirs := func(s listing.Skill) bool { return isAgentSkill(s) && isOf(r, s) }
		if same := filter(withID(found.skills, r.ID), isTheirs); len(same) > 0 {
			return choice.Order(same), nil
		}
		related = append(related, filter(found.skills, isTheirs)...)
	}
	who := problem.Who(r.Publisher, r.Member)
	switch {
	case len(related) > 0:
		highest := slices.MaxFunc(related, func(a, b listing.Skill) int { return semver.Compare(majorOf(a.ID), majorOf(b.ID)) })
		return choice.Order(withID(related, highest.ID)), nil
	case !complete:
		return nil, fmt.Errorf("the node has not heard of it from its publisher, %s; try again shortly, or see `skillnode status`", who)
	}
	return nil, fmt.Errorf("its publisher, %s, %w, as far as this node can see\n"+
		"if that node is only stopped, start it; to take it from another, use `skillnode install NAME --publisher PEER --force`; "+
		"to drop it, `skillnode uninstall NAME`", who, ErrWithdrawn)
}

// A release is one version of a skill, and the way to its files.
type release struct {
	listed listing.Skill
	name   string // of its folder
	record *install.Record
	fetch  install.Fetch
}

// present returns what one of the listings, which are equally trusted, has now.
func (n *Network) present(ctx context.Context, listings []listing.Skill) (r release, err error) {
	err = choice.Try(ctx, n.reader.Check, listings, func(s listing.Skill) (err error) {
		r, err = n.presentAt(ctx, s)
		return err
	})
	return r, err
}

func (n *Network) presentAt(ctx context.Context, s listing.Skill) (release, error) {
	if !isAgentSkill(s) {
		return release{}, fmt.Errorf("%q is not an Agent Skill, so it has no files; `skillnode get` prints how to call it", s.ID)
	}
	native, err := n.reader.Native(ctx, s)
	if err != nil {
		return release{}, err
	}
	record, name, err := install.NewRecord(s, native)
	fetch := func(ctx context.Context, f skill.File) ([]byte, error) { return n.reader.File(ctx, s, f.Path) }
	return release{listed: s, name: name, record: record, fetch: fetch}, err
}

// latest returns what a record's publisher has now.
func (n *Network) latest(ctx context.Context, r *install.Record) (release, error) {
	listings, err := n.listingsOf(ctx, r)
	if err != nil {
		return release{}, err
	}
	return n.present(ctx, listings)
}

func isAgentSkill(s listing.Skill) bool { return s.Native == skill.AgentSkills }

func withID(skills []listing.Skill, id string) []listing.Skill {
	return filter(skills, func(s listing.Skill) bool { return s.ID == id })
}

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

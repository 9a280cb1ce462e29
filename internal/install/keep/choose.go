package keep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/install"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

// maxSuggested is how many ids a message offers.
const maxSuggested = 5

// A Selection is the skills that a user has asked to install.
type Selection struct {
	// Complete is false if the node may not know of a skill, or a publisher, that would have changed it.
	Complete bool

	publisher string
	ids       []string
	listings  map[string][]listing.Skill // by id
}

func (s *Selection) add(id string, listings []listing.Skill) {
	if s.listings[id] == nil {
		s.ids = append(s.ids, id)
		s.listings[id] = listings
	}
}

// A DisputeError means that several publishers have an id, and nothing says which is meant.
type DisputeError struct{ Listings []listing.Skill }

func (e *DisputeError) Error() string {
	return choice.Dispute(e.Listings[0].ID, len(e.Listings)) + "; name one with --publisher PEER"
}

// agentSkills lists one publisher's, or with none named, everyone's.
func (n *Network) agentSkills(ctx context.Context, publisher string) (answer, error) {
	q := listing.Query{Publisher: publisher}
	if publisher == "" {
		q.Tag = string(skill.AgentSkills)
	}
	found, err := n.find(ctx, q)
	found.skills = filter(found.skills, isAgentSkill)
	return found, err
}

// SelectAll selects every Agent Skill of a publisher, or with none named, of the network.
func (k Keeper) SelectAll(ctx context.Context, publisher string) (*Selection, error) {
	found, err := k.Network.agentSkills(ctx, publisher)
	if err != nil {
		return nil, err
	}
	if len(found.skills) == 0 {
		return nil, errors.New("there is no Agent Skill to install; `skillnode find` lists what there is")
	}
	all := &Selection{Complete: found.complete, publisher: publisher, listings: map[string][]listing.Skill{}}
	for _, id := range idsOf(found.skills) {
		all.add(id, withID(found.skills, id))
	}
	return all, nil
}

// Select finds the skill that each word is the id or the name of. The publisher may be empty.
func (k Keeper) Select(ctx context.Context, words []string, publisher string) (*Selection, error) {
	entries, err := k.Dir.Records()
	if err != nil {
		return nil, err
	}
	selected := &Selection{Complete: true, publisher: publisher, listings: map[string][]listing.Skill{}}
	var unknown []error
	for _, word := range words {
		found, err := k.Network.find(ctx, listing.Query{ID: word, Publisher: publisher})
		byID := len(found.skills) > 0
		if err == nil && !byID {
			found, err = k.Network.agentSkills(ctx, publisher)
		}
		if err != nil {
			return nil, err
		}
		id := word
		if !byID {
			id, err = idOfName(word, found, entries)
		}
		unknown = append(unknown, err)
		selected.add(id, withID(found.skills, id))
		selected.Complete = selected.Complete && (found.complete || byID && publisher != "")
	}
	return selected, errors.Join(unknown...)
}

// idOfName returns the one id that has a name, or among several, the one that is installed.
func idOfName(name string, found answer, entries []install.Entry) (string, error) {
	named := filter(found.skills, func(s listing.Skill) bool { return strings.EqualFold(s.Name, name) || lastLabel(s.ID) == name })
	if installed := recordedAmong(named, entries); len(installed) > 0 {
		named = installed
	}
	switch ids := idsOf(named); {
	case len(ids) == 1:
		return ids[0], nil
	case len(ids) > 1:
		return "", fmt.Errorf("%d skills have the name %q; give an id, such as %s", len(ids), name, firstFew(ids))
	}
	caveat := ""
	if !found.complete {
		caveat = ", as far as the node has heard"
	}
	advice := "`skillnode find` lists them"
	if alike := idsOf(filter(found.skills, func(s listing.Skill) bool { return resembles(name, s.ID) })); len(alike) > 0 {
		advice = "did you mean " + firstFew(alike) + "?"
	}
	return "", fmt.Errorf("no skill has the id or the name %q%s; %s", name, caveat, advice)
}

// recordedAmong returns the listings that an entry's record names, with their publisher.
func recordedAmong(listings []listing.Skill, entries []install.Entry) []listing.Skill {
	return filter(listings, func(s listing.Skill) bool {
		return slices.ContainsFunc(entries, func(e install.Entry) bool { return e.Record != nil && isOf(e.Record, s) && e.Record.ID == s.ID })
	})
}

// isOf reports whether a listing is of the recorded skill, in any major version.
func isOf(r *install.Record, s listing.Skill) bool {
	return r.IsFrom(s.Publisher) && skill.Lineage(r.ID) == skill.Lineage(s.ID)
}

// candidates returns the listings of one id that may be taken. An installed skill stays with its publisher.
func (s *Selection) candidates(id string, entries []install.Entry) ([]listing.Skill, error) {
	listings := s.listings[id]
	ofRecorded := filter(listings, func(s listing.Skill) bool {
		return slices.ContainsFunc(entries, func(e install.Entry) bool { return e.Record != nil && isOf(e.Record, s) })
	})
	if len(ofRecorded) > 0 {
		return choice.Order(ofRecorded), nil
	}
	if candidates := choice.Candidates(listings, s.publisher != ""); len(candidates) > 0 {
		return candidates, nil
	}
	return nil, &DisputeError{Listings: choice.Order(listings)}
}

// resembles reports whether a word may have been meant for a name or an id: with a slip or two,
// cut short, or with another prefix or major version.
func resembles(word, other string) bool {
	word, other = lastLabel(strings.ToLower(word)), lastLabel(strings.ToLower(other))
	return len(word) > 2 && strings.Contains(other, word) || levenshtein.ComputeDistance(word, other) <= min(2, len(word)/2)
}

// lastLabel returns "notes" for "com.example.notes-v1".
func lastLabel(id string) string {
	lineage := skill.Lineage(id)
	return lineage[strings.LastIndexByte(lineage, '.')+1:]
}

func idsOf(skills []listing.Skill) (ids []string) {
	for _, s := range skills {
		ids = append(ids, s.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func firstFew(words []string) string {
	return strings.Join(words[:min(len(words), maxSuggested)], " or ")
}

// Named returns the entries that the words are the names or the ids of.
func Named(entries []install.Entry, words []string) ([]install.Entry, error) {
	names := func(e install.Entry, word string) bool {
		return e.Name == word || e.Record != nil && e.Record.ID == word
	}
	var unknown []error
	for _, word := range words {
		if slices.ContainsFunc(entries, func(e install.Entry) bool { return names(e, word) }) {
			continue
		}
		advice := "`skillnode installed` lists those that are"
		if i := slices.IndexFunc(entries, func(e install.Entry) bool { return resembles(word, e.Name) }); i >= 0 {
			advice = "did you mean " + entries[i].Name + "?"
		}
		unknown = append(unknown, fmt.Errorf("no skill %q is installed there; %s", word, advice))
	}
	named := filter(entries, func(e install.Entry) bool {
		return slices.ContainsFunc(words, func(word string) bool { return names(e, word) })
	})
	return named, errors.Join(unknown...)
}

package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/choice"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/skill"
)

const (
	defaultLimit = 10
	maxLimit     = 50
	// callableLimit takes the place of defaultLimit in a search whose best hit can be called, and so comes with its schema.
	callableLimit = 5

	// Replicas take up room in a page, so a search reads ahead, but only so far.
	pageSize = 200
	maxPages = 25

	// spareSets are checked beyond the limit, in case those ahead of them turn out to be gone.
	spareSets = 8
)

type findInput struct {
	Query string     `json:"query,omitempty" jsonschema:"what you need, as keywords or in whole sentences, or the id of a skill; leave it out to list skills by id"`
	Type  skill.Type `json:"type,omitempty" jsonschema:"plugin is an embeddable module, api a remote service, knowledge a data source, task work done by a person or an agent"`
	Limit count      `json:"limit,omitzero" jsonschema:"how many skills to return: 5 to 10 if left out, and never more than 50"`
}

type findOutput struct {
	Notice   string    `json:"notice"`
	Skills   []summary `json:"skills" jsonschema:"best match first"`
	Total    int       `json:"total" jsonschema:"how many listings match, each replica counted"`
	More     bool      `json:"more" jsonschema:"some matches were left out; narrow the query to see them"`
	Complete bool      `json:"complete" jsonschema:"false if the node may not have heard from the whole network"`
}

func findTool() jsontext.Value {
	return readOnlyTool[findInput, findOutput]("find_skills", "Find skills",
		"Search the network for skills that fit a request. The best hits have their input schema. "+
			"Replicas of a skill appear once, under one that is running if any is. "+
			"Anyone can publish under any name or id, so prefer a verified publisher. "+thirdParty)
}

func findSkills(ctx context.Context, r view.Caller, in findInput) (findOutput, error) {
	if in.Limit < 0 {
		return findOutput{}, fmt.Errorf("limit is %d; use 1 to %d", in.Limit, maxLimit)
	}
	if in.Type != "" {
		if _, err := skill.ParseType(string(in.Type)); err != nil {
			return findOutput{}, err
		}
	}
	limit := min(cmp.Or(int(in.Limit), defaultLimit), maxLimit)
	query := listing.Query{Text: in.Query, Type: in.Type}
	best, err := bestMatches(ctx, r, query, limit)
	if err != nil {
		return findOutput{}, err
	}
	groups, err := best.groups(ctx, r, query, limit)
	if err != nil {
		return findOutput{}, err
	}

	hits := summarizeLive(ctx, r, groups)
	if query.Searches() {
		addSchemas(ctx, r, hits[:min(len(hits), limit)])
		if in.Limit == 0 && len(hits) > 0 && hits[0].Callable {
			limit = callableLimit
		}
	}
	for i := range hits {
		hits[i].shorten()
	}

	out := findOutput{Notice: thirdParty, Skills: fit(hits, limit), Total: best.total, Complete: best.complete}
	shown := 0
	for _, s := range out.Skills {
		shown += s.Replicas
	}
	out.More = shown < out.Total
	if !out.Complete {
		out.Notice += " " + incomplete
	}
	return out, nil
}

// matches is the top of an answer, by id.
type matches struct {
	ids      []string // best first
	listings map[string][]listing.Skill
	total    int
	partial  bool // more listings match than were read
	complete bool
}

// bestMatches reads pages until it has that many distinct ids.
func bestMatches(ctx context.Context, r view.Reader, q listing.Query, ids int) (matches, error) {
	m := matches{listings: map[string][]listing.Skill{}}
	q.Limit = pageSize
	if q.Searches() { // a ranking puts replicas last, and a light node fetches a page for each hit
		q.Limit = ids
	}
	for range maxPages {
		page, err := r.Find(ctx, q)
		if err != nil {
			return m, err
		}
		for s := range page.All() {
			if m.listings[s.ID] == nil {
				m.ids = append(m.ids, s.ID)
			}
			m.listings[s.ID] = append(m.listings[s.ID], s)
		}
		m.total, m.complete, m.partial = page.Total, page.Complete, page.NextCursor != ""
		if !m.partial || len(m.ids) >= ids {
			break
		}
		q.Limit, q.Cursor = pageSize, page.NextCursor
	}
	// A search is in this order already, but a list by id is not.
	slices.SortStableFunc(m.ids, func(a, b string) int { return m.outOfReach(a) - m.outOfReach(b) })
	return m, nil
}

// outOfReach is 1 for an id of which no listing can be called from here, and else 0.
func (m matches) outOfReach(id string) int {
	if slices.ContainsFunc(m.listings[id], func(s listing.Skill) bool { return !s.Publisher.OutOfReach }) {
		return 0
	}
	return 1
}

// group is the sets of replicas that have one id.
type group [][]listing.Skill

// groups returns those of the best ids, until they hold limit sets.
func (m matches) groups(ctx context.Context, r view.Reader, q listing.Query, limit int) (groups []group, err error) {
	for _, id := range m.ids {
		if limit <= 0 {
			break
		}
		listings := m.listings[id]
		if m.partial { // replicas, and the id's owner, may rank below what was read
			q.ID = id
			all, err := r.Find(ctx, q)
			if err != nil {
				return nil, err
			}
			listings = slices.Collect(all.All())
		}
		sets := replicaSets(listings)
		groups = append(groups, sets[:min(len(sets), limit+spareSets)])
		limit -= len(sets)
	}
	return groups, nil
}

// summarizeLive shows each set under a replica that answers. It checks only ids that have several publishers.
func summarizeLive(ctx context.Context, r view.Reader, groups []group) (summaries []summary) {
	var contested [][]listing.Skill
	for _, sets := range groups {
		if len(sets) > 1 || len(sets) == 1 && len(sets[0]) > 1 {
			contested = append(contested, sets...)
		}
	}
	choice.LiveFirst(ctx, r.Check, contested...)
	for _, sets := range groups {
		sortSets(sets)
		for _, set := range sets {
			summaries = append(summaries, summarize(set[0], set[1:]))
		}
	}
	return summaries
}

// fit returns the first skills, as many as the limit and maxContentBytes allow. It names
// fewer other replicas, down to one, before it leaves a skill out. It is never nil.
func fit(skills []summary, limit int) []summary {
	skills = skills[:min(len(skills), limit)]
	for others := maxOthers; ; others /= 2 {
		kept, size := []summary{}, 0
		for _, s := range skills {
			s.Others = s.Others[:min(len(s.Others), others)]
			encoded, _ := json.Marshal(s) // it came from JSON
			size += len(encoded) + len(",")
			if size > maxContentBytes {
				break
			}
			kept = append(kept, s)
		}
		if len(kept) == len(skills) || others == 1 {
			return kept
		}
	}
}

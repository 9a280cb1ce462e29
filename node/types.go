package node

import (
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/problem"
)

// A question and its answer. Package listing documents their fields.
type (
	// Query selects skills. The zero Query selects all that are not private.
	Query = listing.Query
	// Result is one page of an answer, as of one moment.
	Result = listing.Result
	// Skill is an index entry and where it comes from.
	Skill = listing.Skill
	// Ref names one skill.
	Ref = listing.Ref
	// Publisher is a node that lists skills.
	Publisher = listing.Publisher
	// Presence is what a node knows of whether a publisher is running.
	Presence = listing.Presence
	// PublisherSummary is a publisher and how many skills of each type it lists.
	PublisherSummary = listing.PublisherSummary
	// Summary is a node, whether or not it lists skills.
	Summary = listing.Summary
	// TagCount is a tag, in lower case, and how many skills have it.
	TagCount = listing.TagCount
	// Event is one change to the skills that a watch selects.
	Event = listing.Event
	// EventKind says what happened to a skill.
	EventKind = listing.EventKind
)

// The states of a publisher.
const (
	Connected   = listing.Connected
	Stopped     = listing.Stopped
	Unreachable = listing.Unreachable
	Unknown     = listing.Unknown
)

// The kinds of event.
const (
	Added   = listing.Added
	Changed = listing.Changed
	Removed = listing.Removed
	Missed  = listing.Missed
)

// Problem is something that the node's owner should know is wrong. Package problem has a constant for each kind.
type Problem = problem.Problem

package search

import (
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
)

var (
	token = regexp.MustCompile(`[\pL\pN_]+([./-]+[\pL\pN_]+)*`)
	// identifier matches a token that prose would not have: list_branches, getWeather, get-file-info.
	identifier = regexp.MustCompile(`_|^\p{Ll}+\p{Lu}|[.-].*[/-]`)
	joined     = regexp.MustCompile(`[_.-]|\p{Ll}\p{Lu}`)
)

// mentionsIn returns the hashes of the names and ids that a text spells out. In a
// list, where at least half of the tokens are words joined together, every token is a name.
func mentionsIn(seed maphash.Seed, text string) map[uint64]bool {
	tokens := token.FindAllString(text, -1)
	single := slices.DeleteFunc(slices.Clone(tokens), joined.MatchString)
	isList := 2*len(single) <= len(tokens) && len(tokens)-len(single) > 1
	names := map[uint64]bool{}
	for _, name := range tokens {
		if isList || identifier.MatchString(name) {
			names[literalHash(seed, name)] = true
			names[literalHash(seed, strings.ReplaceAll(name, "_", "-"))] = true // as an id has it
		}
	}
	return names
}

// markMentioned raises the hits that have one of the names. The best of each name
// goes highest, with its copies, so that a name that many skills share crowds out no other.
func (ix *Index[K, V]) markMentioned(hits []hit, names map[uint64]bool) {
	if len(names) == 0 {
		return
	}
	var hints [256]bool
	for name := range names {
		hints[uint8(name)] = true
	}
	byName := map[uint64][]*hit{}
	for i, h := range hits {
		if hint := ix.shapes[h.doc].hint; !hints[hint.literal] && !hints[hint.item] && !hints[hint.id] {
			continue
		}
		d := &ix.docs[h.doc]
		for _, name := range [...]uint64{d.id, d.name.literal, d.item} {
			if names[name] {
				byName[name] = append(byName[name], &hits[i])
				break
			}
		}
	}
	for _, named := range byName {
		best := &ix.docs[slices.MinFunc(named, func(a, b *hit) int { return ix.compare(*a, *b) }).doc]
		for _, h := range named {
			h.exactness = max(h.exactness, mentioned)
			if d := &ix.docs[h.doc]; d.id == best.id || d.text == best.text {
				h.exactness = max(h.exactness, firstMentioned)
			}
		}
	}
}

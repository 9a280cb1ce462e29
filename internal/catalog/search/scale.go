package search

import "math"

// leastSimilarity makes a match of a document that has none of the query's words.
const leastSimilarity = 0.2

// A vector says as much of a long request as of a short one, while each word adds evidence. So
// meaning counts as much as words in a request of evenTerms terms, and more in a shorter one.
const (
	evenTerms        = 12
	maxMeaningWeight = 2
)

// scale makes the scores of different queries comparable.
type scale struct {
	meaning float32 // what a similarity of 1 adds to a score
	middle  float32 // the score that is shown as a half
}

// scaleOf measures scores against the length of the query's vector of rarities, as a cosine does.
// Words that no document has count too, so matching a small part of a request scores low.
func scaleOf(q query, squares float64, byMeaning bool) scale {
	length := float32(math.Sqrt(squares))
	if !byMeaning {
		return scale{middle: length}
	}
	meaning := length * min(maxMeaningWeight, evenTerms/float32(q.count(telling)))
	return scale{meaning: meaning, middle: length + meaning/2}
}

// shown brings a score between 0 and 1.
func (s scale) shown(h hit) float32 {
	if h.exactness >= sameStems {
		return 1
	}
	return h.score / (h.score + s.middle)
}

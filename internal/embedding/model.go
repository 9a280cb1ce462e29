package embedding

import (
	"context"
	"errors"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
)

// unrelated has sentences that have nothing to do with each other. A query's likeness to them is
// what its likeness to a skill is measured from, since some models put any two texts close together.
var unrelated = []string{
	marker,
	"Quarterly interest is added to the balance.",
	"A violin has four strings.",
	"Turn left after the second bridge.",
	"The committee postponed its vote until spring.",
	"Copper conducts heat better than steel.",
	"Please remind me who scored the winning goal.",
	"Remove the stones before baking the plums.",
}

// marker goes first in every request. Its vector tells models apart, whatever they are called.
const marker = "The kettle boiled while rain ran down the window."

var errChanged = errors.New("the API gives one text different vectors")

// model is what answers behind the API, for as long as the marker's vector stays the same.
type model struct {
	api       *API
	unrelated []vector
	queries   *lru.Cache[queryKey, *Query]
}

// identify returns the model that has just given the marker this vector.
func identify(ctx context.Context, api *API, marked vector) (*model, error) {
	m := &model{api: api, unrelated: []vector{marked}}
	m.queries, _ = lru.New[queryKey, *Query](keptQueries) // the size is positive
	others, err := m.embed(ctx, unrelated[1:]...)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(others, marked.same) {
		return nil, errors.New("the API gives different texts the same vector")
	}
	m.unrelated = append(m.unrelated, others...)
	return m, nil
}

func (m *model) marked() vector { return m.unrelated[0] }

func (m *model) embed(ctx context.Context, texts ...string) ([]vector, error) {
	vectors, err := m.api.embed(ctx, append([]string{marker}, texts...))
	if err != nil {
		return nil, err
	}
	if !vectors[0].same(m.marked()) {
		return nil, errChanged
	}
	return vectors[1:], nil
}

// mayBeTheText is true of nearly any failure: a text that is too long gets 400, 413 or 500, as the server likes.
func mayBeTheText(err error) bool {
	return err != nil && !errors.Is(err, errBusy) && !errors.Is(err, errChanged)
}

package ssp

import (
	"context"
	"fmt"
	"strconv"

	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node/listing"
)

func parseOffset(parameters map[string]string) (int, error) {
	text, given := parameters["offset"]
	if !given {
		return 0, nil
	}
	offset, err := strconv.Atoi(text)
	if err != nil || offset < 0 {
		return 0, BadParameter("offset", "a whole number from 0 up", text)
	}
	return offset, nil
}

// findFrom passes over some skills by asking for them as one page, and going on from its cursor.
func findFrom(ctx context.Context, r view.Reader, q listing.Query, offset int) (listing.Result, error) {
	if offset == 0 {
		return r.Find(ctx, q)
	}
	ahead := q
	ahead.Limit = offset
	passed, err := r.Find(ctx, ahead)
	switch {
	case err != nil || passed.NextCursor == "":
		return passed.WithSkills(0, nil), err
	case passed.Len() < offset:
		expected := fmt.Sprintf("at most %d on this node; follow next_cursor to go further", passed.Len())
		return listing.Result{}, BadParameter("offset", expected, strconv.Itoa(offset))
	}
	q.Cursor = passed.NextCursor
	return r.Find(ctx, q)
}

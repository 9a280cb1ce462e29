package catalog

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/skillnode/skillnode/node/listing"
)

// A cursor is a checksum, one of these kinds, and a body, in URL-safe base64. It holds nothing
// but what its page showed. The checksum catches one that was cut short or mistyped.
const (
	listKind = "L" // the body is the id and publisher of the last skill shown
	rankKind = "R" // the body is a checksum of the search text and the number of skills shown,
	// then on a light node a space and how many of those were its own
)

var (
	errOtherQuery = fmt.Errorf("%w: the cursor belongs to another query; keep the search text as it was, or leave the cursor out to start again", ErrBadQuery)
	errBadCursor  = fmt.Errorf("%w: the cursor is not one that a page gave; pass next_cursor unchanged, or leave it out to start again", ErrBadQuery)
)

// maxRank is past the end of any ranking, and twice as much still fits in 32 bits.
const maxRank = 1 << 29

// Position is what a cursor says of the pages before.
type Position struct {
	// ID and Publisher are those of the last skill, in a list without text.
	ID, Publisher string
	// Shown counts the matches of a search. Own counts those of them that a light node had from no holder.
	Shown, Own int
}

// Cursor returns the cursor of the page of q that starts here.
func (p Position) Cursor(q listing.Query) string {
	switch {
	case q.Searches() && p.Own > 0:
		return sealCursor(rankKind, checksum(q.Text)+fmt.Sprint(p.Shown, p.Own))
	case q.Searches():
		return rankCursor(q.Text, p.Shown)
	}
	return sealCursor(listKind, p.ID+"\x00"+p.Publisher)
}

// OwnCursor is Cursor for the skills that Own counts.
func (p Position) OwnCursor(q listing.Query) string {
	return Position{ID: p.ID, Publisher: p.Publisher, Shown: p.Own}.Cursor(q)
}

// PositionOf reads a query's cursor.
func PositionOf(q listing.Query) (Position, error) {
	switch {
	case q.Cursor == "":
		return Position{}, nil
	case q.Searches():
		return parseRank(q.Cursor, q.Text)
	}
	body, err := openCursor(listKind, q.Cursor)
	if err != nil {
		return Position{}, err
	}
	id, publisher, ok := strings.Cut(body, "\x00") // ids have no control characters
	if !ok {
		return Position{}, errBadCursor
	}
	return Position{ID: id, Publisher: publisher}, nil
}

func rankCursor(text string, shown int) string {
	return sealCursor(rankKind, checksum(text)+strconv.Itoa(shown))
}

func parseRank(cursor, text string) (Position, error) {
	body, err := openCursor(rankKind, cursor)
	if err != nil {
		return Position{}, err
	}
	counts, ok := strings.CutPrefix(body, checksum(text))
	if !ok {
		return Position{}, errOtherQuery
	}
	first, second, _ := strings.Cut(counts, " ")
	shown, shownErr := strconv.Atoi(first)
	own, ownErr := strconv.Atoi(cmp.Or(second, "0"))
	if shownErr != nil || ownErr != nil || own < 0 || shown < own || shown > maxRank {
		return Position{}, errBadCursor
	}
	return Position{Shown: shown, Own: own}, nil
}

func sealCursor(kind, body string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(checksum(kind+body) + kind + body))
}

func openCursor(kind, cursor string) (body string, err error) {
	raw, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || len(raw) < crc32.Size {
		return "", errBadCursor
	}
	sum, content := string(raw[:crc32.Size]), string(raw[crc32.Size:])
	if sum != checksum(content) {
		return "", errBadCursor
	}
	body, ok := strings.CutPrefix(content, kind)
	if !ok {
		return "", errOtherQuery
	}
	return body, nil
}

func checksum(s string) string {
	return string(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(s))))
}

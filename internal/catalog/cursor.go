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
	"github.com/skillnode/skillnode/skill"
)

// A cursor is a checksum, one of these kinds, and a body, in URL-safe base64. It holds nothing
// but what its page showed. The checksum catches one that was cut short or mistyped.
const (
	listKind = "L" // the body is the id and publisher of the last skill shown, and if that is private, of the last that is not
	rankKind = "R" // the body is a checksum of the search text and the number of skills shown,
	// then on a light node a space and how many of those were its own
)

var (
	errOtherQuery = fmt.Errorf("%w: the cursor belongs to another query; keep the search text as it was, or leave the cursor out to start again", ErrBadQuery)
	errBadCursor  = fmt.Errorf("%w: the cursor is not one that a page gave; pass next_cursor unchanged, or leave it out to start again", ErrBadQuery)
)

// maxRank is past the end of any ranking, and twice as much still fits in 32 bits.
const maxRank = 1 << 29

// Key names one publisher's skill.
type Key struct{ ID, Publisher string }

// KeyOf returns a skill's key.
func KeyOf(s listing.Skill) Key { return Key{s.ID, s.Publisher.PeerID} }

// Compare is the order of a list without text.
func (k Key) Compare(other Key) int {
	return cmp.Or(strings.Compare(k.ID, other.ID), strings.Compare(k.Publisher, other.Publisher))
}

// Position is what a cursor says of the pages before.
type Position struct {
	// In a list without text, Last is the last skill. Public is the last that is not private, and so may be named to peers.
	Last, Public Key
	// Shown counts the matches of a search. Own counts those of them that a light node had from no holder.
	Shown, Own int
}

// Pass moves the position on by one skill.
func (p *Position) Pass(k Key, access skill.Access) {
	p.Shown++
	if k.Compare(p.Last) > 0 {
		p.Last = k
	}
	if access != skill.Private {
		p.Public = k
	}
}

// Cursor returns the cursor of the page of q that starts here.
func (p Position) Cursor(q listing.Query) string {
	switch {
	case q.Searches() && p.Own > 0:
		return sealCursor(rankKind, checksum(q.Text)+fmt.Sprint(p.Shown, p.Own))
	case q.Searches():
		return rankCursor(q.Text, p.Shown)
	}
	body := []string{p.Last.ID, p.Last.Publisher}
	if p.Public != p.Last {
		body = append(body, p.Public.ID, p.Public.Publisher)
	}
	return sealCursor(listKind, strings.Join(body, "\x00")) // ids have no control characters
}

// OwnCursor is Cursor for the skills that Own counts.
func (p Position) OwnCursor(q listing.Query) string {
	return Position{Last: p.Last, Shown: p.Own}.Cursor(q)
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
	parts := strings.Split(body, "\x00")
	if len(parts) != 2 && len(parts) != 4 {
		return Position{}, errBadCursor
	}
	return Position{Last: Key{parts[0], parts[1]}, Public: Key{parts[len(parts)-2], parts[len(parts)-1]}}, nil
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

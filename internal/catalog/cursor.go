package catalog

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// A cursor is a checksum, one of these kinds, and a body, in URL-safe base64. It holds nothing
// but what its page showed. The checksum catches one that was cut short or mistyped.
const (
	listKind = "L" // the body is the id and publisher of the last skill shown
	rankKind = "R" // the body is a checksum of the search text and the number of skills shown
)

var (
	errOtherQuery = fmt.Errorf("%w: the cursor belongs to another query; keep the search text as it was, or leave the cursor out to start again", ErrBadQuery)
	errBadCursor  = fmt.Errorf("%w: the cursor is not one that a page gave; pass next_cursor unchanged, or leave it out to start again", ErrBadQuery)
)

// maxRank is past the end of any ranking, and twice as much still fits in 32 bits.
const maxRank = 1 << 29

func listCursor(last item) string {
	return sealCursor(listKind, last.ID+"\x00"+last.Publisher.PeerID)
}

// parseListCursor returns the position at which the next page starts.
func parseListCursor(cursor string) (*slot, error) {
	if cursor == "" {
		return position("", ""), nil
	}
	body, err := openCursor(listKind, cursor)
	if err != nil {
		return nil, err
	}
	id, publisher, ok := strings.Cut(body, "\x00") // ids have no control characters
	if !ok {
		return nil, errBadCursor
	}
	return position(id, publisher+"\x00"), nil // the least string that is greater
}

func rankCursor(text string, shown int) string {
	return sealCursor(rankKind, checksum(text)+strconv.Itoa(shown))
}

// parseRankCursor returns how many matches the pages before have shown.
func parseRankCursor(cursor, text string) (int, error) {
	if cursor == "" {
		return 0, nil
	}
	body, err := openCursor(rankKind, cursor)
	if err != nil {
		return 0, err
	}
	digits, ok := strings.CutPrefix(body, checksum(text))
	if !ok {
		return 0, errOtherQuery
	}
	shown, err := strconv.Atoi(digits)
	if err != nil || shown < 0 || shown > maxRank {
		return 0, errBadCursor
	}
	return shown, nil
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

package probe

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/skillnode/skillnode/internal/convert"
)

// maxFreshness cuts a card's max-age, since a dead agent stays listed for that long.
const maxFreshness = 5 * time.Minute

var maxAge = regexp.MustCompile(`\bmax-age="?(\d+)`)

// A keptCard is an agent's card, with what its server said about asking for it again.
type keptCard struct {
	url, etag  string
	freshUntil time.Time
	doc        convert.Document
	text       []byte
}

// freshUntil takes an answer's header.
func freshUntil(header http.Header) time.Time {
	control := strings.ToLower(strings.Join(header.Values("Cache-Control"), ","))
	found := maxAge.FindStringSubmatch(control)
	if found == nil || strings.Contains(control, "no-cache") || strings.Contains(control, "no-store") {
		return time.Time{}
	}
	seconds, _ := strconv.ParseInt(found[1], 10, 32) // which gives its largest for a larger one
	return time.Now().Add(min(time.Duration(seconds)*time.Second, maxFreshness))
}

package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/skillnode/skillnode/internal/trust/proof"
)

const fetchTimeout = 10 * time.Second

// errDisowned marks an origin's own word that it vouches for nobody. Any other
// failure may be an outage.
var errDisowned = errors.New("the origin has no key document of its own")

// fetchKeys makes exactly one request: a RoundTripper follows no redirect.
func fetchKeys(ctx context.Context, transport http.RoundTripper, origin string) (*proof.KeyDocument, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, origin+proof.KeysPath, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "skillnode")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound, http.StatusGone:
		return nil, fmt.Errorf("%w: status %d", errDisowned, resp.StatusCode)
	default:
		return nil, fmt.Errorf("status %d", resp.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, proof.MaxKeysSize+1))
	if err != nil {
		return nil, err
	}
	doc, err := proof.ParseKeyDocument(body)
	if err != nil {
		return nil, err
	}
	if !doc.IsFor(origin) {
		return nil, fmt.Errorf("%w: it serves that of %.200q", errDisowned, doc.Origin)
	}
	return doc, nil
}

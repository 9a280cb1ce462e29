package origin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/skillnode/skillnode/internal/base/fetch"
	"github.com/skillnode/skillnode/internal/trust/domain"
	"github.com/skillnode/skillnode/internal/trust/proof"
)

const (
	fetchTimeout = 10 * time.Second
	// grace is how long a key document counts while fetches fail. It outlasts two failures.
	grace = 4 * time.Hour
	// keyBudget bounds the keys kept for publishers that have yet to appear.
	// Past it a site keeps only its claimants' keys, and a newcomer waits for the next fetch.
	keyBudget = 100_000
)

// errDisowned marks an origin's own word that it vouches for nobody. Any other
// failure may be an outage.
var errDisowned = errors.New("the origin has no key document of its own")

// site is one origin and what is known of it. It outlives its claimants until
// it is due, so that coming and going earns no extra fetch.
type site struct {
	origin    string
	domain    string
	apex      bool // it is the domain itself, on the default port
	claimants map[*claim]struct{}
	keys      map[proof.RawKey]time.Time // until when each counts
	served    bool                       // it has served a key document
	due       time.Time                  // no fetch before this
}

func newSite(origin string, now time.Time) *site {
	party := domain.Party(origin)
	return &site{origin: origin, domain: party, apex: origin == "https://"+party, claimants: make(map[*claim]struct{}), due: now}
}

func (s *site) isDue(now time.Time) bool { return !now.Before(s.due) }

func (s *site) obsolete(now time.Time) bool { return len(s.claimants) == 0 && s.isDue(now) }

// precedes orders the sites of one domain, so that made-up subdomains and ports cannot crowd out the real ones.
func (s *site) precedes(other *site) bool {
	switch {
	case s.served != other.served:
		return s.served
	case s.apex != other.apex:
		return s.apex
	}
	return s.due.Before(other.due)
}

func (s *site) vouchesFor(key proof.RawKey, now time.Time) bool {
	return now.Before(s.keys[key])
}

// record takes in the outcome of a fetch. room is how many keys the site may hold.
func (s *site) record(doc *proof.KeyDocument, err error, now time.Time, room int) {
	if errors.Is(err, errDisowned) {
		s.keys, s.served = nil, false
	}
	if err != nil {
		return
	}
	s.served = true
	s.keys = doc.InForce(now)
	if listed := s.keys; len(listed) > room {
		s.keys = make(map[proof.RawKey]time.Time)
		for c := range s.claimants {
			if expiry, ok := listed[c.key]; ok {
				s.keys[c.key] = expiry
			}
		}
	}
	stale := now.Add(grace)
	for key, expiry := range s.keys {
		if expiry.IsZero() || expiry.After(stale) {
			s.keys[key] = stale
		}
	}
}

// fetchKeys makes exactly one request.
func fetchKeys(ctx context.Context, transport http.RoundTripper, origin string) (*proof.KeyDocument, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	client := fetch.NewClient(transport, func(*http.Request, []*http.Request) error { return errors.New("an origin must serve its own keys") })
	body, _, err := fetch.Get(ctx, client, origin+proof.KeysPath, nil, proof.MaxKeysSize)
	if status, _ := errors.AsType[fetch.StatusError](err); status == http.StatusNotFound || status == http.StatusGone {
		return nil, fmt.Errorf("%w: %w", errDisowned, err)
	}
	if err != nil {
		return nil, err
	}
	doc, err := proof.ParseKeyDocument(body)
	if err == nil && !doc.IsFor(origin) {
		return nil, fmt.Errorf("%w: it serves that of %.200q", errDisowned, doc.Origin)
	}
	return doc, err
}

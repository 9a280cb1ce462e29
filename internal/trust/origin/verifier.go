// Package origin checks the origins that publishers claim. A claim holds while
// the origin's key document lists the publisher's key.
//
// Strangers choose these URLs, so fetches are guarded, cached and paced, and
// happen only in the background.
package origin

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/trust/proof"
)

// Config configures a Verifier. Only OnChange is required.
type Config struct {
	// AllowPrivate opens loopback and private addresses, and plain HTTP on loopback.
	AllowPrivate bool
	// Now is the clock; nil means time.Now.
	Now func() time.Time
	// Logger hears why claims fail, at debug level; nil discards.
	Logger *slog.Logger
	// Transport replaces the one that checks each address as it is dialled.
	Transport http.RoundTripper
	// OnChange reports a publisher's verified origin, or "" when it has lost
	// it. Run calls it, one call at a time and holding no lock. A call can
	// cross a Claim or a Drop, and is then followed by one that corrects it.
	OnChange func(publisher, verifiedOrigin string)
}

// Verifier keeps publishers' claims checked. It is safe for concurrent use.
// Its memory grows with the claims that stand, by a fixed amount for each.
type Verifier struct {
	config    Config
	guard     guard
	siteAdded loop.Signal // wakes fetchInRounds
	reviewed  loop.Signal // wakes Run

	mu        sync.Mutex
	claims    map[string]*claim        // by publisher
	sites     map[string]*site         // by origin
	domains   map[string]*rate.Limiter // those that were asked lately
	changes   map[string]string        // OnChange's next arguments
	nextLapse time.Time                // no verified claim lapses before this
	keysHeld  int
}

type claim struct {
	publisher string
	key       proof.RawKey
	url       [sha256.Size]byte // hashed, since a stranger chooses its length
	site      *site             // nil if the claim can never hold
	verified  string            // the site's origin while the claim holds
}

// New returns a Verifier, which does nothing until Run is called.
func New(config Config) *Verifier {
	guard := newGuard(config.AllowPrivate)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Transport == nil {
		config.Transport = guard
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	return &Verifier{
		config:    config,
		guard:     guard,
		siteAdded: loop.NewSignal(),
		reviewed:  loop.NewSignal(),
		claims:    make(map[string]*claim),
		sites:     make(map[string]*site),
		domains:   make(map[string]*rate.Limiter),
		changes:   make(map[string]string),
	}
}

// Run fetches key documents and reports changes until ctx ends. Call it once.
func (v *Verifier) Run(ctx context.Context) {
	var fetching sync.WaitGroup
	defer fetching.Wait()
	fetching.Go(func() { v.fetchInRounds(ctx) })
	for ctx.Err() == nil {
		changes, untilLapse := v.takeChanges()
		for publisher, origin := range changes {
			v.config.OnChange(publisher, origin)
		}
		v.reviewed.Wait(ctx, min(untilLapse, longestSleep))
	}
}

// Claim notes that a publisher with this key names publicURL as its own.
// Repeating a claim does nothing. A first claim is reported once it holds; a
// changed one is always reported. Claim waits for neither the network nor OnChange.
func (v *Verifier) Claim(publisher string, key ed25519.PublicKey, publicURL string) {
	if len(key) != ed25519.PublicKeySize { // no key document can list it
		v.Drop(publisher)
		return
	}
	c := &claim{publisher: publisher, key: proof.RawKey(key), url: sha256.Sum256([]byte(publicURL))}
	v.mu.Lock()
	defer v.mu.Unlock()
	old := v.claims[publisher]
	if old != nil && old.key == c.key && old.url == c.url {
		return
	}
	v.claims[publisher] = c
	if old != nil {
		v.changes[publisher] = ""
	}
	if origin, err := v.guard.admit(publicURL); err == nil {
		v.attach(c, origin)
		v.review(c, v.config.Now())
	} else if publicURL != "" {
		v.config.Logger.Debug("claimed origin refused", "publisher", publisher, "error", err)
	}
	v.detach(old) // last, so that a site which both name keeps its place in the queue
	v.reviewed.Raise()
}

// Drop forgets a publisher's claim. If it was verified, Run reports the loss.
func (v *Verifier) Drop(publisher string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	c := v.claims[publisher]
	v.detach(c)
	delete(v.claims, publisher)
	if c != nil && c.verified != "" {
		v.changes[publisher] = ""
		v.reviewed.Raise()
	}
}

// Verified returns the origin that a publisher has proved, if publicURL is still its claim, or else "".
func (v *Verifier) Verified(publisher, publicURL string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if c := v.claims[publisher]; c != nil && c.url == sha256.Sum256([]byte(publicURL)) {
		return c.verified
	}
	return ""
}

func (v *Verifier) attach(c *claim, origin string) {
	if v.sites[origin] == nil {
		v.sites[origin] = newSite(origin, v.config.Now())
		v.siteAdded.Raise()
	}
	c.site = v.sites[origin]
	c.site.claimants[c] = struct{}{}
}

func (v *Verifier) detach(c *claim) {
	if c == nil || c.site == nil {
		return
	}
	delete(c.site.claimants, c)
	if c.site.obsolete(v.config.Now()) { // a round can take an hour, and claims come and go faster
		delete(v.sites, c.site.origin)
	}
}

// review decides whether a claim holds, and notes any change for Run to report.
func (v *Verifier) review(c *claim, now time.Time) {
	verified := ""
	if c.site != nil && c.site.vouchesFor(c.key, now) {
		verified = c.site.origin
		if until := c.site.keys[c.key]; until.Before(v.nextLapse) {
			v.nextLapse = until
		}
	}
	if verified != c.verified {
		c.verified = verified
		v.changes[c.publisher] = verified
	}
}

// takeChanges ends the claims that have lapsed, and returns all that is yet to be reported.
func (v *Verifier) takeChanges() (changes map[string]string, untilLapse time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	now := v.config.Now()
	if !now.Before(v.nextLapse) {
		v.nextLapse = now.Add(grace)
		for _, c := range v.claims {
			v.review(c, now)
		}
	}
	changes, v.changes = v.changes, make(map[string]string)
	return changes, v.nextLapse.Sub(now)
}

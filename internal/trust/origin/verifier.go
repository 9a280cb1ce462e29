// Package origin checks the origins that publishers claim. A claim holds while
// the origin's key document lists the publisher's key.
//
// Strangers choose these URLs, so fetches are guarded, cached and paced, and
// happen only in the background.
package origin

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/trust/proof"
)

// Config configures a Verifier. The zero value is safe.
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
	config Config
	guard  guard
	wake   chan struct{}

	mu       sync.Mutex
	claims   map[string]*claim // by publisher
	sites    map[string]*site  // by origin
	marks    map[string]string // the origin last reported for each verified publisher
	unsure   map[string]bool   // publishers to look at again; true to report even no change
	events   *agenda[*site]
	pacer    *pacer
	fetches  int // under way
	keysHeld int
}

type claim struct {
	publisher string
	key       proof.RawKey
	url       [sha256.Size]byte // hashed, since a stranger chooses its length
	site      *site             // nil if the claim can never hold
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
	if config.OnChange == nil {
		config.OnChange = func(string, string) {}
	}
	return &Verifier{
		config: config,
		guard:  guard,
		wake:   make(chan struct{}, 1),
		claims: make(map[string]*claim),
		sites:  make(map[string]*site),
		marks:  make(map[string]string),
		unsure: make(map[string]bool),
		events: newAgenda[*site](),
		pacer:  newPacer(),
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
	v.unsure[publisher] = old != nil || v.marks[publisher] != ""
	if origin, err := v.guard.admit(publicURL); err == nil {
		v.attach(c, origin)
	} else if publicURL != "" {
		v.config.Logger.Debug("claimed origin refused", "publisher", publisher, "error", err)
	}
	v.detach(old) // last, so that a site which both name keeps its place in the queue
	v.nudge()
}

// Drop forgets a publisher's claim. If it was verified, Run reports the loss.
func (v *Verifier) Drop(publisher string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.detach(v.claims[publisher])
	delete(v.claims, publisher)
	delete(v.unsure, publisher)
	if v.marks[publisher] != "" {
		v.unsure[publisher] = true
		v.nudge()
	}
}

// Verified returns the origin that a publisher has proved, if publicURL is still its claim, or else "".
func (v *Verifier) Verified(publisher, publicURL string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	c, mark := v.claims[publisher], v.marks[publisher]
	if c == nil || c.site == nil || c.site.origin != mark || c.url != sha256.Sum256([]byte(publicURL)) {
		return ""
	}
	return mark
}

func (v *Verifier) attach(c *claim, origin string) {
	s, known := v.sites[origin]
	if !known {
		s = &site{origin: origin, domain: domainOf(origin), claimants: make(map[*claim]struct{})}
		v.sites[origin] = s
	}
	c.site = s
	s.claimants[c] = struct{}{}
	if !known {
		v.plan(s, v.config.Now())
	}
}

func (v *Verifier) detach(c *claim) {
	if c == nil || c.site == nil {
		return
	}
	delete(c.site.claimants, c)
	if len(c.site.claimants) == 0 {
		v.plan(c.site, v.config.Now())
	}
}

func (v *Verifier) nudge() {
	select {
	case v.wake <- struct{}{}:
	default:
	}
}

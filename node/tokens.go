package node

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/skillnode/skillnode/internal/audit"
	"github.com/skillnode/skillnode/skill"
	"github.com/skillnode/skillnode/store"
)

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$`)

// Grant is what a caller may do. The zero Grant is that of a caller with no credentials.
type Grant struct {
	// Private lets the caller see private skills.
	Private bool
	// PublishPrefix, if set, lets it publish and withdraw ids that start with it.
	PublishPrefix string
	// Call lets it call skills.
	Call bool
	// Owner lets it change any id, call skills, manage tokens and the team, and read problems, the log and backups.
	Owner bool
}

// MayCall reports whether the caller may call the skills that it sees.
func (g Grant) MayCall() bool { return g.Call || g.Owner }

// MayChange reports whether the caller may publish and withdraw that id.
func (g Grant) MayChange(id string) bool {
	return g.Owner || (g.PublishPrefix != "" && strings.HasPrefix(id, g.PublishPrefix))
}

// Token describes an issued token. The node keeps only a hash of the token itself.
type Token struct {
	Name          string    `json:"name"`
	PublishPrefix string    `json:"publish,omitempty"`
	Call          bool      `json:"call,omitzero"`
	CreatedAt     time.Time `json:"created_at"`
	ExpiresAt     time.Time `json:"expires_at,omitzero"`
}

func (t Token) hasExpired(now time.Time) bool {
	return !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt)
}

// TokenTerms say what a new token may do, besides seeing private skills.
type TokenTerms struct {
	Name string
	// PublishPrefix, if not empty, lets it change the ids that start with it.
	PublishPrefix string
	// Call lets it call skills.
	Call bool
	// Expires is how long it lasts. Zero is until it is revoked.
	Expires time.Duration
}

// ownerName stands for the owner's token in the audit log. No issued token can have that name.
const ownerName = "(owner)"

type tokens struct {
	owner     string
	ownerHash [sha256.Size]byte

	changing sync.Mutex // held across the disk write, which requests must not wait for
	mu       sync.RWMutex
	// Looking up by hash leaks nothing through timing, since nobody can choose a hash.
	byHash map[[sha256.Size]byte]Token
}

func hashToken(secret string) [sha256.Size]byte { return sha256.Sum256([]byte(secret)) }

func newSecret() string { return "skn_" + strings.ToLower(rand.Text()) }

func (t *tokens) load(disk *store.Store, dir string) (err error) {
	t.owner, t.byHash = newSecret(), map[[sha256.Size]byte]Token{}
	var rows []store.Token
	if disk != nil {
		if t.owner, err = store.OwnerToken(dir, true); err != nil {
			return err
		}
		rows, err = disk.Tokens()
	}
	t.ownerHash = hashToken(t.owner)
	for _, row := range rows {
		t.byHash[row.Hash] = tokenOf(row)
	}
	return err
}

func tokenOf(row store.Token) Token {
	return Token{Name: row.Name, PublishPrefix: row.Prefix, Call: row.Call, CreatedAt: row.CreatedAt, ExpiresAt: row.ExpiresAt}
}

// A tokenID tells a token from a later one of the same name. The owner's, and that of no token, have no hash.
type tokenID struct {
	name string
	hash [sha256.Size]byte
}

func (t *tokens) idOf(name string) tokenID {
	t.mu.RLock()
	defer t.mu.RUnlock()
	hash, _ := t.named(name)
	return tokenID{name: name, hash: hash}
}

// check fails once an issued token has ended.
func (t *tokens) check(id tokenID) error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	issued := id.name != "" && id.name != ownerName
	if _, stands := t.byHash[id.hash]; issued && !stands {
		return errors.New("its token has ended")
	}
	return nil
}

func (t *tokens) named(name string) (hash [sha256.Size]byte, ok bool) {
	for hash, token := range t.byHash {
		if token.Name == name {
			return hash, true
		}
	}
	return hash, false
}

// OwnerToken returns the token that grants everything. With a data folder it is the file named token.
func (n *Node) OwnerToken() string { return n.tokens.owner }

// Authenticate returns what a token grants, and false for a wrong, expired or revoked one.
func (n *Node) Authenticate(secret string) (Grant, bool) {
	hash := hashToken(secret)
	if hash == n.tokens.ownerHash {
		return Grant{Private: true, Owner: true}, true
	}
	n.tokens.mu.RLock()
	defer n.tokens.mu.RUnlock()
	token, ok := n.tokens.byHash[hash]
	if !ok || token.hasExpired(n.cfg.Now()) {
		return Grant{}, false
	}
	return Grant{Private: true, PublishPrefix: token.PublishPrefix, Call: token.Call}, true
}

func (in inside) TokenName(secret string) string {
	t, hash := &in.node.tokens, hashToken(secret)
	if hash == t.ownerHash {
		return ownerName
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byHash[hash].Name
}

// AddToken is IssueToken for a token that lasts, and may not call.
func (n *Node) AddToken(name, publishPrefix string) (secret string, err error) {
	return n.IssueToken(TokenTerms{Name: name, PublishPrefix: publishPrefix})
}

// IssueToken returns a new token, which cannot be read again.
func (n *Node) IssueToken(terms TokenTerms) (secret string, err error) {
	switch {
	case !tokenName.MatchString(terms.Name):
		return "", fmt.Errorf("%w: the name %.80q is not 1 to 64 letters, digits and . _ @ -", ErrBadToken, terms.Name)
	case terms.PublishPrefix != "" && skill.ValidateID(terms.PublishPrefix) != nil:
		return "", fmt.Errorf("%w: %.80q is not the start of an id, such as %q", ErrBadToken, terms.PublishPrefix, "com.example.")
	case terms.Expires < 0:
		return "", fmt.Errorf("%w: it cannot expire in the past", ErrBadToken)
	}
	n.expireTokens()
	secret, now := newSecret(), n.cfg.Now().UTC()
	row := store.Token{
		Name: terms.Name, Hash: hashToken(secret), Publish: terms.PublishPrefix != "", Prefix: terms.PublishPrefix, Call: terms.Call,
		CreatedAt: now.Truncate(time.Second),
	}
	if terms.Expires > 0 {
		row.ExpiresAt = now.Add(terms.Expires).Truncate(time.Millisecond)
	}
	err = n.changeTokens(func(t *tokens) error {
		if _, taken := t.named(row.Name); taken {
			return fmt.Errorf("%w: revoke %q first, or choose another name", ErrTokenExists, row.Name)
		}
		if n.disk != nil {
			if err := n.disk.PutToken(row); err != nil {
				return err
			}
		}
		n.log.Add(audit.Event{Event: audit.TokenAdded, Token: row.Name})
		t.mu.Lock()
		defer t.mu.Unlock()
		t.byHash[row.Hash] = tokenOf(row)
		return nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// RevokeToken ends a token and its calls, durably and at once.
func (n *Node) RevokeToken(name string) error {
	return n.changeTokens(func(t *tokens) error {
		hash, ok := t.named(name)
		if !ok {
			return fmt.Errorf("%w: no token is named %.80q", ErrNotFound, name)
		}
		return n.endToken(hash, audit.TokenRevoked)
	})
}

// expireTokens deletes the tokens whose time is over. If that fails they are refused all the same, and it is tried again.
func (n *Node) expireTokens() {
	_ = n.changeTokens(func(t *tokens) (err error) {
		for hash, token := range t.byHash {
			if token.hasExpired(n.cfg.Now()) {
				err = errors.Join(err, n.endToken(hash, audit.TokenExpired))
			}
		}
		return err
	})
}

// endToken needs tokens.changing.
func (n *Node) endToken(hash [sha256.Size]byte, why audit.Kind) error {
	t := &n.tokens
	name := t.byHash[hash].Name
	if n.disk != nil {
		if err := n.disk.DeleteToken(name); err != nil {
			return err
		}
	}
	t.mu.Lock()
	delete(t.byHash, hash)
	t.mu.Unlock()
	n.running.review()
	n.log.Add(audit.Event{Event: why, Token: name})
	return nil
}

func (n *Node) changeTokens(do func(*tokens) error) error {
	n.tokens.changing.Lock()
	defer n.tokens.changing.Unlock()
	return n.change(func() error { return do(&n.tokens) })
}

// Tokens lists the issued tokens by name.
func (n *Node) Tokens() []Token {
	n.expireTokens()
	n.tokens.mu.RLock()
	defer n.tokens.mu.RUnlock()
	return slices.SortedFunc(maps.Values(n.tokens.byHash), func(a, b Token) int { return strings.Compare(a.Name, b.Name) })
}

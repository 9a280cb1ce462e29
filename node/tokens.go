package node

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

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
	// Owner lets it change any id, manage tokens, and read problems and backups.
	Owner bool
}

// MayChange reports whether the caller may publish and withdraw that id.
func (g Grant) MayChange(id string) bool {
	return g.Owner || (g.PublishPrefix != "" && strings.HasPrefix(id, g.PublishPrefix))
}

// Token describes an issued token. The node keeps only a hash of the token itself.
type Token struct {
	Name          string    `json:"name"`
	PublishPrefix string    `json:"publish,omitempty"`
	CreatedAt     time.Time `json:"created_at"`
}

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
		t.byHash[row.Hash] = Token{Name: row.Name, PublishPrefix: row.Prefix, CreatedAt: row.CreatedAt}
	}
	return err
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

// Authenticate returns what a token grants, and false for a wrong or revoked one.
func (n *Node) Authenticate(secret string) (Grant, bool) {
	hash := hashToken(secret)
	if hash == n.tokens.ownerHash {
		return Grant{Private: true, Owner: true}, true
	}
	n.tokens.mu.RLock()
	defer n.tokens.mu.RUnlock()
	token, ok := n.tokens.byHash[hash]
	return Grant{Private: ok, PublishPrefix: token.PublishPrefix}, ok
}

// AddToken issues a token that sees private skills and, if publishPrefix is not
// empty, may change the ids that start with it. The token cannot be read again.
func (n *Node) AddToken(name, publishPrefix string) (secret string, err error) {
	if !tokenName.MatchString(name) {
		return "", fmt.Errorf("%w: the name %.80q is not 1 to 64 letters, digits and . _ @ -", ErrBadToken, name)
	}
	if publishPrefix != "" && skill.ValidateID(publishPrefix) != nil {
		return "", fmt.Errorf("%w: %.80q is not the start of an id, such as %q", ErrBadToken, publishPrefix, "com.example.")
	}
	secret = newSecret()
	row := store.Token{
		Name: name, Hash: hashToken(secret), Publish: publishPrefix != "", Prefix: publishPrefix,
		CreatedAt: n.cfg.Now().UTC().Truncate(time.Second),
	}
	err = n.changeTokens(func(t *tokens) error {
		if _, taken := t.named(name); taken {
			return fmt.Errorf("%w: revoke %q first, or choose another name", ErrTokenExists, name)
		}
		if n.disk != nil {
			if err := n.disk.PutToken(row); err != nil {
				return err
			}
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.byHash[row.Hash] = Token{Name: name, PublishPrefix: publishPrefix, CreatedAt: row.CreatedAt}
		return nil
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// RevokeToken ends a token, durably and at once.
func (n *Node) RevokeToken(name string) error {
	return n.changeTokens(func(t *tokens) error {
		hash, ok := t.named(name)
		if !ok {
			return fmt.Errorf("%w: no token is named %.80q", ErrNotFound, name)
		}
		if n.disk != nil {
			if err := n.disk.DeleteToken(name); err != nil {
				return err
			}
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.byHash, hash)
		return nil
	})
}

func (n *Node) changeTokens(do func(*tokens) error) error {
	n.tokens.changing.Lock()
	defer n.tokens.changing.Unlock()
	return n.change(func() error { return do(&n.tokens) })
}

// Tokens lists the issued tokens by name.
func (n *Node) Tokens() []Token {
	n.tokens.mu.RLock()
	defer n.tokens.mu.RUnlock()
	return slices.SortedFunc(maps.Values(n.tokens.byHash), func(a, b Token) int { return strings.Compare(a.Name, b.Name) })
}

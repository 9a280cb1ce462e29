package team

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func keyFrom(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func hostFrom(t testing.TB, seed byte) peer.ID {
	key, err := crypto.UnmarshalEd25519PrivateKey(keyFrom(seed))
	testkit.Must(t, err)
	id, err := peer.IDFromPrivateKey(key)
	testkit.Must(t, err)
	return id
}

// vectors are those of docs/reference/protocol.md.
type vectors struct {
	team                                   ed25519.PrivateKey
	host                                   peer.ID
	invitation, binding, grouping, removal *statement
	proof                                  Proof
	ticket                                 *Ticket
}

func newVectors(t testing.TB) vectors {
	v := vectors{team: keyFrom(2), host: hostFrom(t, 1)}
	member, at := keyOf(keyFrom(3)), noon.UnixMilli()
	v.invitation = sign(v.team, claim{Kind: Invitation, Member: member, At: at, Name: "laptop", Expires: noon.Add(24 * time.Hour).UnixMilli()})
	v.binding = sign(v.team, claim{Kind: Binding, Member: member, At: at, Peer: []byte(v.host)})
	v.grouping = sign(v.team, claim{Kind: Grouping, Member: member, At: at, Groups: []string{"eng"}})
	v.removal = sign(v.team, claim{Kind: Removal, Member: member, At: at})
	v.proof = prove(keyFrom(3), v.host)
	contact := peer.AddrInfo{ID: hostFrom(t, 4), Addrs: []ma.Multiaddr{ma.StringCast("/ip4/192.0.2.1/tcp/7471")}}
	v.ticket = &Ticket{team: keyOf(v.team), invitation: v.invitation, key: keyFrom(3), contacts: addressListOf([]peer.AddrInfo{contact})}
	return v
}

// The bytes are stored in data folders and specified in docs/reference/protocol.md, so they must never change.
func TestFormatVectors(t *testing.T) {
	v, r := newVectors(t), newRoster()
	for _, s := range []*statement{v.invitation, v.binding, v.grouping, v.removal} {
		r.add(s)
	}
	manual := strings.Join(strings.Fields(testkit.ReadDoc(t, "docs/reference/protocol.md")), "")
	for name, text := range map[string]string{
		"invitation": hex.EncodeToString(v.invitation.bytes), "binding": hex.EncodeToString(v.binding.bytes),
		"groups": hex.EncodeToString(v.grouping.bytes), "removal": hex.EncodeToString(v.removal.bytes),
		"root": hex.EncodeToString(r.digest.Root()), "proof": hex.EncodeToString(v.proof), "ticket": v.ticket.Text(),
	} {
		if !strings.Contains(manual, name+text) {
			t.Errorf("the manual does not have: %s %s", name, text)
		}
	}
}

func TestATicketSurvivesMailButNoCut(t *testing.T) {
	ticket := newVectors(t).ticket
	text := ticket.Text()
	parsed, err := ParseTicket(" " + text[:70] + "\r\n  " + text[70:] + "\n")
	if err != nil || !reflect.DeepEqual(parsed, ticket) {
		t.Errorf("got %+v, %v", parsed, err)
	}
	for end := len(TicketPrefix); end < len(text); end++ {
		if _, err := ParseTicket(text[:end]); !errors.Is(err, ErrCutShort) {
			t.Errorf("its first %d characters give %v", end, err)
		}
	}
	ticket.key = keyFrom(9)
	if _, err := ParseTicket(ticket.Text()); !errors.Is(err, ErrForged) {
		t.Errorf("an invitation with another's key gives %v", err)
	}
}

func FuzzTicket(f *testing.F) {
	v := newVectors(f)
	f.Add(v.ticket.Text())
	f.Add(TicketPrefix)
	f.Fuzz(func(t *testing.T, text string) {
		ticket, err := ParseTicket(text)
		if err != nil {
			return
		}
		ticket.contacts.peers()
		again, err := ParseTicket(ticket.Text())
		if err != nil || again.Text() != ticket.Text() || ticket.team == v.ticket.team && ticket.invitation.id != v.invitation.id {
			t.Errorf("took %+v, which reads back as %+v, %v", ticket, again, err)
		}
	})
}

func FuzzProof(f *testing.F) {
	v := newVectors(f)
	f.Add([]byte(v.proof), []byte(v.host))
	f.Add([]byte(v.proof), []byte(hostFrom(f, 4)))
	f.Fuzz(func(t *testing.T, proof, holder []byte) {
		key, err := Proof(proof).Check(peer.ID(holder))
		isOurs := bytes.Equal(proof, v.proof) && peer.ID(holder) == v.host
		if (err == nil && key == v.proof.Key()) != isOurs {
			t.Errorf("got %x, %v", key, err)
		}
	})
}

// Whatever a peer sends, only what the team signed counts. Whatever the team signs, the roster can read.
func FuzzRoster(f *testing.F) {
	v := newVectors(f)
	signed := map[statementID]bool{}
	for _, s := range []*statement{v.invitation, v.binding, v.grouping, v.removal} {
		signed[s.id] = true
		f.Add(s.bytes)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := verify(keyOf(v.team), data); (err == nil) != signed[idOf(data)] {
			t.Errorf("got %v", err)
		}
		s, err := decode(data)
		if err != nil {
			return
		}
		r := newRoster()
		for _, each := range []*statement{v.removal, s, v.binding, v.invitation} {
			r.add(each)
		}
		r.members(noon)
		r.isUrgent(s, nil)
		if _, err := r.judge(v.host, v.proof.Key(), noon); !errors.Is(err, ErrRemoved) {
			t.Errorf("a removed member is judged %v", err)
		}
	})
}

// statementsAbout draws statements of every kind, and of one that is unknown.
func statementsAbout(keys []Key, hosts []peer.ID) *rapid.Generator[*statement] {
	teamKey := keyFrom(2)
	return rapid.Custom(func(t *rapid.T) *statement {
		return sign(teamKey, claim{
			Kind: Kind(rapid.IntRange(1, 5).Draw(t, "kind")), Member: rapid.SampledFrom(keys).Draw(t, "member"),
			At: rapid.Int64Range(1, 3).Draw(t, "at"), Name: "m", Reusable: rapid.Bool().Draw(t, "reusable"),
			Groups: []string{rapid.SampledFrom([]string{"x", "y"}).Draw(t, "group")}, Peer: []byte(rapid.SampledFrom(hosts).Draw(t, "host")),
		})
	})
}

func TestARosterFindsEveryUrgentStatementWithoutAScan(t *testing.T) {
	statements := statementsAbout([]Key{{1}, {2}, {3}}, []peer.ID{"a", "b"})
	testkit.Check(t, func(t *rapid.T) {
		ours, theirs := newRoster(), newRoster()
		for _, s := range rapid.SliceOfN(statements, 0, 10).Draw(t, "statements") {
			ours.add(s)
			if rapid.Bool().Draw(t, "they have it") {
				theirs.add(s)
			}
		}
		if got, want := ours.countDiffering(&theirs.digest), len(ours.differing(&theirs.digest)); got != want {
			t.Fatalf("it counts %d that differ, of %d", got, want)
		}
		found := ours.urgent(&theirs.digest, []peer.ID{"a"})
		for _, s := range ours.statements {
			counts := slices.Contains(ours.entries[s.Member].counting(), s)
			want := counts && ours.differsAt(s.id, &theirs.digest) && ours.isUrgent(s, map[peer.ID]bool{"a": true})
			if got := slices.ContainsFunc(found, func(sent []byte) bool { return idOf(sent) == s.id }); got != want {
				t.Fatalf("%+v is found: %v", s.claim, got)
			}
		}
	})
}

func TestARosterSaysTheSameInAnyOrder(t *testing.T) {
	keys, hosts := []Key{{1}, {2}}, []peer.ID{"a", "b"}
	statements := statementsAbout(keys, hosts)
	testkit.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(statements, 0, 10).Draw(t, "statements")
		one, other := newRoster(), newRoster()
		for _, s := range all {
			one.add(s)
		}
		for _, s := range rapid.Permutation(append(all, all...)).Draw(t, "replayed") {
			other.add(s)
		}
		if one.digest != other.digest || len(one.differing(&other.digest)) > 0 || len(one.differing(&Digest{})) != len(one.statements) {
			t.Fatal("the digests are wrong")
		}
		for _, key := range append(keys, Key{}) {
			admitted := 0
			for _, host := range hosts {
				member, err := one.judge(host, key, noon)
				if same, sameErr := other.judge(host, key, noon); !reflect.DeepEqual(member, same) || !errors.Is(err, sameErr) {
					t.Fatalf("%+v, %v is not %+v, %v", member, err, same, sameErr)
				}
				if err == nil && one.entries[member.Key].removal != nil {
					t.Fatal("a removed member is admitted")
				}
				if err == nil && !member.Reusable && key != (Key{}) {
					admitted++
				}
			}
			if admitted > 1 {
				t.Fatal("a ticket for one host admits two")
			}
		}
	})
}

func TestTheLargestInvitationFitsAStatement(t *testing.T) {
	m, err := Load(Config{Self: hostFrom(t, 1), Now: time.Now, OnChange: func([]News) {}})
	testkit.Must(t, err)
	testkit.Must(t, m.Found("hq"))
	terms := Terms{Name: strings.Repeat("n", maxNameSize), Reusable: true, ExpiresAt: time.Now().Add(time.Hour)}
	for i := range maxGroups {
		terms.Groups = append(terms.Groups, strings.Repeat(string(rune('a'+i)), maxNameSize-1)+"-")
	}
	ticket, err := m.Invite(terms, nil)
	testkit.Must(t, err)
	_, err = ParseTicket(ticket.Text())
	testkit.Must(t, err)
}

func TestANameIsMadeFromAnyText(t *testing.T) {
	for text, want := range map[string]string{
		"Mary's MacBook.local": "Mary-s-MacBook.local", " (東京) ": "founder", "12D3KooWabc": "founder",
		strings.Repeat("x", 99): strings.Repeat("x", 64),
	} {
		testkit.WantEqual(t, text, NameFrom(text), want)
	}
}

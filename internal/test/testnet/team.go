package testnet

import (
	"context"
	"encoding/base32"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/team"
	"github.com/skillnode/skillnode/internal/tree/codec"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// Invite returns a ticket, and fails the test if that fails.
func Invite(t testing.TB, founder *node.Node, in node.Invitation) string {
	t.Helper()
	ticket, err := founder.Invite(in)
	if err != nil {
		t.Fatal(err)
	}
	return ticket.Ticket
}

// Tool returns a skill that only its own host can reach, and that is offered to those named.
func Tool(id string, access skill.Access, effect call.Effect, to ...string) *source.Skill {
	parsed, err := source.Parse(Descriptor(id, skill.Plugin, access).JSON())
	if err != nil {
		panic(err)
	}
	s := parsed[0]
	s.Native = Native(id)
	s.HostOnly = true
	s.Effect = effect
	s.OfferedTo = to
	return s
}

// Tools is a Source that can call its skills.
type Tools struct {
	Source
	Run func(ctx context.Context, id, from string, req call.Request) ([]byte, error)
}

// Call implements source.Caller.
func (t *Tools) Call(ctx context.Context, listed *source.Skill, from string, req call.Request) ([]byte, error) {
	return t.Run(ctx, listed.ID, from, req)
}

// TicketSeed returns the private key in a ticket.
func TicketSeed(t testing.TB, ticket string) []byte {
	t.Helper()
	encoded := strings.ToUpper(strings.TrimPrefix(ticket, team.TicketPrefix))
	data, err := base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(encoded)
	var members struct {
		Seed []byte `cbor:"3,keyasint"`
	}
	if err != nil || codec.Unmarshal(data[:len(data)-crc32.Size], &members) != nil || len(members.Seed) == 0 {
		t.Fatal("the ticket has no key")
	}
	return members.Seed
}

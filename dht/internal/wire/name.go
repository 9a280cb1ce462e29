package wire

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/internal/tree"
)

// namePrefix starts a protocol that carries nothing. A node lists it in identify, with the name that its
// operator gave it. Unlike the agent string, a protocol can be taken back when the node founds a team.
const namePrefix = "/skillnode/name/"

// SetName tells anyone who connects a name, or with "" none.
func (t *Transport) SetName(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.nameProtocol != "" {
		t.host.RemoveStreamHandler(t.nameProtocol)
		t.nameProtocol = ""
	}
	if name != "" {
		t.nameProtocol = protocol.ID(namePrefix + url.PathEscape(name))
		t.host.SetStreamHandler(t.nameProtocol, refuse)
	}
}

func refuse(raw network.Stream) { _ = raw.Reset() }

// Name returns the name that the peer of a connection has proved, or else its GivenName.
func (t *Transport) Name(c network.Conn) string {
	return cmp.Or(t.gate.Name(c), t.GivenName(c.RemotePeer()))
}

// GivenName returns the name that a peer tells anyone, or "".
func (t *Transport) GivenName(id peer.ID) string {
	protocols, _ := t.host.Peerstore().GetProtocols(id) // none until the peer has identified itself
	for _, p := range protocols {
		if escaped, isName := strings.CutPrefix(string(p), namePrefix); isName {
			if name, err := url.PathUnescape(escaped); err == nil && len(name) <= tree.MaxNameSize {
				return strings.ToValidUTF8(name, "")
			}
		}
	}
	return ""
}

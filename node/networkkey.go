package node

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/libp2p/go-libp2p/core/pnet"

	"github.com/skillnode/skillnode/skill"
)

// NewNetworkKey returns a random key for Config.NetworkKey, in libp2p's swarm key format.
func NewNetworkKey() []byte {
	var key [32]byte
	rand.Read(key[:])
	return fmt.Appendf(nil, "/key/swarm/psk/1.0.0/\n/base16/\n%x\n", key)
}

func (s *settings) parseNetworkKey() error {
	if s.NetworkKey == nil {
		return nil
	}
	text, err := skill.Text(s.NetworkKey)
	if err == nil {
		s.networkKey, err = pnet.DecodeV1PSK(bytes.NewReader(bytes.Join(bytes.Fields(text), []byte("\n"))))
	}
	if err != nil { // the cause could quote the key
		return errors.New("not a network key; make one with `skillnode keygen`")
	}
	return nil
}

// Package calls carries calls to their publishers, and the results back. A stream
// has one call at a time, and is used again for the next. Resetting it cancels its call.
package calls

import (
	"context"
	"strings"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/skillnode/skillnode/dht/internal/wire"
	"github.com/skillnode/skillnode/node/call"
)

// Protocol is specified in docs/reference/protocol.md.
const Protocol protocol.ID = "/skillnode/call/1.0.0"

const (
	maxRequestSize = call.MaxArguments + wire.MaxMessageSize
	maxReplySize   = 1 << 20 // a server's error may be long
	// maxText bounds the message of a failure or of progress.
	maxText = 8 << 10
)

// Runner runs a peer's call, if the peer may make it.
type Runner func(ctx context.Context, from peer.ID, id string, req call.Request) ([]byte, *call.Error)

type request struct {
	ID             string `cbor:"1,keyasint"`
	Pin            string `cbor:"2,keyasint"`
	Arguments      []byte `cbor:"3,keyasint,omitempty"`
	ReadOnly       bool   `cbor:"4,keyasint,omitempty"`
	WantsProgress  bool   `cbor:"5,keyasint,omitempty"`
	Capabilities   []byte `cbor:"6,keyasint,omitempty"`
	InputResponses []byte `cbor:"7,keyasint,omitempty"`
	RequestState   []byte `cbor:"8,keyasint,omitempty"`
}

func requestOf(id string, req call.Request) request {
	return request{
		ID: id, Pin: req.Pin, Arguments: req.Arguments, ReadOnly: req.ReadOnly, WantsProgress: req.OnProgress != nil,
		Capabilities: req.Capabilities, InputResponses: req.InputResponses, RequestState: []byte(req.RequestState),
	}
}

func (r request) local() call.Request {
	return call.Request{
		Pin: r.Pin, Arguments: r.Arguments, ReadOnly: r.ReadOnly,
		Capabilities: r.Capabilities, InputResponses: r.InputResponses, RequestState: string(r.RequestState),
	}
}

// A reply is progress, or a failure, or with neither says that the next frame is the result.
type reply struct {
	Progress *progress `cbor:"1,keyasint,omitempty"`
	Failure  *failure  `cbor:"2,keyasint,omitempty"`
}

type progress struct {
	Progress float64 `cbor:"1,keyasint"`
	Total    float64 `cbor:"2,keyasint,omitempty"`
	Message  string  `cbor:"3,keyasint,omitempty"`
}

type failure struct {
	Reason  call.Reason  `cbor:"1,keyasint"`
	Outcome call.Outcome `cbor:"2,keyasint"`
	Message string       `cbor:"3,keyasint"`
	RPC     []byte       `cbor:"4,keyasint,omitempty"`
}

func shorten(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxText)], "") }

package mcpserver

import (
	"context"
	"crypto/rand"
	"net/http"
)

// SessionHeader tells one client's request ids from another's, so that a cancellation in the revisions
// before 2026 finds its request. Nothing is stored under a session, so one outlasts a restart.
const SessionHeader = "Mcp-Session-Id"

// A Post is one request of the streamable HTTP transport.
type Post struct {
	Header http.Header
	Body   []byte
	// Caller is the same for all requests of one token. It is empty for one that may not call, and so gets no session.
	Caller string
	// Notify sends a notification ahead of the answer.
	Notify func(Text)
}

// An Answer has no Text if its Post held no request.
type Answer struct {
	Status  int
	Session string // for SessionHeader, unless empty
	Text    Text
}

// Answer serves a Post. Checking Host and Origin is left to the caller, which ends ctx when the client has gone.
func (s *Server) Answer(ctx context.Context, tools Tools, p Post) Answer {
	x := exchange{tools: tools, notify: p.Notify}
	if session := p.Header.Get(SessionHeader); session != "" && p.Caller != "" {
		x.client = p.Caller + " " + session
	}
	messages, isBatch := readMessages(p.Body)
	for _, m := range messages {
		if m.fault == nil {
			m.fault = checkHeaders(p.Header, m, tools)
		}
	}
	if isBatch {
		if text := s.answerBatch(ctx, messages, x); text != nil {
			return Answer{Status: http.StatusOK, Text: text}
		}
		return Answer{Status: http.StatusAccepted}
	}
	x.message = messages[0]
	ctx, end := s.begin(ctx, x)
	defer end()
	if !x.wantsAnswer() {
		return Answer{Status: http.StatusAccepted}
	}
	text, failure := s.answer(ctx, x)
	a := Answer{Status: http.StatusOK, Text: text}
	if failure != nil {
		a.Status = failure.status(x.message)
	} else if x.Method == "initialize" && p.Caller != "" {
		a.Session = rand.Text()
	}
	return a
}

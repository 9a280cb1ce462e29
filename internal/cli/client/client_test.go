package client_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const (
	id         = "team/a+b 100%"
	descriptor = `{"protocol":{"version":"1.0.0"},"id":"` + id + `","name":"Weather","version":"1.0.0","capability_type":"api",` +
		`"description":"Forecasts.","provider":{"name":"Team"},"endpoint":{"url":"https://skills.test/call","method":"GET"},` +
		`"inputs":[],"output":{"content_type":"text/plain"},"auth":{"type":"none"},"access":"private","tags":["sky"]}`
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, status int, code string) *client.Error {
	t.Helper()
	refusal, ok := errors.AsType[*client.Error](err)
	if !ok || refusal.Status != status || refusal.Code != code {
		t.Fatalf("the error is %#v, want %d %s", err, status, code)
	}
	return refusal
}

// asOwner returns a node, and the owner's client of its bridge, which is under a path and speaks TLS.
func asOwner(t *testing.T) (*node.Node, *client.Client) {
	n, err := node.Start(node.Config{DataDir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { n.Close() })
	server := httptest.NewTLSServer(http.StripPrefix("/under", httpbridge.New(n, httpbridge.Options{})))
	t.Cleanup(server.Close)
	c, err := client.New(server.URL+"/under/", n.OwnerToken()+"\n", client.WithTransport(server.Client().Transport))
	must(t, err)
	return n, c
}

func TestSkills(t *testing.T) {
	n, c := asOwner(t)
	ctx, q := t.Context(), node.Query{Type: skill.API, ID: id, Text: "weather", Tag: "sky", Publisher: n.PeerID(), Limit: 5}
	stream, err := c.Watch(ctx, q)
	must(t, err)
	defer stream.Close()
	must(t, c.Publish(ctx, id, []byte(descriptor), time.Hour))

	found, err := c.Find(ctx, q)
	must(t, err)
	if found.Total != 1 || !found.Complete {
		t.Fatalf("found %+v", found)
	}
	if s := found.At(0); s.Publisher.PeerID != n.PeerID() || s.Tags[0] != "sky" || s.DescriptorURL != c.BaseURL()+node.DescriptorPath(id) {
		t.Errorf("found %+v", s)
	}
	var raw strings.Builder
	must(t, c.FindJSON(ctx, node.Query{Verified: true}, &raw))
	if !strings.Contains(raw.String(), `"total":0`) {
		t.Errorf("verified skills: %s", &raw)
	}
	if got, err := c.Descriptor(ctx, found.At(0)); err != nil || string(got) != descriptor {
		t.Errorf("descriptor %s, error %v", got, err)
	}
	if refusal := wantRefusal(t, c.Publish(ctx, "other", []byte(descriptor), 0), 400, "VALIDATION_ERROR"); refusal.Details[0].Path != "/id" {
		t.Errorf("details %+v", refusal.Details)
	}
	must(t, c.Withdraw(ctx, id))
	_ = wantRefusal(t, c.Withdraw(ctx, id), 404, "SKILL_NOT_FOUND")

	for _, kind := range []node.EventKind{node.Added, node.Removed} {
		if event, err := stream.Next(); err != nil || event.Kind != kind || event.Skill.ID != id {
			t.Fatalf("event %+v, error %v; want %s", event, err, kind)
		}
	}
	must(t, n.Close())
	if _, err := stream.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestWatchEndsWithItsContext(t *testing.T) {
	_, c := asOwner(t)
	ctx, cancel := context.WithCancel(t.Context())
	stream, err := c.Watch(ctx, node.Query{})
	must(t, err)
	defer stream.Close()
	cancel()
	if _, err := stream.Next(); !errors.Is(err, context.Canceled) {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestOperating(t *testing.T) {
	n, c := asOwner(t)
	ctx := t.Context()
	if status, err := c.Status(ctx); err != nil || status.PeerID != n.PeerID() || status.Problems == nil {
		t.Errorf("status %+v, error %v", status, err)
	}
	var out bytes.Buffer
	if err := c.StatusJSON(ctx, &out); err != nil || !strings.Contains(out.String(), n.PeerID()) {
		t.Errorf("status %s, error %v", &out, err)
	}
	issued, err := c.IssueToken(ctx, node.TokenTerms{Name: "agent@host", PublishPrefix: "team/"})
	must(t, err)
	if grant, _ := n.Authenticate(issued.Token); grant.PublishPrefix != "team/" {
		t.Errorf("the token grants %+v", grant)
	}
	if tokens, err := c.Tokens(ctx); err != nil || len(tokens) != 1 || tokens[0].Name != "agent@host" {
		t.Errorf("tokens %+v, error %v", tokens, err)
	}
	must(t, c.RevokeToken(ctx, "agent@host"))
	if _, ok := n.Authenticate(issued.Token); ok {
		t.Error("the token outlived its revocation")
	}
	out.Reset()
	must(t, c.Backup(ctx, &out))
	_, err = tar.NewReader(&out).Next()
	must(t, err)
}

func TestServersThatAreNoBridge(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/status", http.RedirectHandler("/elsewhere", http.StatusFound))
	mux.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) { t.Error("the client followed a redirect") })
	mux.HandleFunc("/skills", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") })
	mux.HandleFunc("/backup", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, 1<<16))
		panic(http.ErrAbortHandler)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	c, err := client.New(server.URL, "token")
	must(t, err)
	_, err = c.Status(t.Context())
	if refusal := wantRefusal(t, err, 302, ""); !strings.Contains(refusal.Message, "/elsewhere") {
		t.Errorf("message %q", refusal.Message)
	}
	if _, err := c.Find(t.Context(), node.Query{}); err == nil {
		t.Error("a page passed for a list")
	}
	if c.Backup(t.Context(), io.Discard) == nil {
		t.Error("half a backup passed for a whole one")
	}
	server.Close()
	if _, err := c.Status(t.Context()); !errors.Is(err, client.ErrNoAnswer) {
		t.Errorf("with nothing listening: %v", err)
	}
}

func TestBadURLs(t *testing.T) {
	for _, url := range []string{"", "localhost:7470", "127.0.0.1:7470", "ftp://localhost", "http://", "http://localhost?a", "http://me:secret@localhost"} {
		if _, err := client.New(url, ""); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", url, err)
		}
	}
}

// canned is a transport that gives every request the same answer.
type canned struct {
	status int
	body   string
}

func (c canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.status, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func FuzzAnswer(f *testing.F) {
	f.Add(true, "retry: 1000\nid: 0\n\n: heartbeat\n\nevent: added\ndata: {\"id\":\"a\"}\n\nevent:missed\r\ndata:{}\r\n\r\n")
	f.Add(false, `{"error":{"code":"VALIDATION_ERROR","message":"no","details":[{"path":"/id"}]}}`)
	f.Add(false, `{"error":{"code":"AUTH_REQUIRED","details":{"scheme":"bearer"}}}`)
	f.Fuzz(func(t *testing.T, success bool, body string) {
		answer := canned{http.StatusOK, body}
		if !success {
			answer.status = http.StatusBadRequest
		}
		c, err := client.New("http://localhost", "", client.WithTransport(answer))
		must(t, err)
		stream, err := c.Watch(t.Context(), node.Query{})
		if _, refused := errors.AsType[*client.Error](err); refused == success {
			t.Fatalf("error %v", err)
		} else if refused {
			return
		}
		defer stream.Close()
		for events := 0; err == nil; events++ {
			if _, err = stream.Next(); events > strings.Count(body, "data") {
				t.Fatal("more events than data lines")
			}
		}
	})
}

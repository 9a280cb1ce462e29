package httpbridge

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

type follower struct {
	t     *testing.T
	lines *bufio.Reader
}

func (w *wire) follow(t *testing.T, query string, headers ...string) follower {
	r, lines := w.ask(t, "GET /events"+query, headers...).open()
	equal(t, "X-Accel-Buffering", r.want(t, 200).header.Get("X-Accel-Buffering"), "no")
	f := follower{t, lines}
	f.next("id: 0\n")
	return f
}

// next returns the text up to a blank line, and checks that it mentions each text.
func (f follower) next(mentions ...string) (block string) {
	f.t.Helper()
	for !strings.HasSuffix(block, "\n\n") {
		line, err := f.lines.ReadString('\n')
		must(f.t, err)
		block += line
	}
	reply{status: 200, body: block}.want(f.t, 200, mentions...)
	return block
}

func (f follower) wantEnd() {
	f.t.Helper()
	rest, err := io.ReadAll(f.lines)
	must(f.t, err)
	equal(f.t, "the rest of the stream", string(rest), "")
}

func TestEventsFollowTheCallersView(t *testing.T) {
	withWire(t, node.Config{Name: "Fixed"}, func(t *testing.T, s site, w *wire) {
		stranger, owner, tasks := w.follow(t, ""), w.follow(t, "", s.asOwner()), w.follow(t, "?type=task")
		s.publish(t, descriptor("secret", skill.API, skill.Private))
		s.publish(t, public("a"))
		s.publish(t, descriptor("a", skill.Task, skill.Public))
		s.publish(t, descriptor("a", skill.Task, skill.Private))

		stranger.next("id: 1\nevent: added\n", `"descriptor_url":"http://localhost/skills/a/descriptor.json"`, `"peer_id"`, `"tags"`)
		stranger.next("id: 2\nevent: changed\n")
		stranger.next("id: 3\nevent: removed\n", `"access":"public"`, `"tags":["sample","public"]`)
		tasks.next("id: 1\nevent: added\n", `"capability_type":"task"`)
		owner.next("id: 1\nevent: added\n", "secret")
		for range time.Hour / heartbeat {
			stranger.next(": heartbeat")
		}
	})
}

func TestTurningPrivateLooksLikeWithdrawing(t *testing.T) {
	withWire(t, node.Config{Name: "Fixed", Edition: skill.SignedEdition, PublicURL: publicURL}, func(t *testing.T, s site, w *wire) {
		removal := func(remove func()) string {
			s.publish(t, descriptor("a", skill.API, skill.Restricted))
			f := w.follow(t, "")
			remove()
			return f.next("removed")
		}
		equal(t, "the event",
			removal(func() { s.publish(t, descriptor("a", skill.API, skill.Private)) }),
			removal(func() { must(t, s.Withdraw("a")) }))
	})
}

func TestReadersAreToldWhatTheyMissed(t *testing.T) {
	withWire(t, node.Config{}, func(t *testing.T, s site, w *wire) {
		w.follow(t, "", "Last-Event-ID: 0").next("event: missed\ndata: {}\n")
		slow := w.follow(t, "")
		s.publish(t, many(1100, 0)...)
		synctest.Wait() // watchers hear of a change after Publish returns, and a reader that began at once might keep up
		for block := ""; !strings.Contains(block, "event: missed"); {
			block = slow.next("event: ")
		}
	})
}

func TestRevokedTokenHearsNoMore(t *testing.T) {
	withWire(t, node.Config{}, func(t *testing.T, s site, w *wire) {
		token := s.newToken(t, "reader", "")
		busy, idle := w.follow(t, "", token), w.follow(t, "?id=none", token)
		must(t, s.RevokeToken("reader"))
		s.publish(t, descriptor("secret", skill.API, skill.Private))
		busy.wantEnd()
		idle.wantEnd()
	})
}

func TestStreamsAreBoundedAndEndOnShutdown(t *testing.T) {
	withWire(t, node.Config{}, func(t *testing.T, s site, w *wire) {
		for range maxStreams {
			w.follow(t, "?id=a") // and never read again
		}
		s.get("/events").want(t, 429, "256 event streams")
		healthy := w.follow(t, "?id=none", s.asOwner())
		s.publish(t, public("a"))
		synctest.Wait()

		started, stopped := time.Now(), make(chan error)
		go func() { stopped <- w.server.Shutdown(t.Context()) }()
		healthy.wantEnd()
		must(t, <-stopped)
		if took := time.Since(started); took > 2*farewellTime {
			t.Errorf("shutting down took %v of virtual time", took)
		}
	})
}

package httpbridge

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/view"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// tooManyToKeep makes a list of just over maxPreparedSize.
func tooManyToKeep() []*skill.Descriptor { return many(maxPreparedSize/30_000+2, 30_000) }

func etagOfBytes(body []byte) string {
	sum := sha256.Sum256(body)
	return etagOf(sum[:])
}

func TestGzipAndTags(t *testing.T) {
	for name, skills := range map[string][]*skill.Descriptor{"prepared": many(20, 0), "streamed": tooManyToKeep()} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, node.Config{}, Options{})
			s.publish(t, skills...)
			plain := s.get("/skills", "Accept-Encoding: br, gzip;q=0")
			etag := plain.header.Get("ETag")
			equal(t, "the length", len(plain.list(t).Skills), len(skills))
			equal(t, "the tag", etag, etagOfBytes([]byte(plain.body)))
			equal(t, "streamed", plain.header.Get("Content-Length") == "", name == "streamed")

			packed := s.get("/skills", "Accept-Encoding: br, GZIP; q=0.5")
			equal(t, "Content-Encoding", packed.header.Get("Content-Encoding"), "gzip")
			unpacker, err := gzip.NewReader(strings.NewReader(packed.body))
			must(t, err)
			unpacked, err := io.ReadAll(unpacker)
			must(t, err)
			equal(t, "the same body", string(unpacked) == plain.body, true)

			for _, held := range []string{etag, `"other", ` + etag, strings.TrimPrefix(etag, "W/"), "*"} {
				equal(t, "the body of a 304", s.get("/skills", "If-None-Match: "+held).want(t, 304).body, "")
			}
			must(t, s.Withdraw(skills[0].ID))
			after := s.get("/skills", "If-None-Match: "+etag).want(t, 200).lacks(t, skills[0].ID)
			equal(t, "the new tag", after.header.Get("ETag"), etagOfBytes([]byte(after.body)))
			s.publish(t, skills[0])
			s.get("/skills", "If-None-Match: "+etag).want(t, 304)
		})
	}
}

func TestLargeListWithDescriptorsStreams(t *testing.T) {
	s := newSite(t, node.Config{Edition: skill.SignedEdition}, Options{})
	skills := many(maxPreparedSize/60_000+2, 30_000)
	s.publish(t, skills...)
	for range 2 {
		r := s.get("/skills", offersSigned)
		equal(t, "the number of descriptors", len(r.list(t).Descriptors), len(skills))
		equal(t, "the tag", r.header.Get("ETag"), "")
	}
}

func TestRenewalShowsOnlyWhereItsTimesDo(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		s := newSite(t, node.Config{TTL: time.Minute}, Options{})
		s.publish(t, public("a"))
		plain, expanded := s.get("/skills").header.Get("ETag"), s.get("/skills?expand=publisher").header.Get("ETag")
		time.Sleep(time.Minute)
		s.get("/skills", "If-None-Match: "+plain).want(t, 304)
		s.get("/skills?expand=publisher", "If-None-Match: "+expanded).want(t, 200)
	})
}

func TestPrivateChangeMovesNoPublicTime(t *testing.T) {
	testkit.InVirtualTime(t, func(t *testing.T) {
		s := newSite(t, node.Config{}, Options{})
		s.publish(t, public("a"))
		seen := func() string {
			time.Sleep(time.Minute)
			return s.get("/skills?expand=publisher").String() + s.get("/network").String()
		}
		before := seen()
		s.publish(t, descriptor("secret", skill.API, skill.Private))
		equal(t, "the anonymous view", seen(), before)
	})
}

// addView serves a view whose refusals are the bare message.
func (s site) addView(path string, render view.Func) {
	b := s.bridge()
	added := &route{http.MethodGet, path, parsePattern(path), members, b.views.of(render), func(e *view.Error) any { return e.Message }}
	b.routes = slices.Insert(b.routes, 0, added)
	b.metrics.track(b.routes)
}

func TestAViewGetsAccessRulesAndCaching(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	s.publish(t, eachAccess()...)
	s.addView("/ids", func(_ context.Context, r *view.NodeReader, _ view.Request) (view.Document, error) {
		return view.Document{ContentType: "text/plain", Write: func(ctx context.Context, w io.Writer) (bool, error) {
			found, err := r.Find(ctx, node.Query{Private: true})
			for s := range found.All() {
				fmt.Fprintln(w, s.ID)
			}
			return true, err
		}}, nil
	})
	s.get("/ids", s.asOwner()).want(t, 200, "private")
	anonymous := s.get("/ids").want(t, 200, "public").lacks(t, "private")
	equal(t, "Content-Type", anonymous.header.Get("Content-Type"), "text/plain")
	held := "If-None-Match: " + anonymous.header.Get("ETag")
	s.get("/ids", held).want(t, 304)
	must(t, s.Withdraw("public"))
	s.get("/ids", held).want(t, 200).lacks(t, "public")
	refused := s.get("/ids", bearer("wrong"))
	equal(t, "the status", refused.status, 401)
	equal(t, "the body", decode[string](t, refused), errWrongToken.Message)
}

func TestAStreamedListThatChangedHasNoTag(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	writes := 0
	s.addView("/changing", func(context.Context, *view.NodeReader, view.Request) (view.Document, error) {
		return view.Document{Write: func(_ context.Context, w io.Writer) (bool, error) {
			writes++
			s.publish(t, public(fmt.Sprint("skill-", writes)))
			_, err := w.Write(bytes.Repeat([]byte{byte(writes)}, maxPreparedSize+1))
			return true, err
		}}, nil
	})
	equal(t, "the tag", s.get("/changing").want(t, 200).header.Get("ETag"), "")
}

func TestOneListIsMadeForManyCallers(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	var made atomic.Int32
	s.addView("/counted", func(context.Context, *view.NodeReader, view.Request) (view.Document, error) {
		return view.Document{Write: func(_ context.Context, w io.Writer) (bool, error) {
			made.Add(1)
			_, err := io.WriteString(w, "[]")
			return true, err
		}}, nil
	})
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if r := s.get("/counted"); r.body != "[]" {
				t.Error(r)
			}
		})
	}
	callers.Wait()
	equal(t, "the lists made", made.Load(), 1)
}

func TestWritersReadTheirOwnChanges(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for round := range 25 {
				id := fmt.Sprintf("skill-%d-%d.", writer, round)
				s.do(http.MethodPut, skillPath(id), string(public(id).JSON()), s.asOwner())
				listed := strings.Contains(s.get("/skills").body, id)
				s.do(http.MethodDelete, skillPath(id), "", s.asOwner())
				if lingers := strings.Contains(s.get("/skills").body, id); !listed || lingers {
					t.Errorf("%s: listed after PUT %v, after DELETE %v", id, listed, lingers)
				}
			}
		})
	}
	writers.Wait()
}

func TestPreparedAnswersAreBounded(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	s.publish(t, many(20, 0)...)
	const budget = 100 << 10
	p := newPrepared(budget)
	s.bridge().views.prepared = p
	for i := range 300 {
		s.get(fmt.Sprintf("http://127.0.0.1:%d/skills?limit=%d", 1000+i, 1+i%30)).want(t, 200)
		s.get(fmt.Sprintf("/skills?id=%0*d", 50*i, i)).want(t, 200)
		held := 0
		for _, key := range p.answers.Keys() {
			a, _ := p.answers.Peek(key)
			held += cost(key, a)
		}
		if held == 0 || held > budget || held != budget-p.free {
			t.Fatalf("it holds %d bytes of %d, and counts %d as free", held, budget, p.free)
		}
	}
}

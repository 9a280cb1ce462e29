package httpbridge

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

// tooManyToKeep makes a list of just over maxPreparedSize.
func tooManyToKeep() []*skill.Descriptor { return many(maxPreparedSize/30_000+2, 30_000) }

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
		view := func() string {
			time.Sleep(time.Minute)
			return s.get("/skills?expand=publisher").String() + s.get("/network").String()
		}
		before := view()
		s.publish(t, descriptor("secret", skill.API, skill.Private))
		equal(t, "the anonymous view", view(), before)
	})
}

func TestOneListIsMadeForManyCallers(t *testing.T) {
	s := newSite(t, node.Config{}, Options{})
	var made atomic.Int32
	parse := func(c *call, query string) (list, error) {
		l, err := s.bridge().parseRegistry(c, query)
		return list{snapshot: func(complete bool) (snapshot, error) {
			made.Add(1)
			return l.snapshot(complete)
		}}, err
	}
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			if err := s.bridge().sendList(&call{w: newDiscard(), r: newRequest(http.MethodGet, "/", "")}, "", parse); err != nil {
				t.Error(err)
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
	s.bridge().prepared = p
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

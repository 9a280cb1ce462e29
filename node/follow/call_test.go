package follow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/source"
)

// commandEntry runs this test binary as a server of that kind.
func commandEntry(t testing.TB, kind, more string) string {
	self, err := os.Executable()
	testkit.Must(t, err)
	return fmt.Sprintf(`"harbour": {"command": %q, "env": {%q: %q} %s}`, self, testmcp.Variable, kind, more)
}

func command(t testing.TB, kind string) string {
	return save(t, t.TempDir(), "mcp.json", `{"mcpServers": {%s}}`, commandEntry(t, kind, ""))
}

func offerAll(t testing.TB, from ...string) *recording {
	return recordWith(t, Config{From: from, Interval: never, AllowCalls: true}, memory{})
}

// onEveryTransport runs a test with an offered testmcp.Callable.
func onEveryTransport(t *testing.T, test func(t *testing.T, r *recording)) {
	for name, transport := range testmcp.Transports() {
		t.Run(name, func(t *testing.T) { test(t, offerAll(t, testmcp.Serve(t, transport(testmcp.Callable())))) })
	}
	for _, kind := range []string{"callable", "older"} {
		t.Run(kind, func(t *testing.T) { test(t, offerAll(t, command(t, kind))) })
	}
}

// skill waits until one of that name is published.
func (r *recording) skill(name string) (found *source.Skill) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		last := r.last()
		i := slices.IndexFunc(last.Skills, func(s *source.Skill) bool { return s.Name == name })
		if i < 0 {
			return fmt.Errorf("%s is not published: %v", name, last.Problems)
		}
		found = last.Skills[i]
		return nil
	})
	return found
}

func (r *recording) try(listed *source.Skill, arguments string) (string, error) {
	result, err := r.Call(r.t.Context(), listed, "ann", call.Request{Arguments: []byte(arguments)})
	return string(result), err
}

func (r *recording) result(name, arguments string) string {
	r.t.Helper()
	result, err := r.try(r.skill(name), arguments)
	must(r.t, err)
	return result
}

func (r *recording) awaitLook(words string) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		if got := r.result("look", ""); !strings.Contains(got, words) {
			return errors.New(got)
		}
		return nil
	})
}

func (r *recording) pid() int {
	pid, _ := strconv.Atoi(regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(r.result("look", ""))[1])
	return pid
}

func wantFailure(t *testing.T, err error, reason call.Reason, outcome call.Outcome) call.Error {
	t.Helper()
	failure, ok := errors.AsType[*call.Error](err)
	if !ok || failure.Reason != reason || failure.Outcome != outcome {
		t.Fatalf("got %#v, want %s and %s", err, reason, outcome)
	}
	return *failure
}

func TestCallsPassWhole(t *testing.T) {
	onEveryTransport(t, func(t *testing.T, r *recording) {
		echo := r.skill("echo")
		var calls errgroup.Group
		for i := range 32 {
			calls.Go(func() error {
				result, err := r.try(echo, fmt.Sprintf("{\"region\":\"Süd\",\n\"n\":90071992547409930%02d}", i))
				if err == nil && !strings.Contains(result, fmt.Sprintf(`{"region":"Süd","n":90071992547409930%02d}`, i)) {
					err = fmt.Errorf("call %d got %s", i, result)
				}
				return err
			})
		}
		must(t, calls.Wait())
		for _, none := range []string{"", "null"} {
			testkit.WantMention(t, r.result("echo", none), `"structuredContent":{}`)
		}
		for _, bad := range []string{`[]`, `{},"name":"exit"`, `{"a":1,"a":2}`, `{`} {
			_, err := r.try(echo, bad)
			wantFailure(t, err, call.BadRequest, call.NotRun)
		}
		_, err := r.try(r.skill("fail"), "")
		testkit.WantMention(t, string(wantFailure(t, err, call.ServerError, call.MayHaveRun).RPC), "no such berth", "9007199254740993")
	})
}

func TestProgressAndCancellationPassAndASlowCallerDelaysNoOther(t *testing.T) {
	onEveryTransport(t, func(t *testing.T, r *recording) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		hang, stuck, failed := r.skill("hang"), make(chan struct{}, 1000), make(chan error, 1)
		go func() {
			_, err := r.Call(ctx, hang, "ann", call.Request{Arguments: []byte(`{"n":400}`), OnProgress: func(call.Progress) {
				stuck <- struct{}{}
				<-ctx.Done()
			}})
			failed <- err
		}()
		<-stuck
		var got []float64
		onProgress := func(p call.Progress) { got = append(got, p.Progress/p.Total) }
		_, err := r.Call(t.Context(), r.skill("count"), "bob", call.Request{Arguments: []byte(`{"n":4}`), OnProgress: onProgress})
		must(t, err)
		testkit.WantEqual(t, "progress", got, []float64{0.25, 0.5, 0.75, 1})
		cancel()
		wantFailure(t, <-failed, call.Cancelled, call.MayHaveRun)
		r.awaitLook("begun=1 ended=1")
	})
}

func TestRequestsForInputPass(t *testing.T) {
	for _, from := range []string{command(t, "callable"), testmcp.Serve(t, testmcp.Transports()["stateless"](testmcp.Callable()))} {
		r := offerAll(t, from)
		req := call.Request{Capabilities: []byte(`{"elicitation":{"form":{}},"experimental":{"x":{}}}`)}
		result, err := r.Call(t.Context(), r.skill("ask"), "ann", req)
		must(t, err)
		testkit.WantMention(t, string(result), "input_required", "Which berth?", `"requestState":"asked"`)
		req.InputResponses, req.RequestState = []byte(`{"berth":{"action":"accept","content":{"at":"quay"}}}`), "asked"
		result, err = r.Call(t.Context(), r.skill("ask"), "ann", req)
		must(t, err)
		testkit.WantMention(t, string(result), `["asked"`, "quay", `{"elicitation":{"form":{}}}]`)
	}
}

func TestAnAnnouncedChangeRefusesTheOldDefinition(t *testing.T) {
	testkit.Slow(t)
	onEveryTransport(t, func(t *testing.T, r *recording) {
		old := r.skill("echo")
		r.result("reword", "")
		testkit.Eventually(t, func() error {
			if r.skill("echo").Equal(old) {
				return errors.New("it is as it was")
			}
			return nil
		})
		_, err := r.try(old, "")
		wantFailure(t, err, call.Changed, call.NotRun)
		r.result("echo", "")
	})
}

func TestARestartedServerIsListedAgainBeforeACall(t *testing.T) {
	for _, name := range []string{"sessions", "sse"} {
		t.Run(name, func(t *testing.T) {
			transport := testmcp.Transports()[name]
			h := newHost(t, transport(testmcp.Callable()))
			r := offerAll(t, h.url)
			echo := r.skill("echo")
			r.result("echo", "")
			h.set(transport(testmcp.Callable()))
			r.result("echo", "")

			changed := testmcp.Callable()
			testmcp.Add(changed, "echo")
			h.set(transport(changed))
			_, err := r.try(echo, "")
			wantFailure(t, err, call.Changed, call.NotRun)
		})
	}
}

func TestOnlyAReadOnlyCallIsRepeated(t *testing.T) {
	server := testmcp.Transports()["stateless"](testmcp.Callable())
	var calls, cuts atomic.Int32
	r := offerAll(t, testmcp.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Mcp-Method") == "tools/call" {
			calls.Add(1)
			if cuts.Swap(0) > 0 {
				panic(http.ErrAbortHandler)
			}
		}
		server.ServeHTTP(w, req)
	}))+"/mcp?key=s3cret-Zq81")
	cuts.Store(1)
	_, err := r.try(r.skill("echo"), "")
	testkit.WantEqual(t, "message", wantFailure(t, err, call.Unavailable, call.MayHaveRun).Message, "the server went away without an answer")
	testkit.WantEqual(t, "calls", calls.Load(), 1)
	cuts.Store(1)
	r.result("look", "")
	testkit.WantEqual(t, "calls", calls.Load(), 3)
}

func TestARefusalInASoundSessionIsNotRepeated(t *testing.T) {
	server := testmcp.Transports()["stateless"](testmcp.Callable())
	var calls atomic.Int32
	r := offerAll(t, testmcp.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Mcp-Method") == "tools/call" {
			calls.Add(1)
			http.Error(w, "no", http.StatusBadRequest)
			return
		}
		server.ServeHTTP(w, req)
	}))+"/mcp")
	_, err := r.try(r.skill("echo"), "")
	wantFailure(t, err, call.Unavailable, call.NotRun)
	testkit.WantEqual(t, "calls", calls.Load(), 1)
}

func TestAnOfferedCommandIsKeptRestartedAndStopped(t *testing.T) {
	testkit.Slow(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	r := offerAll(t, command(t, "callable"))
	first := r.pid()
	testkit.WantMention(t, r.result("look", ""), "looks=2")
	_, err := r.try(r.skill("exit"), "")
	wantFailure(t, err, call.Unavailable, call.MayHaveRun)
	r.result("echo", "")
	second := r.pid()
	if second == first {
		t.Error("it is the same process")
	}

	hang, failed := r.skill("hang"), make(chan error)
	go func() {
		_, err := r.try(hang, "")
		failed <- err
	}()
	r.awaitLook("begun=1")
	r.stop()
	wantFailure(t, <-failed, call.Unavailable, call.MayHaveRun)
	_, err = r.try(hang, "")
	wantFailure(t, err, call.Unavailable, call.NotRun)
	if p, err := os.FindProcess(second); err == nil && p.Kill() == nil {
		t.Error("the command still ran")
	}
}

func TestARememberedListingIsCheckedAgainstTheServer(t *testing.T) {
	h := newHost(t, testmcp.Streamable(testmcp.Callable()))
	r := offerAll(t, h.url)
	r.skill("echo")
	r.stop()
	changed := testmcp.Callable()
	testmcp.Add(changed, "echo")
	h.set(testmcp.Streamable(changed))
	r = r.restart()
	remembered := map[string]*source.Skill{}
	for _, s := range r.all()[0].Skills {
		remembered[s.Name] = s
	}
	_, err := r.try(remembered["echo"], "")
	wantFailure(t, err, call.Changed, call.NotRun)
	_, err = r.try(remembered["look"], "")
	must(t, err)
}

func TestLargeResults(t *testing.T) {
	testkit.Slow(t)
	r := offerAll(t, command(t, "trivial"))
	large := r.skill("large")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	result, err := r.Call(t.Context(), large, "ann", call.Request{Arguments: fmt.Appendf(nil, `{"n":%d}`, 16<<20)})
	runtime.ReadMemStats(&after)
	must(t, err)
	if grown := after.TotalAlloc - before.TotalAlloc; len(result) < 16<<20 || grown > 35<<20 { // its blocks, and their join
		t.Errorf("a result of %d bytes took %d", len(result), grown)
	}
	testkit.WantEqual(t, "size", len(r.result("large", fmt.Sprintf(`{"n":%d}`, call.MaxResult-len(result)+16<<20))), call.MaxResult)
	for _, n := range []int{call.MaxResult, 65 << 20} {
		_, err := r.try(large, fmt.Sprintf(`{"n":%d}`, n))
		wantFailure(t, err, call.TooLarge, call.Ran)
	}
	testkit.WantEqual(t, "result", r.result("large", `{"n":1}`), `{"content":[{"type":"text","text":"x"}], "novel":1e400}`)

	for _, transport := range testmcp.Transports() {
		r := offerAll(t, testmcp.Serve(t, transport(testmcp.Callable())))
		testkit.WantEqual(t, "size", strings.Count(r.result("large", `{"n":3000000}`), "xxxx"), 750_000)
	}
}

func TestOfferedCommandsHoldNoSlot(t *testing.T) {
	r := offerAll(t, command(t, "trivial"))
	r.result("large", "")
	testkit.WantEqual(t, "slots taken", len(r.slots.running)+len(r.slots.starting), 0)
}

func BenchmarkCall(b *testing.B) {
	r := offerAll(b, command(b, "trivial"))
	large, req := r.skill("large"), call.Request{Arguments: []byte(`{"n":20}`)}
	once := func(b *testing.B) {
		if _, err := r.Call(b.Context(), large, "ann", req); err != nil {
			b.Error(err)
		}
	}
	b.Run("sequential", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			once(b)
		}
	})
	b.Run("16 callers", func(b *testing.B) {
		b.SetParallelism(max(1, 16/runtime.GOMAXPROCS(0)))
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				once(b)
			}
		})
	})
}

func TestACheckThatTimesOutBehindACallEndsNeither(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	server, timedOut := testmcp.Streamable(testmcp.Callable()), make(chan struct{}, 100)
	var isBusy atomic.Bool
	var sessions atomic.Int32
	url := testmcp.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case bytes.Contains(body, []byte(`"initialize"`)):
			sessions.Add(1)
		case bytes.Contains(body, []byte(`"echo"`)): // it lasts until two checks have been given up
			isBusy.Store(true)
			<-timedOut
			<-timedOut
			isBusy.Store(false)
		case bytes.Contains(body, []byte("tools/list")) && isBusy.Load():
			<-req.Context().Done()
			timedOut <- struct{}{}
			return
		}
		server.ServeHTTP(w, req)
	}))
	r := recordWith(t, Config{From: []string{url}, Interval: time.Second, AllowCalls: true}, memory{})
	r.result("echo", "")
	testkit.WantEqual(t, "sessions", sessions.Load(), 1)
}

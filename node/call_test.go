package node_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/skillnode/skillnode/internal/door"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/call"
	"github.com/skillnode/skillnode/node/problem"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

// server is the source of a test's tools. It answers with the arguments, but holds "wait" until the call ends.
type server struct {
	testnet.Tools
	began, ended atomic.Int64
}

func newServer(tools ...*source.Skill) *server {
	s := &server{}
	s.Set(tools...)
	s.Run = func(ctx context.Context, id, _ string, req call.Request) ([]byte, error) {
		s.began.Add(1)
		defer s.ended.Add(1)
		if req.OnProgress != nil {
			req.OnProgress(call.Progress{Progress: 1, Total: 2, Message: "half"})
		}
		if strings.HasPrefix(id, "wait") {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return append([]byte{}, cmp.Or(string(req.Arguments), "{}")...), nil
	}
	return s
}

func (s *server) config() node.Config { return node.Config{Sources: []source.Source{s}} }

func tool(id string, to ...string) *source.Skill { return testnet.Tool(id, skill.Public, "", to...) }

func wantFailure(t testing.TB, err error, reason call.Reason, outcome call.Outcome) {
	t.Helper()
	if failure, ok := errors.AsType[*call.Error](err); !ok || failure.Reason != reason || failure.Outcome != outcome {
		t.Errorf("got %#v, want %s and %s", err, reason, outcome)
	}
}

func callID(t testing.TB, n *node.Node, id string) error {
	_, err := n.Call(t.Context(), node.Ref{ID: id, Private: true}, call.Request{})
	return err
}

// begin makes a call in the background, and returns once it has got as far as it can.
func (c *crew) begin(m *testnet.Machine, id string) <-chan error {
	done := make(chan error, 1)
	go func() { done <- callID(c, m.Node, id) }()
	time.Sleep(5 * time.Second)
	return done
}

func TestACallArrivesWhole(t *testing.T) {
	tools := newServer(tool("echo", call.Everyone))
	cfg := tools.config()
	cfg.NetworkKey = node.NewNetworkKey()
	publisher := testnet.Start(t, cfg)
	large := fmt.Appendf(nil, `{"n": 12345678901234567890, "unknown": %q}`, strings.Repeat("x", call.MaxArguments-100))
	for _, role := range []node.Config{{}, {Light: true}, {Client: true}} {
		role.NetworkKey = cfg.NetworkKey
		n := testnet.Start(t, role, publisher)
		testkit.Eventually(t, func() error { return callID(t, n, "echo") })
		var reports []call.Progress
		req := call.Request{Arguments: large, OnProgress: func(p call.Progress) { reports = append(reports, p) }}
		result, err := n.Call(t.Context(), node.Ref{ID: "echo"}, req)
		if err != nil || !bytes.Equal(result, large) {
			t.Errorf("got %d bytes, %v", len(result), err)
		}
		testkit.WantEqual(t, "the progress", reports, []call.Progress{{Progress: 1, Total: 2, Message: "half"}})
		if s, err := n.Get(node.Ref{ID: "echo"}); err != nil || !s.Callable || s.Publisher.OutOfReach || s.Pin == "" {
			t.Errorf("it is listed as %+v, %v", s, err)
		}
	}
}

func TestAnOpenNetworkServesNoPeer(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		tools := newServer(tool("echo", call.Everyone))
		publisher := mock.Add(tools.config())
		other := mock.Add(node.Config{}, publisher)
		testnet.AwaitAll(t, mock.Running(), "echo")
		wantFailure(t, callID(t, other.Node, "echo"), call.NotOffered, call.NotRun)
		own, err := publisher.Get(node.Ref{ID: "echo"})
		must(t, err)
		wantFailure(t, other.CallUnlisted(t.Context(), publisher.ID(), "echo", call.Request{Pin: own.Pin}), call.NotOffered, call.NotRun)
		testkit.WantEqual(t, "calls run", tools.began.Load(), 0)
		must(t, callID(t, publisher.Node, "echo"))
	})
}

func TestThePublisherHoldsACallToItsTerms(t *testing.T) {
	tools := newServer(tool("write", call.Everyone), testnet.Tool("read", skill.Public, call.ReadOnly, call.Everyone))
	inTeam(t, tools.config(), func(c *crew) {
		desk := c.add("desk", node.Config{})
		must(c.T, desk.WaitReady(c.Context()))
		for _, test := range []struct {
			id     string
			req    call.Request
			reason call.Reason
		}{
			{"write", call.Request{ReadOnly: true}, call.NotReadOnly},
			{"write", call.Request{Pin: "another"}, call.Changed},
			{"write", call.Request{Arguments: []byte(`[]`)}, call.BadRequest},
			{"write", call.Request{Arguments: []byte(`"{}"`)}, call.BadRequest},
			{"write", call.Request{Arguments: []byte(`{"a": 1}, "method": "other"`)}, call.BadRequest},
			{"write", call.Request{Arguments: make([]byte, call.MaxArguments+1)}, call.TooLarge},
			{"write", call.Request{RequestState: "made.up"}, call.BadRequest},
			{"other", call.Request{}, call.NotFound},
		} {
			_, err := desk.Call(c.Context(), node.Ref{ID: test.id}, test.req)
			wantFailure(c, err, test.reason, call.NotRun)
		}
		testkit.WantEqual(c, "calls run", tools.began.Load(), 0)
		_, err := desk.Call(c.Context(), node.Ref{ID: "read"}, call.Request{ReadOnly: true, Arguments: []byte(`{"secret": "hunter2"}`)})
		must(c.T, err)
		read := node.LogQuery{ID: "read"}
		testkit.WantEqual(c, "the caller's log", eventsOf(desk.Node, read), []string{"call hq read ok"})
		testkit.WantEqual(c, "the publisher's", eventsOf(c.founder.Node, read), []string{"published read", "call_served desk read ok"})
	})
}

func TestARequestForInputIsBoundToItsCaller(t *testing.T) {
	tools := newServer(tool("ask", call.Everyone))
	tools.Run = func(_ context.Context, _, _ string, req call.Request) ([]byte, error) {
		if req.RequestState == "step.1" {
			return req.InputResponses, nil
		}
		return []byte(`{"resultType": "input_required", "requestState": "step.1", "n": 12345678901234567890}`), nil
	}
	inTeam(t, tools.config(), func(c *crew) {
		desk, other := c.add("desk", node.Config{}), c.add("other", node.Config{})
		time.Sleep(time.Second)
		result, err := desk.Call(c.Context(), node.Ref{ID: "ask"}, call.Request{})
		must(c.T, err)
		var asked struct {
			State string `json:"requestState"`
			N     uint64 `json:"n"`
		}
		must(c.T, json.Unmarshal(result, &asked))
		testkit.WantEqual(c, "the rest of the result", asked.N, 12345678901234567890)
		again := call.Request{RequestState: asked.State, InputResponses: []byte(`{"name":"given"}`)}
		_, err = other.Call(c.Context(), node.Ref{ID: "ask"}, again)
		wantFailure(c, err, call.BadRequest, call.NotRun)
		result, err = desk.Call(c.Context(), node.Ref{ID: "ask"}, again)
		must(c.T, err)
		testkit.WantEqual(c, "the result", string(result), `{"name":"given"}`)
	})
}

func TestOnlyHoldersOfOneTicketAreReplicas(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		ticket := c.invite(node.Invitation{Name: "pool", Reusable: true})
		servers := []*server{newServer(tool("files", call.Everyone)), newServer(tool("files", call.Everyone))}
		var pool []*testnet.Machine
		for _, s := range servers {
			pool = append(pool, c.host(ticket, s.config()))
			pool[len(pool)-1].Start()
		}
		time.Sleep(time.Second)
		for range 4 {
			must(c.T, callID(c, c.founder.Node, "files"))
		}
		used := slices.IndexFunc(servers, func(s *server) bool { return s.began.Load() == 4 })
		if used < 0 {
			c.Fatal("one caller's calls went to both replicas")
		}
		pool[used].Unplug()
		must(c.T, callID(c, c.founder.Node, "files"))

		c.add("desk", newServer(tool("files", call.Everyone)).config())
		time.Sleep(time.Second)
		err := callID(c, c.founder.Node, "files")
		wantFailure(c, err, call.Ambiguous, call.NotRun)
		if !strings.Contains(err.Error(), "desk, pool") {
			c.Errorf("the hosts are not named in %q", err)
		}
		_, err = c.founder.Call(c.Context(), node.Ref{ID: "files", Publisher: "desk"}, call.Request{})
		must(c.T, err)
	})
}

func TestLosingTheGrantEndsACall(t *testing.T) {
	for name, withdraw := range map[string]func(*crew, *server){
		"the offer":  func(_ *crew, s *server) { s.Set(tool("wait")) },
		"the group":  func(c *crew, _ *server) { must(c.T, c.founder.SetGroups("desk")) },
		"the member": func(c *crew, _ *server) { must(c.T, c.founder.RemoveMember("desk")) },
	} {
		t.Run(name, func(t *testing.T) {
			inTeam(t, node.Config{}, func(c *crew) {
				tools := newServer(tool("wait", "eng"))
				c.add("server", tools.config())
				desk := c.add("desk", node.Config{}, "eng")
				time.Sleep(time.Second)
				done := c.begin(desk, "wait")
				withdraw(c, tools)
				synctest.Wait()
				testkit.WantEqual(c, "calls ended", tools.ended.Load(), 1)
				if failure, ok := errors.AsType[*call.Error](<-done); !ok || failure.Outcome != call.MayHaveRun {
					c.Errorf("got %v", failure)
				}
			})
		})
	}
}

func TestOnlyAReadOnlyCallIsRepeated(t *testing.T) {
	tools := newServer(tool("wait-write", call.Everyone), testnet.Tool("wait-read", skill.Public, call.ReadOnly, call.Everyone))
	inTeam(t, tools.config(), func(c *crew) {
		desk := c.add("desk", node.Config{})
		time.Sleep(time.Second)
		cut := func() { must(c.T, desk.Host.Network().ClosePeer(c.founder.Host.ID())) }
		done := c.begin(desk, "wait-write")
		cut()
		wantFailure(c, <-done, call.Unavailable, call.MayHaveRun)
		time.Sleep(time.Minute)
		testkit.WantEqual(c, "writes begun", tools.began.Swap(0), 1)

		done = c.begin(desk, "wait-read")
		cut()
		time.Sleep(time.Minute)
		testkit.WantEqual(c, "reads begun", tools.began.Load(), 2)
		c.founder.Unplug()
		wantFailure(c, <-done, call.Unavailable, call.MayHaveRun)
		wantFailure(c, callID(c, desk.Node, "wait-write"), call.Unavailable, call.NotRun)
	})
}

func TestCallsPastTheLimitWaitTheirTurn(t *testing.T) {
	const limit = 64
	tools := newServer(tool("wait", call.Everyone), tool("echo", call.Everyone))
	inTeam(t, tools.config(), func(c *crew) {
		desk, other := c.add("desk", node.Config{}), c.add("other", node.Config{})
		time.Sleep(time.Second)
		start := func(count int, want call.Outcome) (giveUp func()) {
			ctx, cancel := context.WithCancel(c.Context())
			var callers sync.WaitGroup
			for range count {
				callers.Go(func() {
					_, err := desk.Call(ctx, node.Ref{ID: "wait"}, call.Request{})
					wantFailure(c, err, call.Cancelled, want)
				})
			}
			time.Sleep(time.Second)
			return func() {
				cancel()
				callers.Wait()
			}
		}
		giveUpRunning, giveUpWaiting := start(limit, call.MayHaveRun), start(6, call.NotRun)
		testkit.WantEqual(c, "calls begun", tools.began.Load(), limit)
		must(c.T, callID(c, other.Node, "echo"))
		giveUpWaiting()
		giveUpRunning()
		synctest.Wait()
		testkit.WantEqual(c, "calls ended", tools.ended.Load(), limit+1)
		wantFailure(c, <-c.begin(desk, "wait"), call.Cancelled, call.MayHaveRun) // after an hour
	})
}

func TestAServerThatNeverAnswersLeavesTurnsForOthers(t *testing.T) {
	const perServer, perPublisher = 64, 96
	tools := newServer(tool("wait.a", call.Everyone), tool("wait.b", call.Everyone), tool("waiting.a", call.Everyone))
	inTeam(t, tools.config(), func(c *crew) {
		desk := c.add("desk", node.Config{})
		time.Sleep(time.Second)
		ctx, cancel := context.WithCancel(c.Context())
		var callers sync.WaitGroup
		defer callers.Wait()
		defer cancel()
		start := func(id string) (begun int64) {
			for range perServer {
				callers.Go(func() { _, _ = desk.Call(ctx, node.Ref{ID: id}, call.Request{}) }) // it is cancelled
			}
			time.Sleep(time.Second)
			return tools.began.Load()
		}
		testkit.WantEqual(c, "calls begun", start("wait.a"), perServer)
		testkit.WantEqual(c, "with another tool of that server", start("wait.b"), perServer)
		testkit.WantEqual(c, "with another server", start("waiting.a"), perPublisher)
	})
}

func TestACallerThatIsSlowToTakeProgressHoldsNoTurn(t *testing.T) {
	const callCount = 100
	tools := newServer(tool("echo", call.Everyone))
	inTeam(t, tools.config(), func(c *crew) {
		desk := c.add("desk", node.Config{})
		time.Sleep(time.Second)
		taken := make(chan struct{})
		var callers sync.WaitGroup
		defer callers.Wait()
		defer close(taken)
		for range callCount {
			callers.Go(func() {
				if _, err := desk.Call(c.Context(), node.Ref{ID: "echo"}, call.Request{OnProgress: func(call.Progress) { <-taken }}); err != nil {
					c.Error(err)
				}
			})
		}
		time.Sleep(time.Second)
		testkit.WantEqual(c, "calls begun", tools.began.Load(), callCount)
	})
}

func TestANodeThatWasOffAsksOthersBeforeItServes(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		tools := newServer(tool("echo", call.Everyone))
		publisher, laptop := c.add("server", tools.config()), c.add("laptop", node.Config{})
		time.Sleep(time.Minute)
		publisher.Stop()
		c.mock.Partition(laptop)
		must(c.T, c.founder.RemoveMember("laptop"))
		c.founder.Stop()
		c.founder.Start() // so that it is the publisher that must call

		c.mock.SetLatency(publisher, c.founder, 200*time.Millisecond)
		c.mock.Separate(laptop, c.founder)
		c.mock.Partition()
		publisher.Start()
		if err := callID(c, laptop.Node, "echo"); err == nil || tools.began.Load() > 0 {
			c.Errorf("a removed member was served: %v", err)
		}
		testkit.WantEqual(c, "the member", stateOf(c, publisher.Node, "laptop"), []node.MemberState{node.MemberRemoved})
	})
}

func TestANodeThatWasOffAsksOthersBeforeItCalls(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		tools := newServer(tool("echo", call.Everyone))
		publisher, laptop := c.add("server", tools.config()), c.add("laptop", node.Config{})
		time.Sleep(time.Minute)
		laptop.Stop()
		c.mock.Partition(publisher)
		must(c.T, c.founder.RemoveMember("server"))
		c.founder.Stop()
		c.founder.Start()

		c.mock.SetLatency(laptop, c.founder, 200*time.Millisecond)
		c.mock.Separate(publisher, c.founder)
		c.mock.Partition()
		laptop.Start()
		wantFailure(c.T, callID(c, laptop.Node, "echo"), call.Unavailable, call.NotRun)
		testkit.WantEqual(c, "calls that it got", eventsOf(publisher.Node, node.LogQuery{ID: "echo", Member: "laptop"}), nil)
	})
}

// The callers here send what their own node would refuse to, so it is the publisher that is tested.
func TestNoCallRunsWithoutAGrant(t *testing.T) {
	names, groups := []string{"ann", "bob", "ci"}, []string{"eng", "ops"}
	someOf := func(rt *rapid.T, label string, from ...string) []string {
		return rapid.SliceOfDistinct(rapid.SampledFrom(from), rapid.ID).Draw(rt, label)
	}
	tools, sharedWith := newServer(), []string{"ann", "ops"}
	cfg := tools.config()
	cfg.ShareWith = sharedWith
	publisher := testnet.Start(t, cfg)
	callers := map[string]*node.Node{}
	for _, name := range names {
		callers[name] = testnet.Start(t, node.Config{Join: testnet.Invite(t, publisher, node.Invitation{Name: name, Reusable: name == "ci"})})
	}
	testkit.Check(t, func(rt *rapid.T) {
		to := someOf(rt, "offered to", slices.Concat(names, groups, []string{call.Everyone})...)
		access := rapid.SampledFrom([]skill.Access{skill.Public, skill.Restricted, skill.Private}).Draw(rt, "access")
		effect := rapid.SampledFrom([]call.Effect{"", call.ReadOnly, call.Destructive}).Draw(rt, "effect")
		name, own := rapid.SampledFrom(names).Draw(rt, "caller"), someOf(rt, "groups", groups...)
		req := call.Request{ReadOnly: rapid.Bool().Draw(rt, "read only")}
		tools.Set(testnet.Tool("tool", access, effect, to...))
		testkit.Must(t, publisher.SetGroups(name, own...))
		listed, err := publisher.Get(node.Ref{ID: "tool", Publisher: publisher.PeerID(), Private: true})
		testkit.Must(t, err)
		req.Pin = listed.Pin

		isCaller := func(text string) bool { return text == name || slices.Contains(own, text) }
		sees := access != skill.Private || slices.ContainsFunc(sharedWith, isCaller)
		terms := !req.ReadOnly || effect == call.ReadOnly
		granted := sees && terms && (slices.Contains(to, call.Everyone) || slices.ContainsFunc(to, isCaller))
		before := tools.began.Load()
		err = callers[name].CallUnlisted(t.Context(), publisher.PeerID(), "tool", req)
		if ran := tools.began.Load() > before; ran != granted || (err == nil) != granted {
			rt.Fatalf("it ran: %v, with %v", ran, err)
		}
		if want := fmt.Sprint(callers[name].CallUnlisted(t.Context(), publisher.PeerID(), "none", req)); !sees &&
			err.Error() != strings.Replace(want, "none", "tool", 1) {
			rt.Fatalf("a private skill is refused with %q, and a missing one with %q", err, want)
		}

		private := rapid.Bool().Draw(rt, "own caller sees private skills")
		_, err = publisher.Call(t.Context(), node.Ref{ID: "tool", Private: private}, req)
		if granted := len(to) > 0 && terms && (private || access != skill.Private); (err == nil) != granted {
			rt.Fatalf("the node's own call ended in %v", err)
		}
	})
}

func TestACallNeedsItsTokenFromStartToEnd(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		tools := newServer(tool("wait", call.Everyone))
		m := mock.Add(tools.config())
		_, err := m.IssueToken(node.TokenTerms{Name: "agent", Call: true})
		must(t, err)
		callAsAgent := func() error {
			_, err := door.Of(m.Node).Call(t.Context(), node.Ref{ID: "wait"}, call.Request{}, "agent")
			return err
		}
		time.AfterFunc(time.Second, func() { must(t, m.RevokeToken("agent")) })
		wantFailure(t, callAsAgent(), call.Cancelled, call.MayHaveRun)
		wantFailure(t, callAsAgent(), call.Cancelled, call.NotRun)
		testkit.WantEqual(t, "calls run", tools.began.Load(), 1)
	})
}

func TestATokenIsNotTheCallerThatHadItsName(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, mock *testnet.Mock) {
		tools := newServer(tool("who", call.Everyone))
		var callers []string
		tools.Run = func(_ context.Context, _, from string, _ call.Request) ([]byte, error) {
			callers = append(callers, from)
			return []byte("{}"), nil
		}
		m := mock.Add(tools.config())
		for range 2 {
			_, err := m.IssueToken(node.TokenTerms{Name: "agent", Call: true})
			must(t, err)
			for range 2 {
				_, err = door.Of(m.Node).Call(t.Context(), node.Ref{ID: "who"}, call.Request{}, "agent")
				must(t, err)
			}
			must(t, m.RevokeToken("agent"))
		}
		if callers[0] != callers[1] || callers[1] == callers[2] || callers[2] != callers[3] {
			t.Errorf("two tokens that each called twice were %q", callers)
		}
	})
}

func TestAnOfferToNobodyIsAProblem(t *testing.T) {
	inTeam(t, newServer(tool("a", call.Everyone), tool("b", "eng")).config(), func(c *crew) {
		must(c.T, testnet.HasProblem(c.founder.Node, problem.NotMember))
		c.add("desk", node.Config{}, "eng")
		testkit.WantEqual(c, "the problems", len(c.founder.Problems()), 0)
	})
}

func TestANodeThatCannotBeDialledMeetsALaterMember(t *testing.T) {
	inTeam(t, node.Config{}, func(c *crew) {
		cfg := newServer(tool("files", call.Everyone)).config()
		cfg.Light = true
		c.add("laptop", cfg)
		time.Sleep(5 * time.Minute)
		spare := c.add("spare", node.Config{})
		time.Sleep(30 * time.Second)
		c.founder.Unplug()
		time.Sleep(time.Second)
		must(c.T, callID(c, spare.Node, "files"))
	})
}

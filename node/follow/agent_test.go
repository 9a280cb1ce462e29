package follow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testmcp"
	"github.com/skillnode/skillnode/node/call"
)

const twoSkills = `"name": "Planner", "version": "1.0.0", "skills": [{"id": "plan", "name": "plan"}, {"id": "book", "name": "book"}]`

// A planner is an agent that asks back once, and never finishes a task that starts with "dawdle". It keeps its requests.
type planner struct {
	isOlder bool

	mu       sync.Mutex
	requests string
	dawdles  bool
}

func (p *planner) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodGet && p.isOlder:
		fmt.Fprintf(w, `{%s, "protocolVersion": "0.3.0", "url": "http://%s/rpc"}`, twoSkills, r.Host)
		return
	case r.Method == http.MethodGet:
		const way = `{"url": "http://0.0.0.0:1/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0", "tenant": "t"}`
		fmt.Fprintf(w, `{%s, "supportedInterfaces": [%s]}`, twoSkills, way)
		return
	}
	body, _ := io.ReadAll(r.Body)
	has := func(words string) bool { return strings.Contains(string(body), words) }
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests += fmt.Sprintln(r.Header.Get("A2A-Version"), r.Header.Get("Authorization"), string(body))
	p.dawdles = p.dawdles || has("dawdle")
	state, text := "input-required", "Where to?"
	switch {
	case has(`"taskId"`):
		state, text = "completed", "Booked."
	case has(`"parts"`) || p.dawdles:
		state = "working"
	}
	form := "%s"
	if !p.isOlder {
		state = "TASK_STATE_" + strings.ToUpper(strings.ReplaceAll(state, "-", "_"))
		if has("SendMessage") {
			form = `{"task":%s}`
		}
	}
	task := fmt.Sprintf(`{"id":"t1","contextId":"c1","status":{"state":%q,"message":{"parts":[{"text":%q}]}}}`, state, text)
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"result":`+form+"}", task)
}

func (p *planner) await(t *testing.T, words string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !strings.Contains(p.requests, words) {
			return errors.New(p.requests)
		}
		return nil
	})
}

func TestACallerTalksToAnAgentOnlyOfItsOwnTasks(t *testing.T) {
	for version, cancelMethod := range map[string]string{"1.0": "CancelTask", "0.3": "tasks/cancel"} {
		t.Run(version, func(t *testing.T) {
			p := &planner{isOlder: version == "0.3"}
			r := offerAll(t, sources(t, t.TempDir(), testmcp.Serve(t, p), `"headers": {"Authorization": "Bearer s3cret"}`))
			plan := r.skill("plan")
			testkit.WantMention(t, string(plan.Descriptor), `"message"`, `"task_id"`, `"context_id"`)
			testkit.WantMention(t, r.result("plan", `{"message": "A trip"}`), "Where to?", `"task_id":"t1"`, `"state":"input-required"`)
			p.await(t, version+" Bearer s3cret")

			for _, refused := range []string{
				`{"message": "Kiel", "task_id": "t1"}`, `{"message": "Kiel", "context_id": "c1"}`, `{}`, `{"message": ""}`,
				`{"message": {"parts": [{"url": "http://127.0.0.1:1/"}]}}`, `{"message": {"parts": [{"file": {"uri": "http://127.0.0.1:1/"}}]}}`,
				`{"message": {"parts": [{"text": "a"}], "referenceTaskIds": ["t1"]}}`, `{"message": "a", "configuration": {}}`,
			} {
				_, err := r.Call(t.Context(), plan, "bob", call.Request{Arguments: []byte(refused)})
				wantFailure(t, err, call.BadRequest, call.NotRun)
			}
			testkit.WantMention(t, r.result("book", `{"message": {"parts": [{"text": "Kiel"}]}, "task_id": "t1"}`), "Booked.", "completed")

			ctx, cancel := context.WithCancel(t.Context())
			failed := make(chan error)
			go func() {
				_, err := r.Call(ctx, plan, "ann", call.Request{Arguments: []byte(`{"message": "dawdle"}`)})
				failed <- err
			}()
			p.await(t, "dawdle")
			cancel()
			wantFailure(t, <-failed, call.Cancelled, call.MayHaveRun)
			p.await(t, cancelMethod)
		})
	}
}

func TestAnAgentsAnswerIsBoundedWhateverItsType(t *testing.T) {
	agent := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			new(planner).ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		mebibyte := []byte(strings.Repeat(": alive\n", 1<<17))
		for range 4 * call.MaxResult >> 20 {
			if _, err := w.Write(mebibyte); err != nil {
				return
			}
		}
	})
	r := offerAll(t, sources(t, t.TempDir(), testmcp.Serve(t, agent), `"headers": {}`))
	_, err := r.Call(t.Context(), r.skill("plan"), "ann", call.Request{Arguments: []byte(`{"message": "A trip"}`)})
	wantFailure(t, err, call.TooLarge, call.Ran)
}

func TestAnAgentIsOfferedWholeOrNotAtAll(t *testing.T) {
	url := testmcp.Serve(t, &planner{})
	elsewhere := testmcp.Serve(t, document(fmt.Sprintf(`{%s, "url": %q}`, twoSkills, url)))
	switched := save(t, t.TempDir(), "mcp.json", `{"mcpServers": {"p": {"url": %q, "disabledTools": ["book"]}}}`, url)
	for why, from := range map[string]string{
		"does not say that it only reads": sources(t, t.TempDir(), url, `"call_read_only": true`),
		"switched off":                    switched,
		"sends calls to another origin":   sources(t, t.TempDir(), elsewhere, `"headers": {"Authorization": "Bearer s3cret"}`),
	} {
		r := offerAll(t, from)
		r.awaitProblem(why)
		testkit.WantEqual(t, "those who may call", len(r.skill("plan").OfferedTo), 0)
	}
}

func TestAPublicSkillIsNoWayToAPrivateOneOfItsAgent(t *testing.T) {
	dir, h := t.TempDir(), newHost(t, nil)
	card := fmt.Sprintf(`{%s, "url": %q}`, twoSkills, h.url)
	h.set(document(strings.Replace(card, `, {"id": "book", "name": "book"}`, "", 1)))
	r := offerAll(t, sources(t, dir, h.url, `"access": "private"`))
	r.await("plan:private")
	h.set(document(card))
	sources(t, dir, h.url, ``)
	r.await("book:public plan:private")
	r.awaitProblem("could reach a private skill")
	testkit.WantEqual(t, "offers", fmt.Sprint(r.skill("book").OfferedTo, r.skill("plan").OfferedTo), "[] [*]")
}

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// largeResult is more than the buffers of a connection or a stream hold.
const largeResult = 16 << 20

// startOffering starts a founder, and a member with no port that offers the server of each journal.
func startOffering(t *testing.T, journals ...journal) (founder, publisher *testproc.Node) {
	founder = skillnode.Serve(t)
	ticket := founder.Run("invite", "publisher")
	return founder, skillnode.Serve(t, "--light", "--join", ticket, "--follow", configOf(t, journals...), "--allow-calls")
}

// freeze stops a process, and returns once it has stopped.
func freeze(t *testing.T, pid int) (thaw func()) {
	t.Helper()
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	testkit.Eventually(t, func() error {
		state, _, err := processState(pid)
		if err == nil && state != "T" {
			return fmt.Errorf("the process %d is in the state %q", pid, state)
		}
		return err
	})
	return func() { must(t, syscall.Kill(pid, syscall.SIGCONT)) }
}

func TestACallerThatDoesNotReadDelaysNoOther(t *testing.T) {
	t.Parallel()
	j := newJournal(t, "journal")
	founder, _ := startOffering(t, j)
	others := newCallers(t, j, throughBridge(founder))
	slow := order{ID: "slow", Padding: largeResult}
	params := fmt.Sprintf(`{"id":%q,"arguments":{"id":%q,"padding":%d}}`, j.skill("write"), slow.ID, slow.Padding)
	var unread []io.Reader
	for path, body := range map[string]string{
		"/calls": params,
		"/mcp":   `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"call_skill","arguments":` + params + `}}`,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, founder.Bridge+path, strings.NewReader(body))
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+founder.OwnerToken())
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json")
		response, err := founder.HTTP().Do(request) // the headers come with the start of the result
		must(t, err)
		defer response.Body.Close()
		unread = append(unread, response.Body)
	}

	wantAnswered(t, others.start(inFlight, order{}))
	wantAnswered(t, others.start(1, order{Padding: 1 << 20}))

	for _, body := range unread { // had the bridge made room by dropping them, they would not be whole
		text, err := io.ReadAll(body)
		must(t, err)
		must(t, slow.checkAnswer(decode[map[string]jsontext.Value](t, text)["result"]))
	}
}

// The frozen node's circuit and the founder's own calls share one connection to the publisher.
func TestAFrozenCallerDelaysNoOther(t *testing.T) {
	t.Parallel()
	j := newJournal(t, "journal")
	founder, publisher := startOffering(t, j)
	laptop := skillnode.Serve(t, "--light", "--join", founder.Run("invite", "laptop"))
	others := newCallers(t, j, throughBridge(founder))
	stuck, release := newCallers(t, j, throughBridge(laptop)).hold(1, largeResult)
	served := func() int {
		return strings.Count(publisher.Run("log", "--member", "laptop", "--json"), `"call_served"`)
	}
	before := served()
	thaw := freeze(t, laptop.PID())
	release()
	testkit.Eventually(t, func() error { // it logs a call just before it sends the result
		if served() == before {
			return fmt.Errorf("the publisher has no result for %s", stuck[0].ID)
		}
		return nil
	})

	wantAnswered(t, others.start(inFlight, order{}))
	wantAnswered(t, others.start(1, order{Padding: 1 << 20}))

	wantInFlight(t, stuck)
	thaw()
	wantAnswered(t, stuck)
}

func TestAServerThatDoesNotAnswerDelaysNoOther(t *testing.T) {
	t.Parallel()
	slowJournal, quickJournal := newJournal(t, "slow"), newJournal(t, "quick")
	founder, publisher := startOffering(t, slowJournal, quickJournal)
	slow, quick := newCallers(t, slowJournal, throughBridge(founder)), newCallers(t, quickJournal, throughBridge(founder))

	// Calls that it holds delay none of its other calls.
	stuck, releaseMost := slow.hold(inFlight-1, 0)
	wantAnswered(t, slow.start(inFlight, order{}))

	// With all its turns taken, more calls waiting, and its input unread, it delays no call of another server.
	last, releaseLast := slow.hold(1, 0)
	thaw := freeze(t, slowJournal.latest(serverStarted))
	stuck = append(stuck, last...)
	stuck = append(stuck, slow.start(inFlight, order{})...)
	wantAnswered(t, quick.start(inFlight, order{}))

	wantInFlight(t, stuck)
	thaw()
	releaseMost()
	releaseLast()
	wantAnswered(t, stuck)
	slow.checkJournal()
	quick.checkJournal()
	wantNoOrderIn(t, nodes{founder, publisher})
}

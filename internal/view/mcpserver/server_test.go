package mcpserver_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const findAll = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"find_skills"}}`

func post(t *testing.T, url, host, token, body string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Host = host
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func TestEachRequestHasItsOwnCredentials(t *testing.T) {
	n := testnet.Start(t, node.Config{})
	url := bridge(t, n) + "/mcp"
	const get = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_skill","arguments":{"id":"secret"}}}`
	for _, call := range []string{findAll, get} {
		_, before := post(t, url, "", "", call)
		testnet.Publish(t, n, testnet.Descriptor("secret", skill.API, skill.Private))

		_, withToken := post(t, url, "", n.OwnerToken(), call)
		mentions(t, withToken, "Does the work of secret")
		if _, after := post(t, url, "", "", call); after != before {
			t.Errorf("a private skill changed the anonymous answer from %s to %s", before, after)
		}
		if status, _ := post(t, url, "", "wrong", call); status != http.StatusUnauthorized {
			t.Errorf("a wrong token got %d, want 401", status)
		}
		if err := n.Withdraw("secret"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAProxiedRequestIsAnswered(t *testing.T) {
	n := testnet.Start(t, node.Config{PublicURL: "https://skills.invalid"})
	testnet.PublishIDs(t, n, "behind-a-proxy")
	_, answer := post(t, bridge(t, n)+"/mcp", "skills.invalid", "", findAll)
	mentions(t, answer, "behind-a-proxy")
}

func TestAnOversizedRequestIsRefused(t *testing.T) {
	status, answer := post(t, bridge(t, testnet.Start(t, node.Config{}))+"/mcp", "", "", findAll+strings.Repeat(" ", 64<<10))
	if status != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d, want 413", status)
	}
	mentions(t, answer, "64 KiB")
}

func TestABatchIsBounded(t *testing.T) {
	var calls []string
	for id := range 20 {
		calls = append(calls, strings.Replace(findAll, `"id":1`, fmt.Sprintf(`"id":%d`, id), 1))
	}
	_, answer := post(t, bridge(t, testnet.Start(t, node.Config{}))+"/mcp", "", "", "["+strings.Join(calls, ",")+"]")
	if answered, refused := strings.Count(answer, "structuredContent"), strings.Count(answer, "at most 16"); answered != 16 || refused != 4 {
		t.Errorf("%d calls were answered and %d refused, want 16 and 4: %.300s", answered, refused, answer)
	}
}

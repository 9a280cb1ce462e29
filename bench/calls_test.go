//go:build bench && linux

package bench

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

const (
	trivialVariable = "BENCH_TRIVIAL_SERVER"
	callers         = 16
	callRounds      = 5
	// Each call asks for this text, and each answer must have it.
	smallArguments, smallAnswer = `{"n":8}`, `"xxxxxxxx"`
)

// serveTrivial is an MCP server on standard input and output. Its one tool, fill, answers with n letters.
func serveTrivial() {
	input, output := bufio.NewScanner(os.Stdin), bufio.NewWriter(os.Stdout)
	for input.Scan() {
		var request struct {
			ID     jsontext.Value `json:"id"`
			Method string         `json:"method"`
			Params struct {
				Arguments struct {
					N int `json:"n"`
				} `json:"arguments"`
			} `json:"params"`
		}
		if json.Unmarshal(input.Bytes(), &request) != nil || request.ID == nil {
			continue
		}
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch request.Method {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-11-25","serverInfo":{"name":"trivial","version":"1"},"capabilities":{"tools":{}}}`
		case "tools/list":
			answer = `"result":{"tools":[{"name":"fill","inputSchema":{"type":"object"}}]}`
		case "tools/call":
			answer = `"result":{"content":[{"type":"text","text":"` + strings.Repeat("x", request.Params.Arguments.N) + `"}]}`
		}
		fmt.Fprintf(output, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, answer)
		if err := output.Flush(); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(0)
}

// A way opens one caller, which makes a call each time that it is called.
type way func(t *testing.T) (call func() error, closer io.Closer)

func wantSmallAnswer(answer []byte, err error) error {
	if err == nil && !bytes.Contains(answer, []byte(smallAnswer)) {
		return fmt.Errorf("the answer is %.300s", answer)
	}
	return err
}

// poster sends requests on one connection. It is lighter than an http.Client, which would take the servers' cores.
type poster struct {
	conn    net.Conn
	answers *bufio.Reader
	head    string
	session string
}

func newPoster(t *testing.T, url, token string) *poster {
	host, path, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "/")
	conn, err := net.Dial("tcp", host)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return &poster{conn: conn, answers: bufio.NewReader(conn), head: "POST /" + path + " HTTP/1.1\r\nHost: " + host + "\r\n" +
		"Authorization: Bearer " + token + "\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"}
}

func (p *poster) post(body string) ([]byte, error) {
	if err := p.conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(p.conn, "%sContent-Length: %d\r\n\r\n%s", p.head, len(body), body); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(p.answers, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	p.session = response.Header.Get("Mcp-Session-Id")
	return io.ReadAll(response.Body)
}

func overHTTP(url, token, body string) way {
	return func(t *testing.T) (func() error, io.Closer) {
		p := newPoster(t, url, token)
		return func() error { return wantSmallAnswer(p.post(body)) }, p.conn
	}
}

const (
	callSkill = `{"name":"call_skill","arguments":{"id":"trivial.fill-v1","arguments":` + smallArguments + `}}`
	callFill  = `{"name":"fill","arguments":` + smallArguments + `}`
)

func toolCall(id int, params string) string {
	return `{"jsonrpc":"2.0","id":` + strconv.Itoa(id) + `,"method":"tools/call","params":` + params + `}`
}

// overMCP gives each caller a session of the revision 2025-11-25, which the baseline speaks too.
func overMCP(url, token, params string) way {
	return func(t *testing.T) (func() error, io.Closer) {
		p := newPoster(t, url, token)
		_, err := p.post(`{"jsonrpc":"2.0","id":0,"method":"initialize",` +
			`"params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`)
		must(t, err)
		p.head += "Mcp-Protocol-Version: 2025-11-25\r\nMcp-Session-Id: " + p.session + "\r\n"
		_, err = p.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		must(t, err)
		id := 0
		return func() error {
			id++
			return wantSmallAnswer(p.post(toolCall(id, params)))
		}, p.conn
	}
}

// overStdio gives each caller a skillnode mcp of its own, as agents have.
func overStdio(n *testproc.Node) way {
	return func(t *testing.T) (func() error, io.Closer) {
		cmd := exec.Command(skillnode.Path, "mcp", "--data", n.Data)
		stdin, err := cmd.StdinPipe()
		must(t, err)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		t.Cleanup(func() {
			stdin.Close()
			must(t, cmd.Wait())
		})
		answers, id := bufio.NewReader(stdout), 0
		return func() error {
			id++
			if _, err := fmt.Fprintln(stdin, toolCall(id, callSkill)); err != nil {
				return err
			}
			return wantSmallAnswer(answers.ReadBytes('\n'))
		}, stdin
	}
}

// A trial is one way, and what each round has measured.
type trial struct {
	name    string
	open    way
	rates   []float64
	medians []time.Duration
}

func newTrial(name string, open way) *trial { return &trial{name: name, open: open} }

// round opens its callers anew, since the baseline closes a connection that waits for its next turn.
func (tr *trial) round(t *testing.T) {
	var opened []func() error
	for range callers {
		call, closer := tr.open(t)
		defer closer.Close()
		must(t, call())
		opened = append(opened, call)
	}
	var done atomic.Int64
	var running sync.WaitGroup
	began := time.Now()
	for _, call := range opened {
		running.Go(func() {
			for ; time.Since(began) < time.Second; done.Add(1) {
				if err := call(); err != nil {
					t.Errorf("%s: %v", tr.name, err)
					return
				}
			}
		})
	}
	running.Wait()
	tr.rates = append(tr.rates, float64(done.Load())/time.Since(began).Seconds())
	times := make([]time.Duration, 500)
	for i := range times {
		times[i] = timed(func() { must(t, opened[0]()) })
	}
	tr.medians = append(tr.medians, median(times))
}

func (tr *trial) String() string {
	return fmt.Sprintf("%s: %.0f calls/s; one at a time, %.2f ms", tr.name, median(tr.rates), median(tr.medians).Seconds()*1000)
}

// against returns the median over the rounds of how many times as fast as another it was.
func (tr *trial) against(other *trial) float64 {
	var ratios []float64
	for i := range tr.rates {
		ratios = append(ratios, tr.rates[i]/other.rates[i])
	}
	return median(ratios)
}

func startProxy(t *testing.T) (url string) {
	path, err := exec.LookPath("mcp-proxy")
	if err != nil {
		testkit.Missing(t, "needs mcp-proxy, from pip install -r bench/testdata/mcp-proxy.txt: %v", err)
	}
	port := strconv.Itoa(testproc.FreePort(t))
	proxy := testproc.Program{Path: path}.Start(t,
		"--host", "127.0.0.1", "--port", port, "--log-level", "ERROR", "--env", trivialVariable, "1", "--", self(t))
	testkit.Eventually(t, func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			return fmt.Errorf("%w: %s", err, proxy.Stderr())
		}
		return conn.Close()
	})
	return "http://127.0.0.1:" + port + "/mcp"
}

func self(t *testing.T) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

// A pair is a member that offers the trivial server, and another with a token that may call.
type pair struct {
	host, near *testproc.Node
	token      string
}

// newPair starts both with those arguments. Without a founder, the near one founds the team.
func newPair(t *testing.T, founder *testproc.Node, args ...string) (p pair) {
	if founder == nil {
		p.near = skillnode.Serve(t, args...)
		founder = p.near
	} else {
		p.near = skillnode.Serve(t, slices.Concat(args, []string{"--join", founder.Run("invite", "near")})...)
	}
	file := filepath.Join(t.TempDir(), "mcp.json")
	configuration := fmt.Appendf(nil, `{"mcpServers": {"trivial": {"command": %q, "env": {%q: "1"}}}}`, self(t), trivialVariable)
	must(t, os.WriteFile(file, configuration, 0o600))
	p.host = skillnode.Serve(t, slices.Concat(args, []string{"--join", founder.Run("invite", "host"), "--follow", file, "--allow-calls"})...)
	p.token = p.near.Run("token", "add", "bench", "--call")
	testkit.Eventually(t, func() error {
		if result := p.near.Try("call", "trivial.fill-v1"); result.Status != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
	return p
}

func (p pair) callSkill() way { return overMCP(p.near.Bridge+"/mcp", p.token, callSkill) }

func TestCalls(t *testing.T) {
	proxy := newTrial("mcp-proxy 0.13.0", overMCP(startProxy(t), "none", callFill))
	p := newPair(t, nil)
	host := p.near.Bridge + "/peers/host"
	direct := newTrial("call_skill on /mcp, over TCP", p.callSkill())
	relayed := newTrial("the same, through a relay", newPair(t, skillnode.Serve(t), "--light").callSkill())
	others := []*trial{
		newTrial("the same, over QUIC", newPair(t, nil, "--listen", "/ip4/127.0.0.1/udp/0/quic-v1").callSkill()),
		newTrial("one server's endpoint", overMCP(host+"/mcp/trivial", p.token, callFill)),
		newTrial("the invocation route", overHTTP(host+"/skills/trivial.fill-v1/call", p.token, `{"inputs":`+smallArguments+`}`)),
		newTrial("POST /calls", overHTTP(p.near.Bridge+"/calls", p.token, `{"id":"trivial.fill-v1","arguments":`+smallArguments+`}`)),
		newTrial("call_skill in skillnode mcp", overStdio(p.near)),
	}
	for range callRounds { // in turns, so that a noisy moment hits all alike
		for _, tr := range append([]*trial{proxy, direct, relayed}, others...) {
			tr.round(t)
		}
	}
	fmt.Printf("    %v\n", proxy)
	report(direct.against(proxy) >= 2.7, "2.7 times mcp-proxy's rate", "%v; %.2f times mcp-proxy's rate", direct, direct.against(proxy))
	ratio := float64(median(direct.medians)) / float64(median(proxy.medians))
	report(ratio <= 1, "no more than mcp-proxy's", "its median is %.2f of mcp-proxy's", ratio)
	report(relayed.against(direct) >= 0.5, "half the direct rate", "%v; %.2f of the direct rate", relayed, relayed.against(direct))
	for _, tr := range others {
		fmt.Printf("    %v\n", tr)
	}
	var runs []time.Duration
	for range 21 {
		runs = append(runs, timed(func() { p.near.Run("call", "trivial.fill-v1", smallArguments) }))
	}
	fmt.Printf("    skillnode call, from start to exit: %s\n", ms(median(runs)))
}

// memoryOf returns a field of a process's status, in bytes.
func memoryOf(t *testing.T, n *testproc.Node, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	must(t, err)
	kiB, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	must(t, err)
	return kiB * 1024
}

func TestALargeResult(t *testing.T) {
	const size = 16 << 20
	p := newPair(t, nil)
	before := map[*testproc.Node]float64{p.host: memoryOf(t, p.host, "VmRSS"), p.near: memoryOf(t, p.near, "VmRSS")}
	client := newPoster(t, p.near.Bridge+"/mcp", p.token)
	for sent := 1; sent <= 5; sent++ {
		took := timed(func() {
			answer, err := client.post(toolCall(sent, strings.Replace(callSkill, smallArguments, fmt.Sprintf(`{"n":%d}`, size), 1)))
			if must(t, err); len(answer) < size {
				t.Fatalf("the answer is %.300s", answer)
			}
		})
		if sent == 1 || sent == 5 { // those in a row add what the collector has yet to free
			growth := func(n *testproc.Node) float64 { return (memoryOf(t, n, "VmHWM") - before[n]) / size }
			report(max(growth(p.host), growth(p.near)) <= 3, "3 times the result",
				"result %d of 16 MiB, in %s: the publisher's peak has grown by %.1f times one, and that of the caller's node by %.1f",
				sent, ms(took), growth(p.host), growth(p.near))
		}
	}
}

//go:build bench && linux

package bench

import (
	"bufio"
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
	"strconv"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

const bareFileVariable = "BENCH_BARE_FILE"

// serveBare is the baseline: net/http writing one file's bytes, until standard input closes.
func serveBare(path string) {
	body, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	length := strconv.Itoa(len(body))
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", length)
		_, _ = w.Write(body)
	})))
}

func startBare(t *testing.T, path string) string {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), bareFileVariable+"="+path)
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		stdin.Close()
		must(t, cmd.Wait())
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(url)
}

func requestsPerSecond(t *testing.T, url string) float64 {
	out, err := exec.Command("wrk", "--threads", "1", "--connections", "32", "--duration", "2s", url).Output()
	must(t, err)
	match := regexp.MustCompile(`Requests/sec:\s+([0-9.]+)`).FindSubmatch(out)
	if match == nil || strings.Contains(string(out), "Non-2xx") {
		t.Fatalf("wrk said: %s", out)
	}
	rate, err := strconv.ParseFloat(string(match[1]), 64)
	must(t, err)
	return rate
}

func TestHTTP(t *testing.T) {
	if _, err := exec.LookPath("wrk"); err != nil {
		testkit.Missing(t, "needs wrk: %v", err)
	}
	t.Setenv("GOMAXPROCS", "1") // one core for each server, as nginx has, and the other for wrk
	n := skillnode.Serve(t, "--skills", skillsFolder(t, descriptors(0, 100)))
	for _, route := range []string{"/.well-known/skill-sharing", "/skills?type=api"} {
		response, err := http.Get(n.Bridge + route)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "body.json"), body, 0o600))
		bare := startBare(t, filepath.Join(dir, "body.json"))
		nginx := testkit.Nginx(t, fmt.Sprintf("root %q; sendfile on; tcp_nopush on; open_file_cache max=8; keepalive_requests 10000000;", dir))

		var ours, theirs, static, ratios []float64
		for round := range 9 { // in turns, so that a noisy moment hits all alike
			ours, theirs = append(ours, requestsPerSecond(t, n.Bridge+route)), append(theirs, requestsPerSecond(t, bare))
			ratios = append(ratios, ours[round]/theirs[round])
			if round%3 == 0 {
				static = append(static, requestsPerSecond(t, nginx+"/body.json"))
			}
		}
		report(median(ratios) >= 0.8, "0.8 of bare net/http", "%s, %d KB: %.0f requests/s; bare net/http %.0f; ratio %.2f (%.2f to %.2f); nginx %.0f",
			route, len(body)/1000, median(ours), median(theirs), median(ratios), percentile(ratios, 0), percentile(ratios, 100), median(static))
	}
}

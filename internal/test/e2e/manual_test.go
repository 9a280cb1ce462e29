package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/internal/view/ssp"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

const manualBridge = "http://127.0.0.1:7470"

// fromManual returns the first block of code under a heading, with each old text replaced by a new one.
func fromManual(t *testing.T, heading string, oldAndNew ...string) string {
	t.Helper()
	page := strings.ReplaceAll(testkit.ReadDoc(t, "docs/publishing.md")+testkit.ReadDoc(t, "docs/operating.md"), "\r", "")
	match := regexp.MustCompile(`(?s)# ` + regexp.QuoteMeta(heading) + "\n.*?```\\w+\n(.*?)```").FindStringSubmatch(page)
	if match == nil {
		t.Fatalf("the manual has no code under %q", heading)
	}
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(match[1], oldAndNew[i]) {
			t.Fatalf("the manual's code under %q no longer has %q", heading, oldAndNew[i])
		}
	}
	return strings.NewReplacer(oldAndNew...).Replace(match[1])
}

func TestManualsAgentRegistersWithCurl(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(tool); err != nil {
			testkit.Missing(t, "needs %s: %v", tool, err)
		}
	}
	const id = "com.example.worker.resize-v1"
	network, dir := chainFrom(t, skillnode.Serve(t), 2), t.TempDir()
	local, remote := network[0], network[1]
	writeFile(t, dir, "descriptor.json", publicAPI(id).JSON())
	token := local.Run("token", "add", "worker", "--publish", "com.example.worker.")
	follow := func(heading string, n *testproc.Node, oldAndNew ...string) string {
		t.Helper()
		sh := testproc.Program{Path: "sh", Env: []string{"TOKEN=" + token, "no_proxy=127.0.0.1"}}
		return sh.Run(t, "-c", `cd "$0" && `+fromManual(t, heading, append(oldAndNew, manualBridge, n.Bridge)...), dir)
	}

	follow("Register", local)
	follow("Register", local)
	testproc.AwaitAll(t, network, id)
	wantFound(t, follow("Find", remote), id)
	follow("Leave", local)
	testproc.AwaitAll(t, network)

	follow("Register", local)
	testproc.AwaitAll(t, network, id)
	follow("Register", local, "lease=90s", "lease=1s")
	testproc.AwaitAll(t, network)
}

const site = "https://skills.example.com"

// visitor returns a client that trusts cert, and for which every name leads to one loopback address.
func visitor(t *testing.T, cert certificate, address string) *http.Transport {
	transport := &http.Transport{
		TLSClientConfig: cert.trust,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// behindNginx puts the manual's server block in front of n.
func behindNginx(t *testing.T, n *testproc.Node) *http.Transport {
	dir, address := t.TempDir(), fmt.Sprintf("127.0.0.1:%d", testproc.FreePort(t))
	cert := newCertificate(t, dir)
	block := fromManual(t, "nginx in front",
		"server {", "", "listen 443", "listen "+address, "/etc/ssl/skills", filepath.ToSlash(dir), manualBridge, n.Bridge)
	testkit.Nginx(t, strings.TrimSuffix(block, "}\n"))
	return visitor(t, cert, address)
}

func TestManualsNginxConfiguration(t *testing.T) {
	t.Parallel()
	key, dir := newNetworkKey(t), t.TempDir()
	own := []string{"plain", "team/with-slash", "a//b/../c", "100% ünusual?#"}
	for i, id := range own {
		writeFile(t, dir, fmt.Sprintf("%d.json", i), publicAPI(id).JSON())
	}
	save(t, dir, secretSkill("own"))
	edge := skillnode.Serve(t, "--network-key", key, "--public-url", site, "--public-index", "--skills", dir)
	inner := skillnode.Serve(t, "--network-key", key, "--peer", edge.Addr(), "--skills", folderOf(t, secret))
	transport, token := behindNginx(t, edge), edge.Run("token", "add", "reader")
	web := &http.Client{Transport: transport}
	testkit.Eventually(t, func() error {
		_, err := edge.Owner().Descriptor(t.Context(), skillOf(inner, secret))
		return err
	})

	t.Run("every URL works", func(t *testing.T) {
		index := download(t, web, site+"/.well-known/skill-sharing", "")
		wantFound(t, index, own...)
		for _, s := range decode[skill.Index](t, index).Skills {
			if !strings.HasPrefix(s.DescriptorURL, site+"/") {
				t.Fatalf("%s has the descriptor_url %s", s.ID, s.DescriptorURL)
			}
			wantSameJSON(t, download(t, web, s.DescriptorURL, ""), publicAPI(s.ID).JSON())
		}
		registry := download(t, web, site+"/skills", token)
		wantFound(t, registry, append([]string{secret, secretSkill("own").ID}, own...)...)
		for _, s := range decode[ssp.Page](t, registry).Skills {
			if got := decode[skill.Entry](t, download(t, web, s.DescriptorURL, token)); got.ID != s.ID {
				t.Errorf("%s leads to %s", s.DescriptorURL, got.ID)
			}
		}
	})

	t.Run("the network does not show without a token", func(t *testing.T) {
		const open, closed = http.StatusOK, http.StatusUnauthorized
		for path, want := range map[string]int{
			"/.well-known/skill-sharing": open, "/.well-known/fayid": open, "/healthz": open, "/readyz": open, "/": open,
			"/skills": closed, "/skills?id=" + secret: closed, "/status": closed, "/network": closed, "/metrics": closed,
			"/events": closed, "/backup": closed, "/peers/" + inner.PeerID + "/skills/" + secret + "/descriptor.json": closed,
		} {
			status, body := get(t, web, site+path, "")
			if status != want || strings.Contains(string(body), secret) || strings.Contains(string(body), inner.PeerID) {
				t.Errorf("GET %s: want %d and nothing of the network, got %d %.300s", path, want, status, body)
			}
		}
	})

	t.Run("a descriptor near the limit passes", func(t *testing.T) {
		owner, err := client.New(site, edge.OwnerToken(), client.WithTransport(transport))
		must(t, err)
		d := publicAPI("large")
		d.Output.Description = strings.Repeat("x", skill.MaxDescriptorSize-1000)
		must(t, owner.Publish(t.Context(), d.ID, append(d.JSON(), strings.Repeat(" ", 1<<20)...), 0))
		must(t, owner.Withdraw(t.Context(), d.ID))
	})

	t.Run("events pass at once", func(t *testing.T) {
		// A proxy that buffers would hold these few bytes back until the time-out.
		stream := open(t, &http.Client{Transport: transport, Timeout: time.Minute}, site+"/events?id=news", token)
		defer stream.Body.Close()
		lines := bufio.NewScanner(stream.Body)
		wantEvent := func(kind node.EventKind) {
			t.Helper()
			for lines.Scan() {
				if lines.Text() == "event: "+string(kind) && lines.Scan() {
					wantMention(t, lines.Text(), `"id":"news"`, site+"/peers/"+inner.PeerID)
					return
				}
			}
			t.Fatalf("%s, but no %q event: %v", stream.Status, kind, lines.Err())
		}
		publish(t, inner, "news")
		wantEvent(node.Added)
		withdraw(t, inner, "news")
		wantEvent(node.Removed)
	})
}

func TestTLSFollowsARenewedCertificate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := newCertificate(t, dir)
	n := skillnode.Serve(t, "--public-url", site, "--skills", folderOf(t, "secure"), "--tls-cert", first.chainFile, "--tls-key", first.keyFile)
	address := strings.TrimPrefix(n.Bridge, "https://")
	wantFound(t, download(t, &http.Client{Transport: visitor(t, first, address)}, site+"/skills", ""), "secure")
	wantFound(t, n.Run("find", "--json"), "secure")

	renewed, err := client.New(site, "", client.WithTransport(visitor(t, newCertificate(t, dir), address)))
	must(t, err)
	testkit.Eventually(t, func() error {
		_, err := renewed.Status(t.Context())
		return err
	})
}

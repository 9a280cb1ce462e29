package webui_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/libp2p/go-libp2p"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/follow"
	"github.com/skillnode/skillnode/node/source"
)

func TestTheOwnerSeesWhatStatusSays(t *testing.T) {
	dir, dead := t.TempDir(), testnet.Start(t, node.Config{})
	must(t, os.WriteFile(filepath.Join(dir, "broken.json"), []byte("{"), 0o600))
	peers := dead.Addrs()
	testnet.Close(t, dead)
	server := fmt.Sprintf("http://127.0.0.1:%d/mcp", testproc.FreePort(t))
	blocked := testnet.Start(t, node.Config{}).PeerID()
	followed, err := follow.New(follow.Config{From: []string{server}})
	must(t, err)
	n := testnet.Start(t, node.Config{SkillsDir: dir, Peers: peers, Sources: []source.Source{followed}, BlockPublishers: []string{blocked}})

	page := open(t, serve(t, n, httpbridge.Options{}))
	page.shows("h1", "No skills, and something is wrong")
	page.says("Run skillnode status")
	page.click("#nav-status")
	page.says("Only this node’s owner sees")
	page.lacks("broken.json")
	page.lacks(server)
	page.lacks(blocked)

	page.useToken(n.OwnerToken())
	for _, view := range []string{"status", "skills"} {
		page.click("#nav-" + view)
		page.shows(".sources :is(code, .badge)", "the skills folder", server, "failing")
		page.says("broken.json")
		page.says(dead.PeerID())
	}
	testnet.PublishIDs(t, n, "a")
	page.shows(".row-link", "Skill a")
	page.click(".browse .banner a")
	page.shows("h1, [data-key=Blocked] dd", "Status", blocked)
}

func presenceOf(peerID string) string { return "tr[data-key='" + peerID + "'] .presence" }

func TestWhoIsHereAndWhoIsGone(t *testing.T) {
	mock := testnet.NewMock(t)
	near := mock.Add(node.Config{})
	hub, stopped, crashed := mock.Add(node.Config{}, near), mock.Add(node.Config{}, near), mock.Add(node.Config{}, near)
	testnet.PublishIDs(t, stopped.Node, "stopped")
	testnet.PublishIDs(t, crashed.Node, "crashed")
	page := open(t, serve(t, near.Node, httpbridge.Options{})+"#/network")
	page.says("2 skills on 4 nodes")

	stopped.Stop()
	crashed.Unplug()
	page.shows(presenceOf(stopped.ID())+" .state", "Stopped")
	page.shows(presenceOf(crashed.ID())+" .state", "Not answering")
	page.shows(presenceOf(hub.ID()), "Connected")
	page.says("of which 2 are gone")
	page.awaits("document.querySelectorAll('.presence time').length + ' ' + document.querySelectorAll('.picture .gone').length", "2 2")
	page.resize(360)
	page.isUnclipped(".presence .state, .presence time")

	page.click("#nav-skills")
	page.shows(".row .state", "Not answering", "Stopped")
	page.click(".row-link")
	page.says("Its publisher is gone")
}

func TestLabelsStayInsideThePicture(t *testing.T) {
	mock := testnet.NewMock(t)
	near := mock.Add(node.Config{})
	page := open(t, serve(t, near.Node, httpbridge.Options{})+"#/network")
	const outside = `[...document.querySelectorAll(".picture text")].filter((text) => {
		const box = text.getBoundingClientRect(), frame = text.ownerSVGElement.getBoundingClientRect();
		return box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom;
	}).length`
	for peers := 1; peers <= 4; peers++ { // each number has other seats
		testnet.PublishIDs(t, mock.Add(node.Config{Name: "a node with a very long name"}, near).Node, "a")
		page.awaits("document.querySelectorAll('.picture .arc').length", fmt.Sprint(peers))
		for _, width := range []int64{360, 1280} {
			page.resize(width)
			page.awaits("document.querySelector('.picture').viewBox.baseVal.width < 500", fmt.Sprint(width < 500))
			if got := page.eval(outside); got != "0" {
				t.Errorf("with %d peers at %d px, %s labels are clipped", peers, width, got)
			}
		}
	}
}

func TestANodeThatIsHeardOnlyThroughOthers(t *testing.T) {
	hub := testnet.Start(t, node.Config{})
	// Neither near nor far listens, so they cannot connect.
	farHost, err := libp2p.New(libp2p.NoListenAddrs)
	must(t, err)
	t.Cleanup(func() { _ = farHost.Close() })
	near, far := testnet.Start(t, node.Config{Listen: []string{}}, hub), testnet.Start(t, node.Config{Host: farHost}, hub)
	testnet.PublishIDs(t, far, "distant")
	page := open(t, serve(t, near, httpbridge.Options{})+"#/network")
	page.shows(presenceOf(hub.PeerID()), "Connected")
	// Each look puts the page's clock forward, so that its last check is due again.
	const look = `(Date.now = ((now) => () => now + 61000)(Date.now()), document.querySelector(%q)?.textContent)`
	presence := fmt.Sprintf(look, presenceOf(far.PeerID()))
	testkit.Eventually(t, func() error {
		_, _ = near.Check(t.Context(), far.PeerID(), false) // undoes a check that a busy machine made fail
		if said := page.eval(presence); !strings.HasPrefix(said, "Heard through others answered") {
			return fmt.Errorf("its presence is %q", said)
		}
		return nil
	})

	must(t, farHost.Close()) // a crash, of which nobody tells near
	page.awaits(presence+"?.startsWith('Not answering last heard')", "true")
}

func TestTheWelcomeCommandsWorkAsPasted(t *testing.T) {
	skillnode, err := testproc.Build(t.TempDir())
	must(t, err)
	n := testnet.Start(t, node.Config{})
	page := open(t, serve(t, n, httpbridge.Options{}))
	page.shows("h1", "No skills yet")
	blocks := strings.Split(page.eval("[...document.querySelectorAll('.copyable code')].map((e) => e.textContent).join('|')"), "|")
	if len(blocks) != 4 || !strings.Contains(blocks[0], "--follow") {
		t.Fatalf("the commands are %q, want four that start from --follow", blocks)
	}

	dir := t.TempDir()
	skillnode.Env = []string{"TMPDIR=" + dir, "SKILLNODE_LISTEN=" + testnet.Loopback, "SKILLNODE_HTTP=127.0.0.1:0", "XDG_STATE_HOME=" + dir}
	paste := func(block string) *testproc.Process {
		skillnode.Wrapper = []string{"sh", "-ec", `cd "$TMPDIR"; skillnode() { exec "$0" "$@"; }; ` + block}
		return skillnode.Start(t)
	}
	serves := func(block string, skills int) *testproc.Process {
		process := paste(block)
		testkit.Eventually(t, func() error {
			if said := process.Stdout() + process.Stderr(); !strings.Contains(said, fmt.Sprintf("%d of its own", skills)) {
				return fmt.Errorf("%s said: %s", block, said)
			}
			return nil
		})
		return process
	}
	serves(blocks[0], 0).Stop()
	if result := paste(blocks[1]).Wait(); result.Status != 0 || !strings.Contains(result.Stderr, blocks[2]) {
		t.Fatalf("init does not lead to %q: %+v", blocks[2], result)
	}
	serves(blocks[2], 1).Stop()
	serves(blocks[3], 0)
	serves(blocks[3], 0)
	page.click("#nav-network")
	page.says("connected to 2 peers")
}

func TestALightNodeSearchesButIsNotLive(t *testing.T) {
	full := testnet.Start(t, node.Config{SkillsDir: examples()})
	site := newSite(t, testnet.Start(t, node.Config{Light: true}, full), httpbridge.Options{})
	page := open(t, site.url, "501")
	page.shows("#live", "Not live")
	page.says("A light node does not hold the network")
	page.shows(".summary p", "8 skills")
	page.press("/translate")
	page.shows(".row:first-child .row-link", "Translate text")
	page.click(".row-link")
	page.shows("[data-key=Inputs] .signature code", "text", "target", "source")
	page.click("#nav-network")
	page.says("ask a full node")

	site.awaitRequests(t, 2, "/status")
	if refused := append(site.requests("/events"), site.requests("/network")...); len(refused) > 3 { // the first two loads may overlap
		t.Errorf("it kept asking for what was refused: %v", refused)
	}
}

func TestTheBannerCountsTheProblemsThatAreListed(t *testing.T) {
	var servers []string
	for range 3 {
		servers = append(servers, fmt.Sprintf("http://127.0.0.1:%d/mcp", testproc.FreePort(t)))
	}
	followed, err := follow.New(follow.Config{From: servers})
	must(t, err)
	n := testnet.Start(t, node.Config{Sources: []source.Source{followed}})
	page := open(t, serve(t, n, httpbridge.Options{})+"#/network")
	page.useToken(n.OwnerToken())
	page.shows(".banner a", "3 problems")
	page.click(".banner a")
	page.awaits("document.querySelectorAll('.problems li').length", "3")
}

func TestLightAndBlockedNodesAreMarked(t *testing.T) {
	mock := testnet.NewMock(t)
	blocked := mock.Add(node.Config{})
	near := mock.Add(node.Config{BlockPublishers: []string{blocked.ID()}}, blocked)
	staying, leaving := mock.Add(node.Config{Light: true}, near), mock.Add(node.Config{Light: true}, near)
	page := open(t, serve(t, near.Node, httpbridge.Options{})+"#/network")
	page.useToken(near.OwnerToken())
	marksOf := func(m *testnet.Machine) string { return "tr[data-key='" + m.ID() + "'] :is(.badge, .state)" }
	page.shows(marksOf(blocked), "blocked", "Connected")
	page.says("connected to 1 peer and 2 light nodes")

	leaving.Stop()
	page.shows(marksOf(leaving), "light", "Left")
	page.shows(marksOf(staying), "light", "Connected")
	page.click("#nav-status")
	page.shows("[data-key='Connected to'] dd", "1 peer and 1 light node")
}

func TestALightNodeSaysThatItIsCutOff(t *testing.T) {
	mock := testnet.NewMock(t)
	full := mock.Add(node.Config{})
	testnet.PublishIDs(t, full.Node, "a")
	light := mock.Prepare(node.Config{Light: true}, full)
	mock.Partition(light)
	light.Start()
	page := open(t, serve(t, light.Node, httpbridge.Options{}), anyFailure)
	page.says("This node is cut off")
	page.shows(".browse .banner button", "Ask again")
	page.lacks("Try fewer words")

	mock.Partition()
	page.shows(".row-link, .browse .banner", "Skill a")
}

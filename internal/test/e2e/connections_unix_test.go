//go:build unix

package e2e

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testproc"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/skill"
)

func TestIdleConnectionsCannotStarveANode(t *testing.T) {
	t.Parallel()
	limited := skillnode
	limited.Wrapper = []string{"sh", "-c", `ulimit -n 1024 && exec "$@"`, "sh"}
	dir := folderOf(t, "stays", "turns-private")
	n := limited.Serve(t, "--skills", dir)
	peer := skillnode.Serve(t, "--peer", n.Addr())
	testproc.AwaitAll(t, nodes{n, peer}, "stays", "turns-private")
	stream, err := n.Client("").Watch(t.Context(), node.Query{})
	must(t, err)
	defer stream.Close()

	// Those that have had an answer would otherwise be kept for two minutes, longer than this test waits.
	for range 1034 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(n.Bridge, "http://"))
		must(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
		must(t, err)
	}
	n.HTTP().CloseIdleConnections()
	download(t, n.HTTP(), n.Bridge+"/healthz", "")

	d := publicAPI("turns-private")
	d.Access = skill.Private
	save(t, dir, d)
	testproc.AwaitAll(t, nodes{n, peer}, "stays")
	if event, err := stream.Next(); err != nil || event.Kind != node.Removed || event.Skill.ID != d.ID {
		t.Errorf("the stream that was open before got %+v, error %v", event, err)
	}
}

package mcpserver_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testnet"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

func TestGetReadsAnAgentSkill(t *testing.T) {
	long := "a" + strings.Repeat("語", 30_000)
	files := map[string]string{"skill.md": "Do it.", "long.txt": long, "logo.png": "\x89PNG\x00"}
	for i := range 500 {
		files[fmt.Sprintf("references/a-long-name-for-file-%d.md", i)] = ""
	}
	var src testnet.Source
	src.Set(testnet.AgentSkill("open", skill.Public, files), testnet.AgentSkill("closed", skill.Restricted, files))
	publisher := testnet.Start(t, node.Config{Sources: []source.Source{&src}})
	n := testnet.Start(t, node.Config{}, publisher)
	testnet.AwaitAll(t, []*node.Node{n}, "open", "closed")
	a := connect(t, n)

	got := a.call("get_skill", args{"id": "open"})
	if got.File.Text != "Do it." || len(got.Native) > 24<<10 || !got.Abridged {
		t.Errorf("got the file %+v, and a list of %d bytes", got.File, len(got.Native))
	}
	mentions(t, string(got.Descriptor), "/peers/"+publisher.PeerID()+"/skills/open/files/SKILL.md")
	mentions(t, string(got.Native), `{"path":"logo.png","size":5}`)
	mentions(t, got.Notice, "only if the user has chosen", "the last ")

	var text string
	for offset, more := 0, true; more; more = offset > 0 {
		part := a.call("get_skill", args{"id": "open", "file": "long.txt", "offset": offset})
		text, offset = text+part.File.Text, part.File.NextOffset
		if part.size > 26<<10 {
			t.Fatalf("a part has %d bytes", part.size)
		}
	}
	if text != long {
		t.Errorf("the parts have %d bytes, want %d", len(text), len(long))
	}
	if logo := a.call("get_skill", args{"id": "open", "file": "logo.png"}).File; !logo.Binary || logo.Text != "" {
		t.Errorf("got %+v", logo)
	}
	for _, offset := range []int{-1, 2, len(long) + 1} {
		mentions(t, a.refusal("get_skill", args{"id": "open", "file": "long.txt", "offset": offset}), "next_offset")
	}
	mentions(t, a.refusal("get_skill", args{"id": "open", "file": "../x"}), "no such file")
	mentions(t, a.refusal("get_skill", args{"id": "closed", "file": "long.txt"}), "needs a token")
	if closed := a.call("get_skill", args{"id": "closed"}); closed.File.Text != "" || !strings.Contains(closed.Notice, "restricted") {
		t.Errorf("got %+v: %s", closed.File, closed.Notice)
	}
}

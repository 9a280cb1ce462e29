package calls

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/skillnode/skillnode/httpbridge"
	"github.com/skillnode/skillnode/node"
	"github.com/skillnode/skillnode/node/follow"
	"github.com/skillnode/skillnode/node/listing"
	"github.com/skillnode/skillnode/node/source"
	"github.com/skillnode/skillnode/skill"
)

type ownSource struct{ files fs.FS }

func (ownSource) Name() string { return "name" }

func (s ownSource) Load() (source.Snapshot, error) {
	skills, err := source.Parse(nil)
	skills[0].Native, skills[0].Files = nil, s.files
	return source.Snapshot{Skills: skills}, err
}

func (ownSource) Follow(context.Context, func(source.Snapshot)) {}

func startLight() (*node.Node, error) {
	servers, err := follow.New(follow.Config{From: []string{"mcp.json"}, LookupEnv: os.LookupEnv})
	if err != nil {
		return nil, err
	}
	return node.Start(node.Config{Light: true, Embeddings: node.Embeddings{}, Sources: []source.Source{servers, ownSource{}}})
}

func search(ctx context.Context, n *node.Node) (bool, error) {
	found, err := n.FindContext(ctx, listing.Query{Text: "text"})
	return found.Complete && !found.Fleeting && n.Light(), errors.Join(err, node.ErrLight)
}

func read(ctx context.Context, n *node.Node, s node.Skill, d *skill.Descriptor) error {
	native, err := n.Native(ctx, s.Ref())
	if s.Native == "" || d.Endpoint.URL != skill.AgentSkillEndpoint {
		return errors.Join(err, node.ErrNoNative, node.ErrWithheld)
	}
	file, _ := n.Stat(ctx, s, native.Files[0].Path)
	_, _ = n.File(ctx, s, file.Path)
	text, _ := n.NativeJSON(ctx, s)
	return n.PublishNative(time.Minute, d, text)
}

func pick(ctx context.Context, n *node.Node) (bool, error) {
	ref := node.Ref{ID: "id", Any: true}
	_, _ = n.Get(ref)
	_, _ = n.GetContext(ctx, ref)
	s, _ := n.Pick(ctx, ref)
	presence, err := n.Check(ctx, s.Publisher.PeerID, true)
	return presence == s.Publisher.Presence && s.Publisher.OutOfReach, err
}

func count(n *node.Node) int {
	return len(n.Nodes(true)) + len(n.Publishers(true)) + len(n.Tags(true, 1)) + len(n.Sources())
}

func serve(n *node.Node, listener net.Listener) error {
	bridge := httpbridge.New(n, httpbridge.Options{
		AllowOrigins: []string{"*"}, RequireToken: true, RequireTokenFor: func(*http.Request) bool { return true },
	})
	return httpbridge.NewServer(http.StripPrefix("/discovery", bridge)).Serve(httpbridge.Listen(listener))
}

package probe

import (
	"context"
	"errors"
	"os"

	"github.com/skillnode/skillnode/internal/upstream"
	"github.com/skillnode/skillnode/internal/upstream/mcpclient"
)

// runCommand starts a server, lists its tools, and stops it.
func runCommand(ctx context.Context, command *upstream.Command) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	session, err := mcpclient.Start(ctx, command)
	if err != nil {
		return answer{}, err
	}
	defer session.Close()
	found, err := listTools(ctx, session)
	if errors.Is(err, mcpclient.ErrNotMCP) {
		return answer{}, errors.New("its command ended or broke the protocol without listing tools; run it by hand to see why")
	}
	if err != nil {
		return answer{}, err
	}
	found.Inherited = os.Environ()
	return found.answer(), nil
}

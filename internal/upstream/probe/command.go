package probe

import (
	"context"
	"errors"
	"os"

	"github.com/skillnode/skillnode/internal/upstream/mcpclient"
)

// readCommand lists a command's tools, and starts it if it is not running. It leaves it running only for calls.
func (r *Reader) readCommand(ctx context.Context) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	if !r.IsRunning() {
		r.stopCommand()
		if err := r.startCommand(ctx); err != nil {
			return answer{}, err
		}
	}
	found, err := listTools(ctx, r.command)
	if isOnlyBusy(r.command, err) {
		return answer{}, ErrBusy
	}
	if err != nil || !r.ForCalls {
		r.stopCommand()
	}
	if errors.Is(err, mcpclient.ErrNotMCP) {
		return answer{}, errors.New("its command ended or broke the protocol without listing tools; run it by hand to see why")
	}
	if err != nil {
		return answer{}, err
	}
	found.Inherited = os.Environ()
	return found.answer(), nil
}

// startCommand tries the newer generation first for calls, since they may ask for input. Some older servers end at that.
func (r *Reader) startCommand(ctx context.Context) (err error) {
	if r.ForCalls && !r.needsHandshake {
		r.command, err = mcpclient.Start(ctx, r.Target.Command, mcpclient.Stateless, r.OnChange)
		if !errors.Is(err, mcpclient.ErrEnded) {
			return err
		}
	}
	r.command, err = mcpclient.Start(ctx, r.Target.Command, mcpclient.Handshake, r.OnChange)
	r.needsHandshake = r.ForCalls && err == nil
	return err
}

func (r *Reader) stopCommand() {
	if r.command != nil {
		r.command.Close()
		r.command = nil
	}
}

// IsRunning reports whether the target's command runs, so that a read does not start it.
func (r *Reader) IsRunning() bool { return r.command != nil && !r.command.HasEnded() }

package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/skillnode/skillnode/internal/base/loop"
	"github.com/skillnode/skillnode/internal/convert"
	"github.com/skillnode/skillnode/internal/upstream/mcpclient"
)

// A command that is only listed gets quietTime to announce tools that it adds late, and as much again after each announcement.
const (
	quietTime = time.Second
	maxLinger = 5 * time.Second
)

// readCommand lists a command's tools, and starts it if it is not running. It leaves it running only for calls.
func (r *Reader) readCommand(ctx context.Context) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	if !r.IsRunning() {
		r.stopCommand()
		if err := r.startCommand(ctx); err != nil {
			return answer{}, r.withOutput(err)
		}
	}
	found, err := listTools(ctx, r.command)
	if isOnlyBusy(r.command, err) {
		return answer{}, ErrBusy
	}
	if err == nil && !r.ForCalls && r.announcesLate(ctx) {
		found, err = listTools(ctx, r.command)
	}
	if err != nil || !r.ForCalls {
		r.stopCommand()
	}
	if errors.Is(err, mcpclient.ErrNotMCP) {
		err = errors.New("its command ended or broke the protocol without listing tools")
	}
	if err != nil {
		return answer{}, r.withOutput(err)
	}
	found.Inherited = os.Environ()
	return found.answer(), nil
}

// announcesLate waits until the command has stopped announcing changes, and reports whether it should be listed again.
func (r *Reader) announcesLate(ctx context.Context) (announced bool) {
	ctx, cancel := context.WithTimeout(ctx, maxLinger)
	defer cancel()
	for waiting := r.command.Server.Capabilities.Tools.ListChanged; waiting; {
		select {
		case <-r.announced:
			announced = true
		case <-time.After(quietTime):
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
	}
	return announced && r.IsRunning()
}

// withOutput adds the end of the standard error of a command that has been stopped.
func (r *Reader) withOutput(err error) error {
	if text := convert.NewSource(r.Target).CleanOutput(r.stderr.String(), os.Environ()); text != "" {
		return fmt.Errorf("%w; its standard error ends: %s", err, text)
	}
	return err
}

// startCommand tries the newer generation first for calls, since they may ask for input. Some older servers end at that.
func (r *Reader) startCommand(ctx context.Context) error {
	if r.ForCalls && !r.needsHandshake {
		if err := r.start(ctx, mcpclient.Stateless); !errors.Is(err, mcpclient.ErrEnded) {
			return err
		}
	}
	err := r.start(ctx, mcpclient.Handshake)
	r.needsHandshake = r.ForCalls && err == nil
	return err
}

func (r *Reader) start(ctx context.Context, first mcpclient.Generation) (err error) {
	r.stamp = mcpclient.Stamp(r.Target.Command)
	r.stderr = &tail{}
	r.announced = loop.NewSignal()
	onChange := r.announced.Raise
	if r.ForCalls {
		onChange = r.OnChange
	}
	r.command, err = mcpclient.Start(ctx, r.Target, r.stderr, first, onChange)
	return err
}

// IsOutdated reports whether the target's program has changed since it was last started.
func (r *Reader) IsOutdated() bool { return r.stamp != mcpclient.Stamp(r.Target.Command) }

func (r *Reader) stopCommand() {
	if r.command != nil {
		r.command.Close()
		r.command = nil
	}
}

// IsRunning reports whether the target's command runs, so that a read does not start it.
func (r *Reader) IsRunning() bool { return r.command != nil && !r.command.HasEnded() }

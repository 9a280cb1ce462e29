package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/skillnode/skillnode/internal/base/atomicfile"
	"github.com/skillnode/skillnode/internal/cli/client"
	"github.com/skillnode/skillnode/store"
)

func newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the running node's identity, skills and tokens",
		Long: `Save the running node's identity, stored skills and tokens to FILE, which is
replaced only once the backup is whole. It holds secrets, so only you can read
it. A FILE of - is standard output.`,
		Example: "  skillnode backup node.tar",
		Args:    exactlyOne("a file"),
		RunE:    clientAction(runBackup),
	}
	jsonFlag(cmd)
	nodeFlags(cmd)
	return cmd
}

func runBackup(ctx context.Context, in *invocation, c *client.Client) error {
	ctx, stop := untilSignal(ctx) // so that no half-written secrets stay behind
	defer stop()
	path := in.args[0]
	if path == standardStream {
		if terminalWidth(in.out) > 0 {
			return usagef("a backup is not text; redirect standard output, or name a file")
		}
		return c.Backup(ctx, in.out)
	}
	if err := checkBackupTarget(in.settings, path); err != nil {
		return err
	}
	if err := atomicfile.Write(path, func(w io.Writer) error { return c.Backup(ctx, w) }); err != nil {
		return fmt.Errorf("cannot back up to %s: %w", path, err)
	}
	return in.result(map[string]string{"file": path}, "saved "+path)
}

// checkBackupTarget refuses to replace a device, or one of the files that are being saved.
func checkBackupTarget(s settings, path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a folder, a pipe or a device; name a file, or - for standard output", path)
	}
	if dir, err := s.dataDir(); err == nil && sameFile(dir, filepath.Dir(path)) {
		return fmt.Errorf("%s is in the data folder; keep the backup somewhere else", path)
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errors.Join(errA, errB) == nil && os.SameFile(infoA, infoB)
}

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new data folder from a backup",
		Long: `Check a backup and unpack it into the data folder, which must not hold a node
already. A FILE of - is standard input.`,
		Example: "  skillnode restore node.tar --data /srv/skillnode",
		Args:    exactlyOne("a backup file"),
		RunE:    action(runRestore),
	}
	jsonFlag(cmd)
	dataFlag(cmd)
	return cmd
}

func runRestore(_ context.Context, in *invocation) error {
	dir, err := in.dataDir()
	if err != nil {
		return err
	}
	archive, err := openInput(in.in, in.args[0])
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := store.Restore(dir, archive); err != nil {
		return fmt.Errorf("cannot restore %s: %w", in.args[0], err)
	}
	return in.result(map[string]string{"data": dir}, "restored to "+dir)
}

package store

import (
	"bytes"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// checkFullDisk puts a store through a time without space.
func checkFullDisk(t *testing.T, dir string, takeSpace, giveSpace func()) {
	s := open(t, dir)
	own, others := fill(t, s), fillCache(t, s)
	large := Skill{ID: "very large", Document: bytes.Repeat([]byte{1}, 1<<20)}
	update := []CacheUpdate{{Publisher: "large", PutDescriptors: byHash(large.Document)}}

	takeSpace()
	for range 2 {
		wantError(t, s.PutSkills(large), ErrDiskFull, nodeFile)
		wantError(t, s.UpdateCache(update), ErrDiskFull, cacheFile)
		wantEqual(t, "user data", readUserData(t, s), own)
		wantCache(t, s, others, 0)
	}
	wantError(t, s.Backup(new(bytes.Buffer)), ErrDiskFull)
	giveSpace()
	must(t, s.PutSkills(large))
	must(t, s.UpdateCache(update))
	own.Skills = append(own.Skills, large)
	must(t, s.Close())

	// There is no room even for an empty cache.
	must(t, os.Remove(filepath.Join(dir, cacheFile)))
	takeSpace()
	s = open(t, dir)
	wantEqual(t, "user data", readUserData(t, s), own)
	wantCache(t, s, cacheModel{}, 0)
	wantError(t, s.UpdateCache(update), ErrDiskFull)
	giveSpace()
	wantCache(t, s, fillCache(t, s), 0)
}

func TestFileSizeLimit(t *testing.T) {
	dir := os.Getenv(childDirVariable)
	if dir == "" {
		if output, err := child(t, t.TempDir()).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	signal.Ignore(syscall.SIGXFSZ)
	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	checkFullDisk(t, dir,
		func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: usual.Max})) },
		func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) })
}

func TestFullDisk(t *testing.T) {
	dir := os.Getenv(childDirVariable)
	if dir == "" {
		var output bytes.Buffer
		cmd := child(t, t.TempDir())
		cmd.Stdout, cmd.Stderr = &output, &output
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if err := cmd.Start(); err != nil {
			testkit.Missing(t, "needs root, for a mount namespace: %v", err)
		}
		if err := cmd.Wait(); err != nil {
			t.Fatalf("%v\n%s", err, &output)
		}
		return
	}
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"))
	ballast := filepath.Join(dir, "ballast")
	checkFullDisk(t, dir,
		func() { wantError(t, os.WriteFile(ballast, make([]byte, 8<<20), 0o600), syscall.ENOSPC) },
		func() { must(t, os.Remove(ballast)) })
}

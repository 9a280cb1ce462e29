package store

import (
	"flag"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// TestMain keeps the tests' folders in memory if there is room. On a busy disk they would spend nine
// tenths of their time in fsync, whose effect only a power cut shows. Benchmarks stay on the disk.
func TestMain(m *testing.M) {
	const memory, room = "/dev/shm", 256 << 20
	flag.Parse()
	var fs unix.Statfs_t
	err := unix.Statfs(memory, &fs)
	if err == nil && fs.Bavail*uint64(fs.Bsize) >= room && unix.Access(memory, unix.W_OK) == nil && flag.Lookup("test.bench").Value.String() == "" {
		os.Setenv("TMPDIR", memory)
	}
	m.Run()
}

//go:build packages && linux

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

// bootScript becomes systemd in a container. The kernel's settings are read-only there, the devices and temporary
// folders are its own, and the machine's units are hidden, so that nothing starts but the journal.
const bootScript = `
mount --bind -o ro /proc/sys /proc/sys
mount -t sysfs -o ro sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /tmp
mount -t tmpfs tmpfs /var/tmp

mkdir /run/dev
mount -t tmpfs -o mode=755 tmpfs /run/dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty /run/dev
mount --move /run/dev /dev
mkdir /dev/pts /dev/shm
mount -t devpts -o newinstance devpts /dev/pts
ln -s pts/ptmx /dev/ptmx

mkdir /run/units
cp /lib/systemd/system/systemd-journald.service /lib/systemd/system/systemd-journald.socket /run/units
for target in sysinit basic multi-user; do
	printf '[Unit]\nWants=systemd-journald.service\nDefaultDependencies=no\n' > /run/units/$target.target
done
for folder in /etc/systemd/system /lib/systemd/system /usr/lib/systemd/system /lib/systemd/system-generators; do
	mount -t tmpfs -o mode=755 tmpfs $folder
done
cp /run/units/* /etc/systemd/system

systemd-id128 new > /etc/machine-id
echo "$1" > /etc/hostname
mount --make-rshared /
exec env -i container=other setpriv --bounding-set=-sys_boot,-sys_module,-sys_time /lib/systemd/systemd --unit=multi-user.target
`

// host is a copy of this machine that runs systemd. Its network is only what a test links it to.
type host struct {
	shell
	pid string // of its systemd
}

// bootHost returns a host that has the package installed.
func bootHost(t *testing.T, name, deb string) host {
	t.Helper()
	needPrograms(t, "/lib/systemd/systemd", "ip", "findmnt")
	overlay := newOverlay(t)
	overlay.run(t, "cp", deb, "/run/skillnode.deb")

	enterGroup := []string{"sh", "-euc", `echo $$ > "$0/cgroup.procs"; exec "$@"`, newControlGroup(t)}
	container := testproc.Program{Path: "unshare", Wrapper: slices.Concat(enterGroup, overlay.wrapper)}.Start(t,
		"--cgroup", "--ipc", "--net", "--pid", "--uts", "--mount-proc", "--kill-child", "sh", "-euc", bootScript, "sh", name)
	t.Cleanup(container.Kill)

	var h host
	testkit.Eventually(t, func() error {
		children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", container.PID()))
		if err != nil {
			return err
		}
		h.pid = strings.TrimSpace(string(children))
		if command, _ := os.ReadFile("/proc/" + h.pid + "/comm"); string(command) != "systemd\n" {
			return errors.New("systemd has not started")
		}
		h.wrapper = []string{"nsenter", "--all", "--target=" + h.pid}
		_, err = h.try("systemctl", "is-active", "multi-user.target", "systemd-journald.service")
		return err
	})
	t.Cleanup(func() {
		if t.Failed() {
			journal, err := h.try("journalctl", "--unit=skillnode")
			t.Logf("the journal of %s (%v):\n%s", name, err, journal)
		}
	})
	h.run(t, "dpkg", "--install", "/run/skillnode.deb")
	return h
}

// path returns where the test finds a file of the host.
func (h host) path(name string) string { return filepath.Join("/proc", h.pid, "root", name) }

// write makes a file on the host that every user can read.
func (h host) write(t *testing.T, name, content string) {
	t.Helper()
	testkit.Must(t, os.WriteFile(h.path(name), []byte(content), 0o644))
	h.run(t, "chmod", "644", name) // whatever the umask
}

// newControlGroup returns the folder of an empty group below the test's own, for a systemd to manage.
func newControlGroup(t *testing.T) string {
	t.Helper()
	mount, err := shell{}.try("findmnt", "--types=cgroup2", "--first-only", "--noheadings", "--output=TARGET")
	if err != nil {
		testkit.Missing(t, "needs version 2 of control groups: %v", err)
	}
	own := shell{}.run(t, "sed", "-n", "s/^0:://p", "/proc/self/cgroup")
	group, err := os.MkdirTemp(filepath.Join(mount, own), "skillnode-test-") //nolint:usetesting // a group is a folder of that mount
	if err != nil {
		testkit.Missing(t, "needs the right to make a control group: %v", err)
	}
	t.Cleanup(func() {
		testkit.Eventually(t, func() error { return removeControlGroup(group) }) // it is busy until its processes have ended
	})
	return group
}

// removeControlGroup removes a group and those below it. Their files go with them, and cannot be deleted.
func removeControlGroup(group string) error {
	var folders []string
	err := filepath.WalkDir(group, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			folders = append(folders, path)
		}
		return err
	})
	for _, folder := range slices.Backward(folders) {
		err = errors.Join(err, syscall.Rmdir(folder))
	}
	return err
}

// link joins two hosts by a cable.
func link(t *testing.T, a, b host) {
	t.Helper()
	inFirst := shell{wrapper: []string{"nsenter", "--net", "--target=" + a.pid}}
	inFirst.run(t, "ip", "link", "add", "eth0", "type", "veth", "peer", "name", "eth0", "netns", b.pid)
	for i, h := range []host{a, b} {
		h.run(t, "ip", "address", "add", fmt.Sprintf("192.168.77.%d/24", i+1), "dev", "eth0")
		h.run(t, "ip", "link", "set", "eth0", "up")
	}
}

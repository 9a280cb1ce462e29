//go:build unix

package folder

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func TestANamedPipeIsAProblemAndNoHang(t *testing.T) {
	s := newSandbox(t)
	s.must(syscall.Mkfifo(s.path("pipe.json"), 0o600))
	if got, err := Read(s.dir); err != nil || summary(got) != "?pipe.json" {
		t.Errorf("got %q, %v", summary(got), err)
	}
}

func TestAnUnreadableSubfolderIsAnErrorAndHidesNoOtherChange(t *testing.T) {
	if os.Geteuid() == 0 {
		// Root can read any folder, but not from a user namespace.
		cmd := exec.Command("unshare", "--user", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
		output, err := cmd.CombinedOutput()
		if !bytes.Contains(output, []byte("=== RUN")) {
			testkit.Missing(t, "needs a user other than root, or a user namespace: %v %s", err, output)
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	s := newSandbox(t)
	s.write("a.json", descriptor("a", "public"))
	s.write("sub/b.json", descriptor("b", "public"))
	f := s.follow(".")

	s.must(os.Chmod(s.path("sub"), 0))
	defer func() { s.must(os.Chmod(s.path("sub"), 0o755)) }()
	if _, err := Read(s.dir); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	s.write("a.json", descriptor("a", "private"))
	f.reaches("error a:private b:public")
	s.must(os.Chmod(s.path("sub"), 0o755))
	f.reaches("a:private b:public")
}

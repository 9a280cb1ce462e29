//go:build unix

package folder

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"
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
		t.Skip("root can read any folder")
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

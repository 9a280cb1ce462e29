package folder

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

func native(id, access, tool string) string {
	return fmt.Sprintf(`{"for": {"id": %q, "access": %q}, "protocol": "mcp", "server": {}, "tool": {"name": %q}}`, id, access, tool)
}

func (r report) hasTool(id, tool string) bool {
	return r.Skills[id] != nil && strings.Contains(string(r.Skills[id].Native), tool)
}

func TestWhichNativeFilesAreTaken(t *testing.T) {
	s := newSandbox(t)
	for name, text := range map[string]string{
		"ok": native("ok", "public", "tool"), "widened": native("widened", "private", "tool"), "other": native("gone", "public", "tool"),
		"cut": `{"for": {"id": "ok"`,
	} {
		s.write(name+".json", descriptor(name, "public"))
		s.write(name+".native", text)
	}
	s.write("program.native", "\x7fELF")
	c, err := Read(s.dir)
	s.must(err)
	if got, want := summary(c), "cut:public ok:public other:public widened:public ?cut.native ?other.native ?widened.native"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for id, found := range c.Skills {
		if (found.Native != nil) != (id == "ok") {
			t.Errorf("%s has the native description %q", id, found.Native)
		}
	}
}

func TestANativeFileIsFollowed(t *testing.T) {
	testkit.Slow(t)
	for name, prepare := range map[string]func(*Watcher){"by events": withoutSweeps, "by polling": withoutEvents} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("a.json", descriptor("a", "private"))
			f := s.follow(".", prepare)
			s.write("a.native", native("a", "private", "first"))
			f.until(func(r report) bool { return r.hasTool("a", "first") })
			s.write("a.native", native("a", "private", "secret"))
			f.until(func(r report) bool { return r.hasTool("a", "secret") })

			s.write("a.json", descriptor("b", "public"))
			f.until(func(r report) bool {
				if r.hasTool("b", "secret") {
					t.Error("a private skill's native description went to a public one")
				}
				return r.String() == "b:public ?a.native"
			})
			s.write("a.native", native("b", "public", "open"))
			f.until(func(r report) bool { return r.hasTool("b", "open") })
			s.remove("a.native")
			f.until(func(r report) bool { return r.String() == "b:public" && !r.hasTool("b", "open") })
		})
	}
}

func TestADescriptorKeepsItsNativeFileWhileTheyMove(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("a.json", descriptor("a", "public"))
	s.write("a.native", native("a", "public", "tool"))
	last, err := Read(s.dir)
	s.must(err)
	s.rename("a.json", "b.json")
	next, err := Read(s.dir)
	s.must(err)
	if !next.hasLost("a", last) {
		t.Error("half of a move would be published")
	}
}

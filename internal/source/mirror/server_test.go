package mirror

import (
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/skill"
)

func (f *follower) eventually(ids, problem string) {
	f.t.Helper()
	testkit.Eventually(f.t, func() error { return f.has(ids, problem) })
}

func TestFollowsNginx(t *testing.T) {
	testkit.Slow(t)
	root := t.TempDir()
	path, log := filepath.Join(root, "skill-sharing"), filepath.Join(root, "access.log")
	write := func(ids ...string) {
		if err := os.WriteFile(path, []byte(index(ids...)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("a", "b")
	url := testkit.Nginx(t, fmt.Sprintf(`access_log %q; location /.well-known/ { alias "%s/"; }`, log, root))
	f := follow(t, Config{URL: url, TTL: 400 * time.Millisecond})
	f.eventually("[a b]", "")
	write("a", "c") // the same size, and most likely the same second
	f.eventually("[a c]", "")
	testkit.Eventually(t, func() error {
		if text, err := os.ReadFile(log); !strings.Contains(string(text), `" 304 `) {
			return errors.Join(errors.New("nginx has not answered 304"), err)
		}
		return nil
	})
	write("c")
	f.eventually("[c]", "")
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	f.eventually("none", "404")
}

func TestFollowsARedirectThenLosesTheServer(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/base"+skill.IndexPath, http.RedirectHandler("/index.json", http.StatusFound))
	mux.Handle("/index.json", reply(http.StatusOK, index("a")))
	var down atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f := follow(t, Config{URL: server.URL + "/base", TTL: 200 * time.Millisecond})
	f.eventually("[a]", "")
	down.Store(true)
	f.eventually("none", server.URL+"/base"+skill.IndexPath+" EOF")
}

func TestTheSizeLimitCountsInflatedBytes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		defer packer.Close()
		blanks := []byte(strings.Repeat(" ", 1<<20))
		for range skill.MaxFileSize/len(blanks) + 1 {
			_, _ = packer.Write(blanks)
		}
	}))
	t.Cleanup(server.Close)
	follow(t, Config{URL: server.URL, TTL: time.Hour}).eventually("none", "64 MiB")
}

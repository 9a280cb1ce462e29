package testkit

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// One process, with no workers, stays the user who started it, and so reads a test's private folders.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events { worker_connections 1024; }
http {
	access_log off;
	default_type application/json;
	client_body_temp_path temp;
	fastcgi_temp_path temp;
	proxy_temp_path temp;
	scgi_temp_path temp;
	uwsgi_temp_path temp;
	server {
		listen %s;
		%s
	}
}
`

// Nginx runs nginx as one process on a loopback port until the test ends, and
// returns its URL. directives is the inside of its server block, without
// listen, such as `root "/some/folder";`. It skips the test where there is no nginx.
func Nginx(t testing.TB, directives string) string {
	t.Helper()
	program, err := exec.LookPath("nginx")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/nginx") // on root's PATH only
	}
	if err != nil {
		Missing(t, "needs nginx: %v", err)
	}
	// nginx cannot pick its own port, and another test may take ours before it does.
	for attempt := 1; ; attempt++ {
		address, log, ok := startNginx(t, program, directives)
		if ok {
			return "http://" + address
		}
		if attempt == 3 || !strings.Contains(log, "already in use") {
			t.Fatalf("nginx did not start: %s", log)
		}
	}
}

func startNginx(t testing.TB, program, directives string) (address, log string, ok bool) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address = listener.Addr().String()
	listener.Close()

	dir := t.TempDir()
	config := filepath.Join(dir, "nginx.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, nginxConfig, address, directives), 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	cmd := exec.Command(program, "-p", dir, "-c", config, "-e", "stderr")
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it ends by being killed, or says why on stderr
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		<-exited
	})

	Eventually(t, func() error {
		select {
		case <-exited:
			log = stderr.String()
			return nil
		default:
		}
		// It writes this file once it is listening.
		_, err := os.Stat(filepath.Join(dir, "nginx.pid"))
		ok = err == nil
		return err
	})
	return address, log, ok
}

//go:build packages && linux

package main

import (
	"debug/buildinfo"
	"debug/elf"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/skillnode/skillnode/internal/test/testkit"
	"github.com/skillnode/skillnode/internal/test/testproc"
)

const (
	unitPath     = "/usr/lib/systemd/system/skillnode.service"
	settingsPath = "/etc/skillnode/skillnode.env"
	identityPath = "/var/lib/skillnode/identity.key"
)

// The steps follow one installation through its life, and so build on each other.
func TestTheDebianPackage(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		testkit.Missing(t, "needs an amd64 machine")
	}
	needPrograms(t, "dpkg", "adduser", "sha256sum")
	root := newOverlay(t)
	if _, err := root.try("getent", "passwd", "skillnode"); err == nil {
		testkit.Missing(t, "needs a machine that has never had skillnode installed")
	}

	linux, dist := target{"linux", "amd64"}, t.TempDir()
	shell{dir: testkit.Root()}.run(t, "go", "run", "./packaging", "-targets", linux.String(), "-version", testVersion, "-out", dist)
	deb := filepath.Join(dist, linux.debName(testVersion))
	root.run(t, "dpkg", "--install", deb)

	t.Run("checksums", func(t *testing.T) {
		got := shell{dir: dist, env: []string{"LC_ALL=C"}}.run(t, "sha256sum", "--check", "--strict", checksumsFile)
		for _, name := range []string{linux.binaryName(testVersion), linux.debName(testVersion), licencesFile} {
			if !strings.Contains(got, name+": OK") {
				t.Errorf("%s is not in %q", name, got)
			}
		}
	})
	t.Run("binary", func(t *testing.T) { isStaticAndStripped(t, filepath.Join(dist, linux.binaryName(testVersion))) })
	t.Run("extras", func(t *testing.T) { hasCompletionsAndLicences(t, root, deb) })
	t.Run("exposes nothing", func(t *testing.T) { exposesNothing(t, root) })
	t.Run("unit", func(t *testing.T) {
		needPrograms(t, "systemd-analyze")
		if complaints := root.run(t, "sh", "-c", `systemd-analyze verify "$0" 2>&1`, unitPath); strings.Contains(complaints, "skillnode") {
			t.Error(complaints)
		}
		if !strings.Contains(root.run(t, "systemd-analyze", "--help"), "--offline") {
			testkit.Missing(t, "needs systemd 250 or later, to rate the unit")
		}
		rating := root.run(t, "systemd-analyze", "security", "--offline=true", "--threshold=20", unitPath) // 2.0 of 10
		t.Log(rating[strings.LastIndex(rating, "\n")+1:])
	})
	t.Run("main job", func(t *testing.T) { serviceDoesTheMainJob(t, root) })
	t.Run("team under systemd", func(t *testing.T) { servicesFormATeamAndCall(t, deb) })
	t.Run("upgrade and purge", func(t *testing.T) { keepsTheOperatorsData(t, root, deb) })
}

func isStaticAndStripped(t *testing.T, path string) {
	binary, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer binary.Close()
	for _, section := range []string{".interp", ".dynamic", ".symtab", ".debug_info"} {
		if binary.Section(section) != nil {
			t.Errorf("it has a %s section", section)
		}
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil || !slices.Contains(info.Settings, debug.BuildSetting{Key: "-trimpath", Value: "true"}) {
		t.Errorf("it was not built with -trimpath: %v", err)
	}
}

func hasCompletionsAndLicences(t *testing.T, root shell, deb string) {
	files := t.TempDir() // a slim system has dpkg leave documentation out
	root.run(t, "dpkg", "--extract", deb, files)
	for path, want := range map[string]string{
		"bash-completion/completions/skillnode":    "__start_skillnode",
		"fish/vendor_completions.d/skillnode.fish": "complete -c skillnode",
		"zsh/vendor-completions/_skillnode":        "#compdef skillnode",
		"doc/skillnode/copyright":                  "==== github.com/libp2p/go-libp2p ",
	} {
		root.run(t, "grep", "--fixed-strings", want, filepath.Join(files, "usr", "share", path))
	}
}

func exposesNothing(t *testing.T, root shell) {
	if links := root.run(t, "find", "/etc", "/usr/lib/systemd", "-name", "skillnode.service", "-type", "l"); links != "" {
		t.Errorf("the service is enabled by %s", links)
	}
	want := []string{"SKILLNODE_LISTEN=/ip4/127.0.0.1/tcp/7471", "SKILLNODE_HTTP=127.0.0.1:7470"}
	if got := assignments(t, root, settingsPath); !slices.Equal(got, want) {
		t.Errorf("the settings are %q, want %q", got, want)
	}
	for _, folder := range []string{"/etc/skillnode/skills", "/var/lib/skillnode"} {
		root.as("skillnode", "skillnode").run(t, "ls", folder)
		if _, err := root.as("nobody", "nogroup").try("ls", folder); err == nil {
			t.Errorf("any user can read %s", folder)
		}
	}
}

func serviceDoesTheMainJob(t *testing.T, root shell) {
	operator := root.as("skillnode", "skillnode")
	peerID := operator.run(t, "skillnode", "id")
	root.run(t, "install", "--mode=644", samplePath(), "/etc/skillnode/skills")
	service := startService(t, root)

	var status struct {
		PeerID string   `json:"peer_id"`
		Addrs  []string `json:"addrs"`
	}
	testkit.Eventually(t, func() error {
		body, err := operator.try("skillnode", "status", "--json")
		if err != nil {
			return err
		}
		return json.Unmarshal([]byte(body), &status)
	})
	if status.PeerID != peerID {
		t.Errorf("the service is %s, but skillnode id said %s", status.PeerID, peerID)
	}
	root.run(t, "skillnode", "status", "--data", "/var/lib/skillnode")
	findsTheSample(t, testproc.Program{Path: "/usr/bin/skillnode", Wrapper: root.wrapper}, status.Addrs[0])

	root.run(t, "install", "--owner=skillnode", "/dev/null", "/run/node.tar")
	operator.run(t, "sh", "-c", "skillnode backup - > /run/node.tar")
	service.Stop()
	root.run(t, "find", "/var/lib/skillnode", "-mindepth", "1", "-delete")
	operator.run(t, "skillnode", "restore", "/run/node.tar")
	if got := operator.run(t, "skillnode", "id"); got != peerID {
		t.Errorf("the restored node is %s, want %s", got, peerID)
	}
}

// startService runs the installed unit's command, as its user and with its variables, on free
// loopback ports. Of the unit's sandbox it applies only the loss of privileges.
func startService(t *testing.T, root shell) *testproc.Process {
	unit := map[string][]string{}
	for _, line := range assignments(t, root, unitPath) {
		name, value, _ := strings.Cut(line, "=")
		unit[name] = append(unit[name], value)
	}
	command := strings.Fields(unit["ExecStart"][0])
	return testproc.Program{
		Path: command[0],
		Env: slices.Concat(unit["Environment"], assignments(t, root, unit["EnvironmentFile"][0]), []string{
			"SKILLNODE_LISTEN=" + testproc.Loopback(0), "SKILLNODE_HTTP=127.0.0.1:0", "SKILLNODE_VERIFY_ORIGINS=false",
		}),
		Wrapper: append(slices.Clip(root.wrapper), "setpriv", "--reuid", unit["User"][0], "--regid", unit["Group"][0],
			"--init-groups", "--no-new-privs", "--bounding-set=-all", "--pdeathsig=keep"),
	}.Start(t, command[1:]...)
}

// assignments returns the NAME=value lines of a file.
func assignments(t *testing.T, root shell, path string) []string {
	return strings.Split(root.run(t, "grep", "^[A-Za-z_]*=", path), "\n")
}

func keepsTheOperatorsData(t *testing.T, root shell, deb string) {
	root.as("skillnode", "skillnode").run(t, "skillnode", "id")
	identity := root.run(t, "sha256sum", identityPath)
	root.run(t, "sed", "--in-place", "$a SKILLNODE_NAME=edited", settingsPath)
	root.run(t, "dpkg", "--install", deb)
	if !slices.Contains(assignments(t, root, settingsPath), "SKILLNODE_NAME=edited") {
		t.Error("an upgrade lost the operator's setting")
	}

	root.run(t, "dpkg", "--purge", "skillnode")
	for _, path := range []string{"/usr/bin/skillnode", "/usr/share/skillnode", unitPath, settingsPath} {
		root.run(t, "test", "!", "-e", path)
	}
	if root.run(t, "sha256sum", identityPath) != identity {
		t.Error("the identity has changed")
	}
}

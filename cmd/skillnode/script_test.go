package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/skillnode/skillnode/internal/test/testkit"
	_ "github.com/skillnode/skillnode/internal/test/testmcp" // so that a script can follow this binary as a server
)

const (
	patience = 30 * time.Second
	// refusalLimit is how soon bad input must fail.
	refusalLimit = 2 * time.Second
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"skillnode": main}) }

func TestScripts(t *testing.T) {
	testkit.Slow(t)
	if runtime.GOOS == "windows" {
		testkit.Missing(t, "the scripts use signals and file modes")
	}
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, "state"))
			env.Setenv("EXAMPLES", filepath.Join(testkit.Root(), "examples", "skills"))
			// No script can listen beyond loopback by leaving a flag out.
			env.Setenv("SKILLNODE_LISTEN", "/ip4/127.0.0.1/tcp/0")
			env.Setenv("SKILLNODE_HTTP", "127.0.0.1:0")
			env.Values[processesKey{}] = map[string]*process{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"fails":      positive(fails),
			"refuses":    positive(refuses),
			"eventually": positive(eventually),
			"await":      positive(await),
			"capture":    positive(capture),
			"start":      positive(start),
			"serve":      positive(serve),
			"send":       positive(send),
			"end":        positive(end),
			"descriptor": positive(writeDescriptor),
			"expand":     positive(expand),
			"resave":     positive(resave),
			"mode":       positive(checkMode),
			"inert":      positive(checkInert),
			"cert":       positive(writeCertificate),
			"http":       positive(httpGet),
			"squat":      positive(squat),
		},
	})
}

func positive(do func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		do(ts, args)
	}
}

// fails STATUS ARG... runs skillnode, which must exit with that status.
func fails(ts *testscript.TestScript, args []string) {
	err := ts.Exec("skillnode", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// refuses is fails for bad input, which must fail soon and print no result.
func refuses(ts *testscript.TestScript, args []string) {
	began := time.Now()
	fails(ts, args)
	if took := time.Since(began); took > refusalLimit {
		ts.Fatalf("it took %v", took)
	}
	if out := ts.ReadFile("stdout"); out != "" {
		ts.Fatalf("it printed %q", out)
	}
}

func poll(ts *testscript.TestScript, check func() error) {
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			ts.Fatalf("%v", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func matches(pattern, text string) error {
	if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
		return fmt.Errorf("no match for %#q in:\n%s", pattern, text)
	}
	return nil
}

// eventually PATTERN ARG... runs skillnode until it succeeds and its output matches.
func eventually(ts *testscript.TestScript, args []string) {
	poll(ts, func() error {
		err := ts.Exec("skillnode", args[1:]...)
		return errors.Join(err, matches(args[0], ts.ReadFile("stdout")))
	})
}

// await PATTERN FILE waits for a file to match.
func await(ts *testscript.TestScript, args []string) {
	poll(ts, func() error {
		text, err := os.ReadFile(ts.MkAbs(args[1]))
		return errors.Join(err, matches(args[0], string(text)))
	})
}

// capture VARIABLE PATTERN FILE keeps the pattern's first group.
func capture(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[2])
	ts.Check(matches(args[1], text))
	ts.Setenv(args[0], regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(text)[1])
}

// checkMode MODE FILE checks permissions, in octal.
func checkMode(ts *testscript.TestScript, args []string) {
	info, err := os.Stat(ts.MkAbs(args[1]))
	ts.Check(err)
	if got := fmt.Sprintf("%o", info.Mode().Perm()); got != args[0] {
		ts.Fatalf("the mode is %s", got)
	}
}

// checkInert FILE... checks that nothing in the files would control a terminal.
func checkInert(ts *testscript.TestScript, args []string) {
	for _, file := range args {
		if text := ts.ReadFile(file); strings.ContainsAny(text, "\x1b\a\r\x7f\u009b\u202e") {
			ts.Fatalf("%s has control characters: %q", file, text)
		}
	}
}

package main

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

type processesKey struct{}

type process struct {
	*exec.Cmd
	input  io.WriteCloser
	exited chan struct{}
}

func processes(ts *testscript.TestScript) map[string]*process {
	return ts.Value(processesKey{}).(map[string]*process)
}

// start NAME ARG... runs skillnode in the background, writing to NAME.out and NAME.err.
func start(ts *testscript.TestScript, args []string) {
	name := args[0]
	p := &process{Cmd: exec.Command("skillnode", args[1:]...), exited: make(chan struct{})}
	p.Dir = ts.MkAbs(".")
	for _, variable := range []string{"HOME", "PATH", "XDG_STATE_HOME", "GORACE", "GOCOVERDIR", "SKILLNODE_TOKEN"} {
		p.Env = append(p.Env, variable+"="+ts.Getenv(variable))
	}
	for flag := range allFlags() {
		p.Env = append(p.Env, variableName(flag)+"="+ts.Getenv(variableName(flag)))
	}
	out, err := os.Create(ts.MkAbs(name + ".out"))
	ts.Check(err)
	defer out.Close()
	log, err := os.Create(ts.MkAbs(name + ".err"))
	ts.Check(err)
	defer log.Close()
	p.Stdout, p.Stderr = out, log
	p.input, err = p.StdinPipe()
	ts.Check(err)
	ts.Check(p.Start())
	go func() {
		_ = p.Wait() // end checks the status
		close(p.exited)
	}()
	ts.Defer(func() {
		_ = p.Process.Kill() // it may have ended
		<-p.exited
	})
	processes(ts)[name] = p
}

// serve NAME ARG... starts a node, and sets NAME_URL, NAME_PORT, NAME_ID and NAME_ADDR once it is up.
func serve(ts *testscript.TestScript, args []string) {
	name := args[0]
	start(ts, append([]string{name, "serve"}, args[1:]...))
	poll(ts, func() error {
		select {
		case <-processes(ts)[name].exited:
			ts.Fatalf("it exited: %s", ts.ReadFile(name+".err"))
		default:
		}
		return matches("/p2p/", ts.ReadFile(name+".out"))
	})
	for suffix, pattern := range map[string]string{
		"_URL": `(https?://[\d.:]+)`, "_PORT": `://[\d.]+:(\d+)`, "_ID": `(12D3KooW\w+)`, "_ADDR": `(/ip4/\S+?/p2p/\w+)`,
	} {
		capture(ts, []string{name + suffix, pattern, name + ".out"})
	}
}

// send NAME LINE writes to a background process.
func send(ts *testscript.TestScript, args []string) {
	_, err := io.WriteString(processes(ts)[args[0]].input, args[1]+"\n")
	ts.Check(err)
}

// end NAME TERM|INT|KILL|EOF ends a background process, which must exit cleanly unless it is killed.
func end(ts *testscript.TestScript, args []string) {
	p, how := processes(ts)[args[0]], args[1]
	if how == "EOF" {
		ts.Check(p.input.Close())
	} else {
		ts.Check(p.Process.Signal(map[string]os.Signal{"TERM": syscall.SIGTERM, "INT": os.Interrupt, "KILL": os.Kill}[how]))
	}
	select {
	case <-p.exited:
	case <-time.After(patience):
		ts.Fatalf("it is still running")
	}
	if how != "KILL" && !p.ProcessState.Success() {
		ts.Fatalf("%v: %s", p.ProcessState, ts.ReadFile(args[0]+".err"))
	}
}

// Command packaging builds a release: static binaries, Debian packages, licences and checksums.
// It needs only Go.
//
//	go run ./packaging -version v1.2.3
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/mod/semver"
)

func main() {
	r, err := parseFlags(os.Args[1:])
	if err != nil {
		exit(2, err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = r.build(ctx)
	stop()
	if err != nil {
		exit(1, err)
	}
}

func exit(status int, err error) {
	fmt.Fprintln(os.Stderr, "packaging:", err)
	os.Exit(status)
}

func parseFlags(args []string) (r *release, err error) {
	r = new(release)
	flags := flag.NewFlagSet("packaging", flag.ExitOnError)
	flags.StringVar(&r.version, "version", "v0.0.0-dev", "the `version` to build in")
	flags.StringVar(&r.out, "out", "dist", "the `folder` to write to")
	targets := flags.String("targets", allTargets, "what to build: a `list` with commas")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag; name targets with -targets", flags.Arg(0))
	case r.version == "" || semver.Canonical(r.version) != r.version:
		return nil, fmt.Errorf("-version %q is not a version such as v1.2.3 or v1.2.3-rc.1", r.version)
	case r.out == "":
		return nil, errors.New("-out is empty; name a folder")
	}
	r.targets, err = parseTargets(*targets)
	return r, err
}

package main

import (
	"fmt"
	"slices"
	"strings"
)

const allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"

const maxLinuxBinary = 50 << 20

// target is a system and a processor, by Go's names. Debian calls these processors the same.
type target struct{ os, arch string }

func parseTargets(list string) ([]target, error) {
	var targets []target
	for name := range strings.SplitSeq(list, ",") {
		if name = strings.TrimSpace(name); !slices.Contains(strings.Split(allTargets, ","), name) {
			return nil, fmt.Errorf("-targets has %q; choose from %s", name, allTargets)
		}
		system, arch, _ := strings.Cut(name, "/")
		if t := (target{system, arch}); !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

func (t target) String() string { return t.os + "/" + t.arch }

// environment also pins the oldest processors, whatever the builder's own settings are.
func (t target) environment() []string {
	return []string{"GOOS=" + t.os, "GOARCH=" + t.arch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0"}
}

func (t target) binaryName(version string) string {
	name := fmt.Sprintf("skillnode_%s_%s_%s", strings.TrimPrefix(version, "v"), t.os, t.arch)
	if t.os == "windows" {
		name += ".exe"
	}
	return name
}

func (t target) debName(version string) string {
	return fmt.Sprintf("skillnode_%s_%s.deb", strings.TrimPrefix(version, "v"), t.arch)
}

func (t target) checkSize(size int64) error {
	if t.os == "linux" && size > maxLinuxBinary {
		return fmt.Errorf("the binary has %d bytes, which is over the limit of %d MiB", size, maxLinuxBinary>>20)
	}
	return nil
}

package main

import (
	"slices"
	"strings"
	"testing"
)

func TestFlagsPickTargets(t *testing.T) {
	for list, want := range map[string][]string{
		allTargets: {
			"skillnode_1.2.3_linux_amd64", "skillnode_1.2.3_linux_arm64", "skillnode_1.2.3_darwin_amd64",
			"skillnode_1.2.3_darwin_arm64", "skillnode_1.2.3_windows_amd64.exe", "skillnode_1.2.3_windows_arm64.exe",
		},
		"linux/arm64, linux/arm64": {"skillnode_1.2.3_linux_arm64"},
	} {
		r, err := parseFlags([]string{"-version", "v1.2.3", "-targets", list})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, target := range r.targets {
			got = append(got, target.binaryName(r.version))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", list, got, want)
		}
	}
}

func TestWrongFlagsAreNamed(t *testing.T) {
	for arg, want := range map[string]string{
		"-targets=plan9/386":    "linux/amd64",
		"-targets=":             "-targets",
		"-version=1.2.3":        "v1.2.3",
		"-version=":             "-version",
		"-version=v1.2.3 -X a=": "-version",
		"-out=":                 "-out",
		"linux/amd64":           "-targets",
	} {
		if _, err := parseFlags([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", arg, err, want)
		}
	}
}

func TestOnlyLinuxBinariesHaveASizeLimit(t *testing.T) {
	linux, windows := target{"linux", "arm64"}, target{"windows", "arm64"}
	if linux.checkSize(50<<20) != nil || linux.checkSize(50<<20+1) == nil || windows.checkSize(50<<20+1) != nil {
		t.Error("want 50 MiB to be the most for Linux, and no limit for Windows")
	}
}

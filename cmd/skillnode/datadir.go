package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
)

func dataFlag(cmd *cobra.Command) {
	usage := "the `DIR` that holds the node's state"
	if dir, err := defaultDataDir(); err == nil {
		usage += " (default " + dir + ")"
	}
	folderFlag(cmd, new(string), "data", usage)
}

// dataDir returns the folder that --data names, or the default.
func (s settings) dataDir() (string, error) {
	if dir := s.flags.Lookup("data").Value.String(); dir != "" {
		return dir, nil
	}
	if s.typed("data") { // most likely an unset shell variable; the default would be the wrong node
		return "", s.refuse("data", "the name of the folder is empty")
	}
	dir, err := defaultDataDir()
	if err != nil {
		return "", fmt.Errorf("there is no default data folder (%w); name one with --data", err)
	}
	return dir, nil
}

func defaultDataDir() (string, error) {
	state, err := userStateDir()
	return filepath.Join(state, "skillnode"), err
}

func userStateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%: an identity must not roam to a second host
	case "darwin":
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

package store

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
)

const childDirVariable = "STORE_TEST_CHILD_DIR"

// child returns a command that runs the calling test again, with childDirVariable set.
func child(t *testing.T, dir string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childDirVariable+"="+dir)
	return cmd
}

func TestKilledWriterLosesNothing(t *testing.T) {
	if dir := os.Getenv(childDirVariable); dir != "" {
		writeUntilKilled(t, open(t, dir))
		return
	}
	dir := t.TempDir()
	for round := range 50 {
		cmd := child(t, dir)
		stdout, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		acknowledged := -1
		for lines, seen := bufio.NewScanner(stdout), 0; lines.Scan(); seen++ {
			if acknowledged, err = strconv.Atoi(lines.Text()); err != nil {
				t.Fatalf("the writer said %q", lines.Text())
			}
			if seen == round%7 {
				must(t, cmd.Process.Kill())
			}
		}
		if cmd.Wait() == nil || acknowledged < 0 {
			t.Fatal("the writer was not killed while writing")
		}

		s := open(t, dir)
		if step := lastStep(t, s); step != acknowledged && step != acknowledged+1 {
			t.Fatalf("step %d was acknowledged, but the store is at step %d", acknowledged, step)
		}
		_, err = readCache(s)
		_, cause := s.CacheResets()
		must(t, errors.Join(err, cause, s.Close()))
	}
}

// writeUntilKilled takes turns: an odd step adds a pair of skills named after
// it, and an even one withdraws the pair before.
func writeUntilKilled(t *testing.T, s *Store) {
	pair := func(step int) (string, string) { return fmt.Sprintf("%09d", step), fmt.Sprintf("%09d twin", step) }
	first := lastStep(t, s) + 1
	for step := first; step < first+10_000; step++ {
		if step%2 == 1 {
			a, b := pair(step)
			must(t, s.PutSkills(Skill{ID: a, Document: make([]byte, 5000)}, Skill{ID: b}))
		} else {
			must(t, s.DeleteSkills(pair(step-3)))
		}
		fmt.Println(step)
		must(t, s.UpdateCache([]CacheUpdate{{Publisher: "p", Head: []byte("head"), Pages: blobs(fmt.Sprint(step), 2, 5000)}}))
	}
}

// lastStep works out from the skills how far writeUntilKilled has come.
func lastStep(t *testing.T, s *Store) int {
	t.Helper()
	skills := readUserData(t, s).Skills
	if len(skills) == 0 {
		return 0
	}
	if len(skills) != 2 && len(skills) != 4 {
		t.Fatalf("%d skills are not one or two whole pairs", len(skills))
	}
	step, err := strconv.Atoi(skills[len(skills)-2].ID)
	must(t, err)
	if len(skills) == 2 {
		step++
	}
	return step
}

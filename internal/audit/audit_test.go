package audit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skillnode/skillnode/internal/test/testkit"
)

// open returns a log whose clock moves a second for each event.
func open(t *testing.T, dir string) *Log {
	now := time.Now()
	l := Open(dir, func() time.Time {
		now = now.Add(time.Second)
		return now
	})
	t.Cleanup(func() { testkit.Must(t, l.Close()) })
	return l
}

func idsOf(l *Log, q Query) (ids []string) {
	for e := range l.Events(q) {
		ids = append(ids, e.ID)
	}
	return ids
}

func TestEventsComeInOrderOfTimeWithoutAClose(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	for i, kind := range []Kind{Served, Refused, Published, Joined, Served} {
		l.Add(Event{Event: kind, ID: string(rune('a' + i)), Member: []string{"ann", "bob"}[i%2]})
	}
	reader := open(t, dir)
	all := slices.Collect(reader.Events(Query{}))
	testkit.WantEqual(t, "all", idsOf(reader, Query{}), []string{"a", "b", "c", "d", "e"})
	testkit.WantEqual(t, "by member", idsOf(reader, Query{Member: "Bob"}), []string{"b", "d"})
	testkit.WantEqual(t, "by time", idsOf(reader, Query{Since: all[3].Time}), []string{"d", "e"})
	testkit.WantEqual(t, "by id", idsOf(reader, Query{ID: "c"}), []string{"c"})
}

func TestAFloodOfRefusalsIsBoundedAndPushesNothingOut(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	l.Add(Event{Event: Removed, ID: "removal"})
	l.Add(Event{Event: Served, ID: "call", Outcome: CallDone})
	for range 2000 {
		l.Add(Event{Event: Refused, ID: strings.Repeat("x", 2*maxText)})
		l.Add(Event{Event: Served, ID: strings.Repeat("x", 2*maxText), Outcome: CallRefused})
	}
	testkit.Must(t, l.Close())
	testkit.Must(t, l.Failure())
	testkit.WantEqual(t, "the oldest", idsOf(l, Query{})[:2], []string{"removal", "call"})
	files, err := filepath.Glob(filepath.Join(dir, "refusals*"))
	if err != nil || len(files) != filesKept+1 {
		t.Errorf("the refusals are in %q, %v", files, err)
	}
}

func TestALineThatWasCutShortCostsNoOther(t *testing.T) {
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "skills.jsonl"), []byte(`{"time":"2026-01-01T00:00:00Z","event":"pub`), 0o600))
	l := open(t, dir)
	l.Add(Event{Event: Published, ID: "a", NewDescription: "\n{\"time\":\xff"})
	testkit.WantEqual(t, "the events", idsOf(l, Query{}), []string{"a"})
}

func TestALogThatCannotBeWrittenSaysSo(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(file, nil, 0o600))
	l := open(t, filepath.Join(file, "audit"))
	l.Add(Event{Event: Joined})
	if l.Failure() == nil {
		t.Error("no failure")
	}
}

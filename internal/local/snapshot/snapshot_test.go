//go:build unix

package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest/expect"
)

func TestARestoreThatIsKilledAtAnyPointIsFinished(t *testing.T) {
	s := newSite(t, "edited", "gone/locked/f", "was-file", "was-dir/f")
	Check(t, os.Chmod(s.at("gone/locked"), 0o555))
	start := s.files()
	call := naming(s.writes("edited"), s.removes("gone"), s.removes("was-dir"), s.writes("was-dir"), s.writes("was-file"), s.writes("new/\xff"))
	changes := s.step("call", call, func() {
		Check(t, errors.Join(os.Chmod(s.at("gone/locked"), 0o755), os.RemoveAll(s.at("gone")), os.RemoveAll(s.at("was-dir")), os.Remove(s.at("was-file")),
			os.Mkdir(s.at("was-file"), 0o755), os.Symlink("edited", s.at("was-dir"))))
		s.put("edited", "new")
		s.put("new/\xff", "new")
	})
	_, err := json.Marshal(changes)
	Check(t, err)
	end := s.files()
	plan, err := s.Plan(t.Context(), []string{"call"}, nil)
	Check(t, err)
	for point, killed := 1, true; killed; point++ {
		as, left := fmt.Sprint("restore ", point), point
		s.pause = func() {
			if left--; left == 0 {
				panic("killed")
			}
		}
		func() {
			defer func() { killed = recover() == "killed" }()
			_, _ = s.Restore(t.Context(), "call", as, nil)
		}()
		s.pause = func() {}
		got, err := s.Restore(t.Context(), "call", as, nil)
		Check(t, err)
		Equal(t, "the answer of "+as, brief(got), brief(plan[0].Changes))
		s.is(start)
		s.restore(as)
		s.is(end)
	}
}

func TestWhoseAChangeIs(t *testing.T) {
	s := newSite(t, "dir/f", "both", "foreseen")
	got := s.step("remove", naming(s.removes("dir")), func() { Check(t, os.Remove(s.at("dir/f"))); s.put("dir/theirs", "x") })
	Equal(t, "a removal", brief(got), "[dir/f removed] [dir/theirs created] []")
	call := Call{Named: []action.File{s.writes("foreseen")}, Foreseen: map[string][]byte{s.at("foreseen"): []byte("mine")}}
	Equal(t, "other content", brief(s.step("edit", call, func() { s.put("foreseen", "theirs") })), "[] [foreseen changed] []")
	Check(t, s.Begin(t.Context(), "rival", naming(s.writes("both"))))
	Equal(t, "named twice", brief(s.step("mine", naming(s.writes("both")), func() { s.put("both", "x") })), "[] [both changed] []")
	Check(t, s.Abandon("rival"))
	Equal(t, "once the rival is abandoned", brief(s.restore("mine")), "[both changed] [] []")
	diff, err := s.Diff("mine", 1000)
	Check(t, err)
	Contains(t, diff, "-old both", "+x")
}

func TestARestoreFollowsNoLink(t *testing.T) {
	s, outside := newSite(t, "dir/f"), t.TempDir()
	s.step("call", naming(s.removes("dir/f")), func() { Check(t, os.Remove(s.at("dir/f"))) })
	Check(t, errors.Join(os.Remove(s.at("dir")), os.Symlink(outside, s.at("dir"))))
	Equal(t, "the restore", brief(s.restore("call")), "[] [] [dir/f its directory is gone]")
	Equal(t, "a file is outside", exists(filepath.Join(outside, "f")), false)
}

func TestAChangeOfTheSameSizeAndTimeIsSeen(t *testing.T) {
	s := newSite(t, "f")
	info, err := os.Stat(s.at("f"))
	Check(t, err)
	time.Sleep(60 * time.Millisecond) // after which its stamp is trusted
	got := s.step("call", Call{}, func() { s.put("f", "new f"); Check(t, os.Chtimes(s.at("f"), info.ModTime(), info.ModTime())) })
	Equal(t, "the changes", brief(got), "[] [f changed] []")
}

func TestBranches(t *testing.T) {
	s := newSite(t, "f")
	checkOut := func(branch, commit string) {
		s.put(".git/HEAD", "ref: refs/heads/"+branch+"\n")
		s.put(".git/packed-refs", "# pack-refs\n"+commit+" refs/heads/"+branch+"\n")
	}
	checkOut("main", "1")
	s.step("old", naming(s.writes("f")), func() { s.put("f", "1") })
	got := s.step("switch", naming(s.writes("f")), func() { checkOut("other", "2"); s.put("f", "2") })
	Equal(t, "the switch", brief(got), "[] [f changed] []")
	s.step("new", naming(s.writes("f")), func() { s.put("f", "3") })
	checkOut("other", "3")
	plan, err := s.Plan(t.Context(), []string{"new", "switch", "old"}, nil)
	Check(t, err)
	Equal(t, "the newest", fmt.Sprint(plan[0].Commits, plan[0].Stop == "", len(plan[0].Files)), "true true 1")
	Contains(t, plan[2].Stop, "switched to the branch other")
	_, err = s.Restore(t.Context(), "old", "undo", nil)
	Equal(t, "stopped", errors.Is(err, ErrStopped), true)
}

func TestCoverAgreesWithTheLimits(t *testing.T) {
	s := newSite(t, ".git/HEAD", "p/node_modules/x", "p/f", "build/main.go", "target/CACHEDIR.TAG", "many/1", "many/2", "many/3", "many/4", "many/5", "many/6")
	s.put("big/f", strings.Repeat("x", 101))
	s.limits.largestFile, s.limits.files = 100, 6
	for name, want := range map[string]action.Zone{
		".": action.UnsavedZone, ".git/new": action.UnsavedZone, "big": action.UnsavedZone, "many": action.UnsavedZone, "many/1": action.SavedZone,
		"p": action.SavedZone, "p/node_modules/x": action.GeneratedZone, "q/node_modules/x": action.GeneratedZone,
		"build": action.SavedZone, "target/x": action.GeneratedZone, "new/f": action.SavedZone, "..": action.OutsideZone,
	} {
		Equal(t, name, s.Cover(s.at(name), true), want)
	}
	err := s.Begin(t.Context(), "call", naming(s.writes("many/1"), s.removes("big")))
	Equal(t, "past the limits", errors.Is(err, ErrOnlyNamed) && errors.Is(err, ErrTooLarge), true)
	s.put("many/1", "new")
	Check(t, os.RemoveAll(s.at("big")))
	Equal(t, "the restore", brief(s.restore("call")), "[big created many/1 changed] [] [big/f "+neverSaved+"]")
}

func TestASnapshotThatHasNoTimeCanBeRepeated(t *testing.T) {
	s := newSite(t, "f")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	Equal(t, "nothing named", errors.Is(s.Begin(ended, "first", Call{}), ErrOnlyNamed), true)
	err := s.Begin(ended, "call", naming(s.writes("f")))
	Equal(t, "a named file is not saved", errors.Is(err, context.Canceled) && !errors.Is(err, ErrOnlyNamed), true)
	Equal(t, "the repeat", brief(s.step("call", naming(s.writes("f")), func() { s.put("f", "new") })), "[f changed] [] []")
}

func TestRoot(t *testing.T) {
	s := newSite(t, "home/.git/HEAD", "home/repo/.git", "home/repo/sub/f", "home/plain/f")
	for dir, want := range map[string]string{"home/repo/sub": s.at("home/repo"), "home/plain": s.at("home/plain"), "home": "", ".": ""} {
		got, ok := Root(s.at(dir), s.at("home"))
		Equal(t, dir, fmt.Sprint(got, ok), fmt.Sprint(want, want != ""))
	}
}

func TestPrune(t *testing.T) {
	for name, c := range map[string]struct {
		age  time.Duration
		room int64
	}{"by age": {KeptFor + time.Hour, MostStored}, "by size": {2 * AlwaysKeptFor, 1}} {
		s, now := newSite(t, "old", "new", "open"), time.Now()
		for _, file := range []string{"old", "new"} {
			s.step(file, naming(s.removes(file)), func() { Check(t, os.Remove(s.at(file))) })
		}
		Check(t, s.Begin(t.Context(), "open", naming(s.removes("open"))))
		Check(t, errors.Join(os.Remove(s.at("open")), os.Chtimes(s.store.path(stepDir, s.key("old")), now, now.Add(-c.age))))
		Check(t, s.store.prune(t.Context(), now, c.room))
		Equal(t, name+": the old content is kept", s.store.has(digestOf([]byte("old old"))), false)
		Check(t, os.Chtimes(s.store.path(stepDir, s.key("new")), now, now.Add(-c.age)))
		Check(t, s.store.prune(t.Context(), now, c.room)) // which comes too soon to do anything
		_, err := s.Restore(t.Context(), "old", "undo", nil)
		Equal(t, name+": the old step is gone", errors.Is(err, ErrGone), true)
		Equal(t, name, fmt.Sprint(s.restore("new").Files, s.restore("open").Files), "[{new created}] [{open created}]")
	}
}

func TestPruneKeepsWhatAHookComesToNeedMeanwhile(t *testing.T) {
	s := newSite(t, "f")
	Check(t, s.store.save(digestOf([]byte("old f")), []byte("old f")))
	p := s.store.newPruner(time.Now())
	Check(t, errors.Join(p.listContent(t.Context()), p.expire(t.Context(), MostStored)))
	s.step("call", naming(s.removes("f")), func() { Check(t, os.Remove(s.at("f"))) })
	Check(t, p.sweep(t.Context()))
	Equal(t, "the restore", brief(s.restore("call")), "[f created] [] []")
}

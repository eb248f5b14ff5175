package setup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"writ.example/writ/internal/server/datadir"
	. "writ.example/writ/internal/writtest/expect"
)

var installedAt = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// put writes a file below node_modules, some hours after the package was installed.
func put(t *testing.T, i installation, file, content string, hours time.Duration) string {
	t.Helper()
	path, at := i.path(filepath.Join("node_modules", file)), installedAt.Add(hours*time.Hour)
	Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	Check(t, os.Chtimes(path, at, at))
	return path
}

func installed(t *testing.T, version string) installation {
	i := installation{Dir: t.TempDir(), Name: "p"}
	put(t, i, "p/package.json", fmt.Sprintf(`{"version": %q}`, version), 0)
	for _, file := range []string{".package-lock.json", "p/main.js", "p/seed.json", "p/README.md", "p/only-" + version + ".txt"} {
		put(t, i, file, version, 0)
	}
	return i
}

func TestWhatAPackageHasWrittenGoesToAnotherVersion(t *testing.T) {
	from, to, backup := installed(t, "1.0.0"), installed(t, "2.0.0"), t.TempDir()
	for _, file := range []string{"p/seed.json", "p/store/a.db", "p/saved.js", "dependency/state", "p/main.js"} {
		put(t, from, file, "written", 1)
	}
	Check(t, os.Symlink("/elsewhere", from.path("node_modules/p/link")))
	put(t, to, "p/store/a.db", "theirs", 1)
	journal := put(t, to, "p/store/a.db-wal", "theirs", 1)
	Check(t, from.carry(to, backup))

	for file, want := range map[string]string{
		"p/seed.json": "written", "p/store/a.db": "written", "p/saved.js": "written", "dependency/state": "written",
		"p/main.js": "2.0.0", "p/README.md": "2.0.0", "p/only-2.0.0.txt": "2.0.0",
	} {
		Equal(t, file, text(t, to.path("node_modules/"+file)), want)
	}
	target, err := os.Readlink(to.path("node_modules/p/link"))
	Check(t, err)
	Equal(t, "the link", target, "/elsewhere")
	Equal(t, "the old version's own file came", exists(to.path("node_modules/p/only-1.0.0.txt")), false)
	Equal(t, "another database's journal stayed", exists(journal), false)
	Equal(t, "what gave way", text(t, backup+"/node_modules/p/store/a.db")+text(t, backup+"/node_modules/p/store/a.db-wal"), "theirstheirs")
	Equal(t, "the original", text(t, from.path("node_modules/p/store/a.db")), "written")
}

func TestAFileWithAnOldDateFollowsToTheSameVersion(t *testing.T) {
	from, to := installed(t, "1.0.0"), installed(t, "1.0.0")
	put(t, from, "p/restored.jsonl", "old", -1)
	Check(t, from.carry(to, t.TempDir()))
	Equal(t, "the file", text(t, to.path("node_modules/p/restored.jsonl")), "old")
}

func TestDataThatNpmHasOutdatedCountsAgainOnceCarried(t *testing.T) {
	from, to := installed(t, "1.0.0"), installed(t, "2.0.0")
	put(t, from, "dependency/state", "same", 1)
	put(t, to, "dependency/state", "same", -1)
	Check(t, from.carry(to, t.TempDir()))
	files, _, err := to.data()
	Check(t, err)
	Equal(t, "the data", fmt.Sprint(files), fmt.Sprint([]string{filepath.FromSlash("node_modules/dependency/state")}))
}

func TestAmongOtherProgramsOnlyThePackageCounts(t *testing.T) {
	project, pinned := installed(t, "1.0.0"), installed(t, "1.0.0")
	project.Crowded = true
	put(t, project, "p/notes", "mine", 1)
	put(t, project, "other/cache", "theirs", 3)
	put(t, project, ".package-lock.json", "", 2)
	Check(t, project.carry(pinned, t.TempDir()))
	Equal(t, "the data", text(t, pinned.path("node_modules/p/notes")), "mine")
	Equal(t, "another program's file came", exists(pinned.path("node_modules/other/cache")), false)
}

func TestALogOrANewInstallationIsNotDataLeftBehind(t *testing.T) {
	m := newMove(installed(t, "1.0.0"), installed(t, "1.0.0"))
	put(t, m.From, "p/logs/today.log", "started", 1)
	Equal(t, "what is late", m.late(), "")
	put(t, m.From, "p/notes", "mine", 1)
	Contains(t, m.late(), "writ init carries that over")
	put(t, m.From, "p/package.json", `{"version": "1.0.0"}`, 2)
	Equal(t, "what is late once npm has replaced the package", m.late(), "")
}

func TestAWrapperCatchesUpUnlessBothCopiesHaveChanged(t *testing.T) {
	s, m := &Setup{data: t.TempDir()}, newMove(installed(t, "1.0.0"), installed(t, "1.0.0"))
	pinned := filepath.Join(s.data, packagesDir, "p@1.0.0")
	Check(t, errors.Join(os.MkdirAll(s.BackupDir(), 0o700), os.Mkdir(filepath.Dir(pinned), 0o700), os.Rename(m.To.Dir, pinned)))
	m.To.Dir = pinned
	j, err := s.readJournal()
	Check(t, err)
	j.record(m)
	Check(t, j.save())
	start := func() string {
		Check(t, CatchUp(datadir.Dir(s.data), []string{m.To.path("node_modules/p/main.js")}))
		return text(t, m.To.path("node_modules/p/notes"))
	}
	put(t, m.From, "p/notes", "late", 1)
	Equal(t, "the data", start(), "late")
	put(t, m.From, "p/notes", "later", 2)
	Equal(t, "the data", start(), "later")
	put(t, m.To, "p/notes", "wrapped", 3)
	put(t, m.From, "p/notes", "astray", 4)
	Equal(t, "the data", start(), "wrapped")
}

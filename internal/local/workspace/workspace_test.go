package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"writ.example/writ/internal/local/workspace"
	. "writ.example/writ/internal/writtest/expect"
)

func open(t *testing.T, files map[string]string) *workspace.Workspace {
	dir := t.TempDir()
	for name, content := range files {
		Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	w, err := workspace.Open(dir)
	Check(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func TestReadGivesTextWithinItsLimits(t *testing.T) {
	w := open(t, map[string]string{"wide": "\xff\xfea\x00\n\x00\xe9\x00", "long": strings.Repeat("é", 100_000) + "\nend", "binary": "a\x00", "empty": ""})
	read := func(name string, offset int) string {
		text, err := w.Read(t.Context(), name, workspace.Excerpt{Offset: offset, Lines: 10, Chars: 3})
		return text + fmt.Sprint(err)
	}
	Equal(t, "UTF-16", read("wide", 1), "a\né<nil>")
	Contains(t, read("long", 1), "ééé\n[line 1 is cut")
	Equal(t, "the line after a long one", read("long", 2), "end<nil>")
	Equal(t, "an empty file", read("empty", 1), "<nil>")
	Contains(t, read("long", 3), "only 2 lines")
	Contains(t, read("binary", 1), "not a text file")
}

func all(names []string) ([]bool, error) { return slices.Repeat([]bool{true}, len(names)), nil }

func TestHiddenFilesTakeNoRoomInASearch(t *testing.T) {
	w := open(t, map[string]string{"a": strings.Repeat("needle\n", 500), "b": "needle\n"})
	found, err := w.Search(t.Context(), regexp.MustCompile("needle"), "", "", func(names []string) (allowed []bool, _ error) {
		for _, name := range names {
			allowed = append(allowed, name != "a")
		}
		return allowed, nil
	})
	Check(t, err)
	Equal(t, "what is found", found, "b:1:needle")
}

func TestSearchFindsWhatThePatternAloneWould(t *testing.T) {
	lines := []string{"func Main() {", "FUNC main", "x := École", "éCOLE 12", "", "return 345"}
	const before = 200_000 // past the first block
	w := open(t, map[string]string{"f": strings.Repeat("-------\n", before) + strings.Join(lines, "\r\n")})
	for _, pattern := range []string{"Main", "(?i)func MAIN", "(?i)école", `É(?i)COLE`, `main$|\d{3}`, `(Main|return) ?`, `^$`, `(func)?\s\d+`, "absent"} {
		re := regexp.MustCompile(pattern)
		var want []string
		for n, line := range lines {
			if re.MatchString(line) {
				want = append(want, fmt.Sprintf("f:%d:%s", before+n+1, line))
			}
		}
		got, err := w.Search(t.Context(), re, "", "", all)
		Check(t, err)
		Equal(t, pattern, strings.TrimPrefix(got, "No line matches."), strings.Join(want, "\n"))
	}
	got, err := w.Search(t.Context(), regexp.MustCompile("-"), "", "", all)
	Check(t, err)
	Contains(t, got, "f:200:-------\n[only the first 200")
}

func TestIgnoredFilesAreLeftOut(t *testing.T) {
	w := open(t, map[string]string{
		".gitignore": "# logs\r\n*.log\r\n!keep.log\r\n/top\r\nbuild/\r\ngen/**\r\n!gen/kept", "src/.gitignore": "/own",
		"a.log": "", "src/keep.log": "", "src/b.log": "", "top": "", "src/top": "", "src/build": "", "build/x": "", "src/own": "", "own": "", "gen/a": "", "gen/kept": "",
	})
	for pattern, want := range map[string]string{"**/[^.]*": "gen/kept own src/build src/keep.log src/top", "src/*.log": "src/keep.log"} {
		got, err := w.Glob(t.Context(), pattern)
		Check(t, err)
		Equal(t, pattern, strings.ReplaceAll(got, "\n", " "), want)
	}
}

func TestACommitIsAllOrNothing(t *testing.T) {
	w := open(t, map[string]string{"a": "caf\xe9\x00", "b": "b"})
	change := func(name string) workspace.Change {
		f, err := w.Load(name)
		Check(t, err)
		c, err := f.Edit([]udiff.Edit{{End: len(f.Content()), New: "new"}})
		Check(t, err)
		return c
	}
	untouched := func() {
		t.Helper()
		names, err := w.List(".")
		Check(t, err)
		f, _ := w.Load("a")
		Equal(t, "the workspace", names+f.Content(), "a\nbcaf\xe9\x00")
	}
	stale := []workspace.Change{change("a"), change("d/e/f"), change("b")}
	Check(t, os.WriteFile(filepath.Join(w.Dir, "b"), []byte("other"), 0o644))
	_, err := w.Commit(stale)
	Fails(t, err, "TARGET_CHANGED: b")
	untouched()

	_, err = w.Commit([]workspace.Change{change("a"), change("d"), change("d/e")})
	Fails(t, err, "d")
	untouched()

	made, err := w.Commit(stale[:2])
	Check(t, err)
	Check(t, w.Restore([]workspace.Record{stale[0].Record, stale[1].Record}, made))
	untouched()
}

func write(t *testing.T, w *workspace.Workspace, name, text string) (workspace.Change, error) {
	f, err := w.Load(name)
	Check(t, err)
	c, err := f.Write(text)
	if err == nil {
		_, err = w.Commit([]workspace.Change{c})
	}
	return c, err
}

func TestAWriteKeepsWhatAReadDoesNotShow(t *testing.T) {
	for before, after := range map[string]string{
		"\ufeffa\n": "\ufeffé\n", "\xff\xfea\x00\n\x00": "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00a\x00\n": "\xfe\xff\x00\xe9\x00\n", "a\n": "é\n",
	} {
		w := open(t, map[string]string{"f": before})
		c, err := write(t, w, "f", "é\n")
		Check(t, err)
		f, _ := w.Load("f")
		Equal(t, "the file", f.Content(), after)
		diff, _ := c.Diffs(1000)
		Contains(t, strings.ReplaceAll(diff, "\ufeff", ""), "-a\n", "+é\n")
		Check(t, w.Restore([]workspace.Record{c.Record}, nil))
		f, _ = w.Load("f")
		Equal(t, "the file after the undo", f.Content(), before)
	}
}

func TestAChangeThatWouldGarbleOrHideIsRefused(t *testing.T) {
	w := open(t, map[string]string{"latin": "caf\xe9\nx\n"})
	for _, c := range []struct{ name, text, want string }{
		{"latin", "caf\uFFFD\ny\n", "not UTF-8"},
		{"script", "rm x\n#\x00", "NUL"},
		{"plain", "-----BEGIN PRIVATE KEY-----\n", "credentials"},
	} {
		_, err := write(t, w, c.name, c.text)
		Fails(t, err, c.want)
	}
	f, _ := w.Load("latin")
	_, err := f.Edit([]udiff.Edit{{Start: 5, End: 6, New: "é"}})
	Fails(t, err, "not UTF-8")
	_, err = f.Edit([]udiff.Edit{{Start: 5, End: 6, New: "y"}})
	Check(t, err)
	_, err = write(t, w, "latin", "café\n")
	Check(t, err)
}

func TestCopiesOfCredentialFilesAreRefused(t *testing.T) {
	for _, name := range []string{".env~", "#.env#", ".env-prod", ".env_local", ".npmrc.bak", "secrets.yaml.orig", "prod.tfvars.old", "..env.swp", ".netrc.swp", ".ſsh/config"} {
		w := open(t, map[string]string{name: "needle"})
		_, err := w.Read(t.Context(), name, workspace.Excerpt{Offset: 1, Lines: 1, Chars: 10})
		Fails(t, err, "credentials")
		found, _ := w.Search(t.Context(), regexp.MustCompile("needle"), "", "", all)
		Lacks(t, found, "needle")
	}
}

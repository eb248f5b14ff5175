package edits_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"pgregory.net/rapid"

	"writ.example/writ/internal/local/edits"
	. "writ.example/writ/internal/writtest/expect"
)

func patched(text, patch string) (string, error) {
	patches, err := edits.ParsePatch(patch, "f")
	if err != nil {
		return "", err
	}
	forth, err := patches[0].Edits(text)
	if err != nil {
		return "", err
	}
	after, err := udiff.Apply(text, forth)
	if back, _ := udiff.Apply(after, edits.Reverse(text, forth)); err == nil && back != text {
		err = fmt.Errorf("its reverse gives %q", back)
	}
	return after, err
}

func TestWhatGitPrintsIsApplied(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		Missing(t, "install git")
	}
	dir := t.TempDir()
	text := rapid.Custom(func(t *rapid.T) string {
		lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "", "- ", "-- x", "++ y", "@@", "*** z", `\`}), 0, 12).Draw(t, "lines")
		return strings.Join(lines, "\n") + rapid.SampledFrom([]string{"", "\n"}).Draw(t, "end")
	})
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		_, _ = os.WriteFile(filepath.Join(dir, "x"), []byte(before), 0o600), os.WriteFile(filepath.Join(dir, "y"), []byte(after), 0o600)
		// Git exits with 1 if the files differ.
		patch, _ := exec.Command("git", "-C", dir, "diff", "--no-index", "--no-color", fmt.Sprint("-U", rapid.IntRange(0, 3).Draw(t, "context")), "x", "y").Output()
		if got, err := patched(before, string(patch)); before != after && (err != nil || got != after) {
			t.Fatalf("got %q, %v from\n%s", got, err, patch)
		}
	})
}

func TestPatchesAsModelsWriteThem(t *testing.T) {
	for _, c := range []struct{ text, patch, want string }{
		{"a\nb\nc\n", "@@ -90,7 +90,1 @@\n a\n-b\n+B\n", "a\nB\nc\n"},
		{"a\n\nb\n", "```diff\n--- f\n+++ f\n@@ ... @@\n a\n\n-b\n+B\n\n```\n", "a\n\nB\n"},
		{"\ufeffa\r\nb", "@@ -1,2 +1,3 @@\r\n-a\r\n+A\r\n b\r\n+c\r\n", "\ufeffA\r\nb\r\nc"},
		{"f()\nx\ng()\nx\n", "*** Begin Patch\n*** Update File: f\n@@ g()\n-x\n+y\n*** End Patch", "f()\nx\ng()\ny\n"},
		{"class AB\nx\nclass A\nx\n", "*** Update File: f\n@@ class A\n-x\n+y", "class AB\nx\nclass A\ny\n"},
		{"x\nx\n", "*** Update File: f\n-x\n+y\n*** End of File", "x\ny\n"},
		{"", "*** Add File: f\n+a\n+\n+b", "a\n\nb\n"},
	} {
		got, err := patched(c.text, c.patch)
		Check(t, err)
		Equal(t, c.patch, got, c.want)
	}
	for patch, want := range map[string]string{
		"nonsense":                     "changes no file",
		"@@\n-x\n+y":                   "lines 1 and 3",
		"@@ -2 +2 @@\n-x\n+y":          "lines 1 and 3",
		"@@\n-z\n+y":                   "does not fit",
		"@@ -9,0 +10 @@\n+y":           "does not have",
		"@@\n-a\nwords":                "line 3",
		"@@ z()\n-x":                   "not in the file",
		"--- f\n+++ /dev/null\n@@\n-a": "does not show",
		"diff --git a/f b/f\nold mode 100644\nnew mode 100755": "not a mode",
	} {
		_, err := patched("x\na\nx\n", patch)
		Fails(t, err, want)
	}
}

func TestTheFilesOfAPatch(t *testing.T) {
	patches, err := edits.ParsePatch(`diff --git a/old name b/new
similarity index 100%
rename from old name
rename to new
diff --git "a/\303\251" "b/\303\251"
new file mode 100644
index 0000000..e69de29
diff --git a/a/gone b/a/gone
deleted file mode 100644
--- a/a/gone
+++ /dev/null
@@ -1 +0,0 @@
-x
--- f.orig	2026-01-01
+++ f	2026-01-02
@@ -1 +1 @@
-x
+y
`, "")
	Check(t, err)
	var got []string
	for _, p := range patches {
		got = append(got, p.From+">"+p.To)
	}
	Equal(t, "the files", strings.Join(got, ", "), "old name>new, >é, a/gone>, f>f")
}

func TestReplaceKeepsLineEndings(t *testing.T) {
	for _, c := range []struct{ text, old, replacement, want string }{
		{"a\r\nb\r\n", "b", "b\nc", "a\r\nb\r\nc\r\n"},
		{"a\r\nb\r\n", "\nb", "", "a\r\n"},
		{"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		{"caf\xe9 a", "a\xe9", "", ""},
		{"aaa", "aa", "", ""},
	} {
		forth, err := edits.Replace(c.text, c.old, c.replacement)
		if got, _ := udiff.Apply(c.text, forth); (err != nil) != (c.want == "") || err == nil && got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestTheDiffThatIsShownMakesTheEdits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text string
		var all []udiff.Edit
		for n := range 60 {
			line := fmt.Sprintf("line %d\n", n)
			if rapid.IntRange(0, 9).Draw(t, "edits") == 5 {
				start, end := rapid.SampledFrom([]int{0, 2}).Draw(t, "start"), rapid.SampledFrom([]int{3, len(line)}).Draw(t, "end")
				all = append(all, udiff.Edit{Start: len(text) + start, End: len(text) + end, New: rapid.SampledFrom([]string{"", "x", "x\n", "x\ny\nz"}).Draw(t, "new")})
			}
			text += line
		}
		want, _ := udiff.Apply(text, all)
		diff := edits.Hunks(text, all, 1<<20)
		if got, err := patched(text, diff); all != nil && (err != nil || got != want) {
			t.Fatalf("got %q, %v, want %q from\n%s", got, err, want, diff)
		}
	})
}

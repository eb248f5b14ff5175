package yamlfile_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml/ast"

	"writ.example/writ/internal/x/yamlfile"
)

func FuzzWindowsSavesTheSameDocument(f *testing.F) {
	for _, seed := range []string{"a: &x {b: [1, 'c']}\nd:\n  - <<: *x\n  - >\n    e\n    f\n", "? a\n: - b\n", "a: !b\n", "a: &a\n", "---\n...\n"} {
		f.Add(seed)
	}
	located := regexp.MustCompile(`^f:\d+: `)
	f.Fuzz(func(t *testing.T, text string) {
		read := func(text string) string {
			file, err := yamlfile.Parse("f", []byte(text))
			if err != nil && !located.MatchString(err.Error()) {
				t.Fatalf("no line in: %v", err)
			} else if err != nil || file.Root == nil {
				return fmt.Sprint(err)
			}
			var texts []string
			for _, node := range ast.Filter(ast.StringType, file.Root) {
				texts = append(texts, node.(*ast.StringNode).Value)
			}
			return fmt.Sprintf("%q", texts)
		}
		if unix := read(text); text == strings.ToValidUTF8(text, "") && !strings.ContainsAny(text, "\r\uFEFF") {
			if windows := read("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")); windows != unix {
				t.Fatalf("got %s, want %s", windows, unix)
			}
		}
	})
}

func TestWhatWouldBeCostlyIsRefused(t *testing.T) {
	lines := func(count int, format string) string {
		var text strings.Builder
		for n := range count {
			fmt.Fprintf(&text, format, n, n+1)
		}
		return text.String()
	}
	for text, want := range map[string]string{
		"a0: &a0 x\n" + lines(30, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d]\n"):            "aliases stand for more than 16 MiB",
		"a0: &a0 {x: 1}\n" + lines(30, "a%[2]d: &a%[2]d {<<: [*a%[1]d, *a%[1]d]}\n"): "aliases stand for more than 16 MiB",
		"a: &a {<<: *a}":                   "no anchor &a ends before",
		"a: &a 1\nb: *a\nc: &a 2":          "f:3: there is another anchor &a",
		strings.Repeat("[", 65):            "nested more than 64",
		strings.Repeat("- ", 65) + "a":     "nested more than 64",
		strings.Repeat(",", 500_001):       "punctuation marks",
		lines(10_001, "k%d: %d\n"):         "10000 keys",
		strings.Repeat("k", 1025) + ": []": "a key is over",
	} {
		if _, err := yamlfile.Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
	if _, err := yamlfile.Parse("f", []byte("rules:\n"+lines(6000, "- a: {b: [%d]}\n  c: %d\n"))); err != nil {
		t.Errorf("a long list: %v", err)
	}
}

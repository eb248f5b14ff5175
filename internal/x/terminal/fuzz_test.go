package terminal_test

import (
	stdjson "encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/terminal"
)

func FuzzLineIsPrintableAndKeepsJSONEqual(f *testing.F) {
	f.Add("a\x1b[2J\x7f\u202e\U000e0041\\\u200b")
	f.Add("\xff\r")
	f.Fuzz(func(t *testing.T, text string) {
		if line := terminal.Line(text); !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Fatalf("got %q", line)
		}
		var back string
		if err := stdjson.Unmarshal([]byte(terminal.Line(string(rawjson.Quote(text)))), &back); err != nil || back != string([]rune(text)) {
			t.Fatalf("it reads back as %q, %v", back, err)
		}
	})
}

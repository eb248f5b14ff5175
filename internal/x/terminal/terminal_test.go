package terminal

import "testing"

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"Zürich 東京 😀 \\":           "Zürich 東京 😀 \\",
		"a\x1b[2J\r\n\x7f\u009b":   `a\u001b[2J\u000d\u000a\u007f\u009b`,
		"\u202e\u200b\u3164\ufe0f": `\u202e\u200b\u3164\ufe0f`,
		"\u2800\ufffc\U0001d159":   `\u2800\ufffc\ud834\udd59`,
		"\U000e0041\xff":           `\udb40\udc41` + "\uFFFD",
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}

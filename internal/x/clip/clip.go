// Package clip shortens text for a message, a log or a page.
package clip

import "unicode/utf8"

// Text cuts s to at most limit bytes, between characters, and marks the cut.
func Text(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	const mark = "…"
	end := max(limit-len(mark), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

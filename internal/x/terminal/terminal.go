// Package terminal makes text from agents and services safe to print.
package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Line returns text in which nothing can move the cursor, change direction or
// hide. Such characters become \uXXXX escapes, which keeps JSON valid and equal.
func Line(text string) string { return escape(text, hidden) }

// Lines is [Line] for text whose line breaks are the program's own, such as indented JSON.
func Lines(text string) string {
	return escape(text, func(r rune) bool { return r != '\n' && hidden(r) })
}

func hidden(r rune) bool {
	if r < unicode.MaxASCII {
		return r < ' '
	}
	const blanks = "\u2800\ufffc\U0001d159" // symbols that are drawn as nothing
	return !unicode.IsPrint(r) || strings.ContainsRune(blanks, r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func escape(text string, unsafe func(rune) bool) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if !unsafe(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

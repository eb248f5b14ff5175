// Package words splits text for searching.
package words

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// fillers are English words that are in most texts, and so tell none from another.
var fillers = strings.Fields("a an and are as at be by did do does for from has have how i in is it its me my of on or our s " +
	"that the this to was we were what when where which who why will with you")

// Searchable returns text in one Unicode form. Scripts that put no spaces between words get one around each character.
func Searchable(text string) string {
	text = norm.NFKC.String(text)
	if !strings.ContainsFunc(text, unspaced) {
		return text
	}
	var spaced strings.Builder
	for _, r := range text {
		if unspaced(r) {
			spaced.WriteString(" " + string(r) + " ")
		} else {
			spaced.WriteRune(r)
		}
	}
	return spaced.String()
}

func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// Telling returns the distinct words of a text, in lower case and in order. Fillers are left out, unless there is nothing else.
func Telling(text string) []string {
	var telling, rest []string
	seen := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(Searchable(text)), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) }) {
		switch {
		case seen[word]:
		case slices.Contains(fillers, word):
			rest = append(rest, word)
		default:
			telling = append(telling, word)
		}
		seen[word] = true
	}
	if telling == nil {
		return rest
	}
	return telling
}

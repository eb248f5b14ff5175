package console

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"unicode/utf8"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/terminal"
)

// line returns others' text for a page. What would hide or change direction is shown by its code point, and the rest cannot reorder its neighbours.
func line(text string) template.HTML { return reveal(text, "") }

// lines is [line] for text whose line breaks and tabs are shown as such.
func lines(text string) template.HTML { return reveal(text, "\n\t") }

func reveal(text, kept string) template.HTML {
	var out strings.Builder
	out.WriteString("<bdi>")
	plainFrom := 0
	for at, r := range text {
		if !isHidden(r) || strings.ContainsRune(kept, r) {
			continue
		}
		out.WriteString(template.HTMLEscapeString(text[plainFrom:at]))
		fmt.Fprintf(&out, `<mark class="unseen">U+%04X</mark>`, r)
		plainFrom = at + utf8.RuneLen(r)
	}
	out.WriteString(template.HTMLEscapeString(text[plainFrom:]) + "</bdi>")
	return template.HTML(out.String())
}

func isHidden(r rune) bool { return (r < ' ' || r > '~') && terminal.Line(string(r)) != string(r) }

// markBytes is the room that a marked character takes. A browser hangs on a page of a million marks.
const markBytes = 16

// excerpt returns as much of a text as fits in room, and the room that it takes.
func excerpt(text string, room int) (shown string, taken int) {
	for at, r := range text {
		size := utf8.RuneLen(r)
		if r != '\n' && r != '\t' && isHidden(r) {
			size = markBytes
		}
		if taken+size > room {
			return text[:at] + cutMark, taken
		}
		taken += size
	}
	return text, taken
}

// cutMark ends a text that [clip] or [clip.Text] has cut.
const cutMark = "…"

// label returns others' text for a place that takes no markup, such as a title or a drawing.
func label(limit int, text string) string { return clip.Text(terminal.Line(text), limit) }

// sentence returns one of Writ's own messages as a page shows it.
func sentence(message string) string {
	// Any other first word may be a name.
	if first, _, _ := strings.Cut(message, " "); slices.Contains([]string{"the", "this", "that", "there", "a", "an", "it", "no", "only", "each", "rule", "allowed"}, first) {
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	return message
}

// moment returns a time in UTC, which the script turns into the reader's own, or into how long ago it is.
func moment(style string, t action.Time) template.HTML {
	return template.HTML(fmt.Sprintf(`<time class="%s" datetime="%s">%s</time>`, style, t, t.Std().Format("2 Jan 2006, 15:04 UTC")))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

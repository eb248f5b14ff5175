package secret

import "strings"

// This file finds the fields that a text spells as JSON does, though it is no JSON as a whole: a diff, or an error that quotes a reply.
// Their quotes may be escaped, any number of times.

// findFields adds the values of those that are masked.
func (m *Masker) findFields(spans []span, text string) []span {
	for n := 0; ; {
		name, start := nextField(text[n:])
		if start < 0 {
			return spans
		}
		n += start
		kind, quote := m.kindOf(name), quoteAt(text[n:])
		switch {
		case kind != ordinary && quote != "":
			n += len(quote)
			value := text[n : n+lengthOfString(text[n:], quote)]
			if !isStandIn(name, value) {
				spans = append(spans, span{from: n, to: n + len(value)})
			}
			n += len(value)
		case kind == named && !strings.HasPrefix(text[n:], "null"):
			spans = append(spans, span{n, n + lengthOfValue(text[n:]), true})
			n = spans[len(spans)-1].to
		}
	}
}

// nextField returns the first name in quotes that a colon follows, and where its value starts, or -1.
func nextField(text string) (name string, start int) {
	for n := 0; ; {
		colon := strings.IndexByte(text[n:], ':')
		if colon < 0 {
			return "", -1
		}
		// These loops run for every field of every result, and are several times quicker than strings.Trim.
		from, end := n, n+colon
		for end > from && (text[end-1] == ' ' || text[end-1] == '\t') {
			end--
		}
		if n += colon + 1; end == from || text[end-1] != '"' {
			continue
		}
		for end--; end > from && text[end-1] == '\\'; {
			end--
		}
		for start = n; start < len(text); start++ {
			if b := text[start]; b != ' ' && b != '\t' && b != '\r' && b != '\n' {
				return text[from+strings.LastIndexByte(text[from:end], '"')+1 : end], start
			}
		}
	}
}

// quoteAt returns the quote that a text begins with, and its backslashes, or "".
func quoteAt(text string) string {
	if rest := strings.TrimLeft(text, `\`); strings.HasPrefix(rest, `"`) {
		return text[:len(text)-len(rest)+1]
	}
	return ""
}

// lengthOfString measures up to the closing quote, or in a string that has been cut short, to the end of the line.
func lengthOfString(text, quote string) int {
	backslashes := 0
	for n := range len(text) {
		switch text[n] {
		case '\n':
			return n
		case '\\':
			backslashes++
			continue
		case '"':
			// Each level of escaping doubles the string's own backslashes, and those of a quote within it.
			if backslashes%(2*len(quote)) == len(quote)-1 {
				return n - len(quote) + 1
			}
		}
		backslashes = 0
	}
	return len(text)
}

// lengthOfValue measures a value that is no string.
func lengthOfValue(text string) int {
	for n, depth := 0, 0; n < len(text); n++ {
		switch quote := quoteAt(text[n:]); {
		case quote != "":
			n += 2*len(quote) + lengthOfString(text[n+len(quote):], quote) - 1
		case text[n] == '\\':
			n += len(text[n:]) - len(strings.TrimLeft(text[n:], `\`)) - 1
		case text[n] == '{' || text[n] == '[':
			depth++
		case depth == 0 && strings.IndexByte(",}] \r\n", text[n]) >= 0:
			return n
		case text[n] == '}' || text[n] == ']':
			if depth--; depth == 0 {
				return n + 1
			}
		}
	}
	return len(text)
}

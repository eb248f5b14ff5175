// Package packed shrinks the JSON that is stored for every action, and gives it back byte for byte.
//
// Such a text is short, and mostly field names, digests in hex, times and signatures in base64. A general
// compressor gains little on that, and would run under the write lock. The format is stored, so it can only be added to.
package packed

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
)

// mark starts a packed text. No JSON does, so a text that was stored as it is unpacks to itself.
const mark = 0

// After the mark, a byte from the space to 0x7f stands for itself, and a higher one for one of the first phrases.
const (
	// literal is followed by any one byte.
	literal = iota + 1
	// phrase is followed by the number of one of the later phrases.
	phrase
	// hexRun and timeRun are followed by a count of bytes, each of which holds two characters.
	hexRun
	timeRun
	// base64Run is followed by a length and the decoded bytes, and base64JSON by the length and bytes of their packed form.
	base64Run
	base64JSON

	firstPhrase = 0x80
)

var alphabets = map[byte]string{hexRun: "0123456789abcdef", timeRun: "0123456789-:.TZ"}

const (
	base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	// longest is the size past which a text is mostly somebody's content, and is stored as it is.
	longest = 16 << 10
)

var (
	encoding = base64.RawURLEncoding.Strict()
	// These give each character's place in an alphabet, counted from one.
	hexDigits, timeDigits, base64Digits = placesIn(alphabets[hexRun]), placesIn(alphabets[timeRun]), placesIn(base64Alphabet)
	// byStart holds the numbers of the phrases that begin with the same four bytes, the longest first.
	byStart = indexPhrases()
)

func placesIn(alphabet string) *[256]byte {
	var places [256]byte
	for n := range len(alphabet) {
		places[alphabet[n]] = byte(n + 1)
	}
	return &places
}

func indexPhrases() map[[4]byte][]int {
	index := map[[4]byte][]int{}
	for n, text := range phrases {
		start := [4]byte([]byte(text))
		index[start] = append(index[start], n)
		slices.SortFunc(index[start], func(a, b int) int { return len(phrases[b]) - len(phrases[a]) })
	}
	return index
}

// Pack returns the stored form of a JSON text.
func Pack(text []byte) []byte {
	if len(text) > longest {
		return text
	}
	if out := appendPacked(append(make([]byte, 0, len(text)/2), mark), text); len(out) < len(text) {
		return out
	}
	return text
}

func appendPacked(out, text []byte) []byte {
	for at, inWord := 0, false; at < len(text); {
		c, taken := text[at], 0
		switch {
		case c == '"' || c == ',' || c == '{' || c == '}':
			out, taken = appendPhrase(out, text[at:])
		case !inWord:
			out, taken = appendRun(out, text[at:])
		}
		if taken > 0 {
			at, inWord = at+taken, false
			continue
		}
		if c < ' ' || c >= firstPhrase {
			out = append(out, literal)
		}
		out, at, inWord = append(out, c), at+1, base64Digits[c] != 0 && c != '_'
	}
	return out
}

func appendPhrase(out, text []byte) (_ []byte, taken int) {
	if len(text) < 4 {
		return out, 0
	}
	for _, n := range byStart[[4]byte(text)] {
		switch found := phrases[n]; {
		case len(text) < len(found) || string(text[:len(found)]) != found:
		case n < 256-firstPhrase:
			return append(out, byte(firstPhrase+n)), len(found)
		default:
			return append(out, phrase, byte(n-(256-firstPhrase))), len(found)
		}
	}
	return out, 0
}

func runOf(digits *[256]byte, text []byte) []byte {
	n := 0
	for n < len(text) && digits[text[n]] != 0 {
		n++
	}
	return text[:n]
}

func appendRun(out, text []byte) (_ []byte, taken int) {
	const shortestPairs, shortestBase64 = 12, 40
	kind, digits := byte(hexRun), hexDigits
	if len(runOf(digits, text)) < shortestPairs {
		kind, digits = timeRun, timeDigits
	}
	if run := runOf(digits, text); len(run) >= shortestPairs {
		pairs := min(len(run)/2, 255)
		out = append(out, kind, byte(pairs))
		for n := range pairs {
			out = append(out, (digits[run[2*n]]-1)<<4|(digits[run[2*n+1]]-1))
		}
		return out, 2 * pairs
	}
	run := runOf(base64Digits, text)
	// An id such as run_ and 40 hex digits is base64 too, but gains more as hex.
	_, rest, _ := bytes.Cut(run, []byte("_"))
	if len(run) < shortestBase64 || len(runOf(hexDigits, rest)) >= shortestPairs {
		return out, 0
	}
	decoded, err := encoding.AppendDecode(nil, run)
	if err != nil {
		return out, 0
	}
	kind = base64Run
	if bytes.HasPrefix(decoded, []byte(`{"`)) {
		kind, decoded = base64JSON, appendPacked(make([]byte, 0, len(decoded)/2), decoded)
	}
	return append(binary.AppendUvarint(append(out, kind), uint64(len(decoded))), decoded...), len(run)
}

var errDamaged = errors.New("the stored bytes are damaged")

// Unpack returns the text that was packed. It may share the memory of stored.
func Unpack(stored []byte) ([]byte, error) {
	if len(stored) == 0 || stored[0] != mark {
		return stored, nil
	}
	return appendUnpacked(make([]byte, 0, 4*len(stored)), stored[1:], 0)
}

// deepest is more levels of base64 within base64 than a text of the longest size can have.
const deepest = 32

func appendUnpacked(out, in []byte, depth int) (_ []byte, err error) {
	for len(in) > 0 && err == nil {
		c := in[0]
		in = in[1:]
		switch {
		case c >= firstPhrase:
			out, err = appendNumbered(out, int(c-firstPhrase))
		case c >= ' ':
			out = append(out, c)
		case len(in) == 0 || depth == deepest:
			err = errDamaged
		case c == literal:
			out, in = append(out, in[0]), in[1:]
		case c == phrase:
			out, err = appendNumbered(out, int(in[0])+256-firstPhrase)
			in = in[1:]
		case c == hexRun || c == timeRun:
			out, in, err = appendPairs(out, in, alphabets[c])
		case c == base64Run || c == base64JSON:
			size, used := binary.Uvarint(in)
			if used <= 0 || size > uint64(len(in)-used) {
				return nil, errDamaged
			}
			decoded := in[used:][:size]
			if c == base64JSON {
				decoded, err = appendUnpacked(nil, decoded, depth+1)
			}
			out, in = encoding.AppendEncode(out, decoded), in[used:][size:]
		default:
			err = errDamaged
		}
	}
	return out, err
}

func appendNumbered(out []byte, n int) ([]byte, error) {
	if n >= len(phrases) {
		return nil, errDamaged
	}
	return append(out, phrases[n]...), nil
}

func appendPairs(out, in []byte, alphabet string) (_, rest []byte, _ error) {
	end := 1 + int(in[0])
	if end > len(in) {
		return nil, nil, errDamaged
	}
	for _, pair := range in[1:end] {
		if int(max(pair>>4, pair&15)) >= len(alphabet) {
			return nil, nil, errDamaged
		}
		out = append(out, alphabet[pair>>4], alphabet[pair&15])
	}
	return out, in[end:], nil
}

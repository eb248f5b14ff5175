package jsonrpc

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
)

// MaxMessageBytes bounds one message. A result may hold its content twice, as text and as structure.
const MaxMessageBytes = 4 * rawjson.MaxBytes

// A Reader reads one message from each line.
type Reader struct {
	lines *bufio.Reader
	limit int
}

// NewReader returns a Reader that refuses lines of more than limit bytes.
func NewReader(r io.Reader, limit int) *Reader {
	return &Reader{lines: bufio.NewReaderSize(r, 64<<10), limit: limit}
}

// Next returns the next line that is not blank. For a line past the limit it
// returns an [*Error], with the message's id if it has one, and can be called again.
func (r *Reader) Next() ([]byte, error) {
	for {
		line, err := r.line()
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		if len(line) > 0 {
			return line, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *Reader) line() ([]byte, error) {
	var line []byte
	for {
		part, err := r.lines.ReadSlice('\n')
		if len(line)+len(part) > r.limit {
			var o outline
			o.add(line)
			for o.add(part); errors.Is(err, bufio.ErrBufferFull); o.add(part) {
				part, err = r.lines.ReadSlice('\n')
			}
			return nil, Errorf(o.id(), CodeInvalidRequest, "the message is over the limit of %d MiB", r.limit>>20)
		}
		if line = append(line, part...); !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// An outline is a message with everything nested taken out. It finds the id of
// one that is too large or too deep to parse, so that only that call fails.
type outline struct {
	text             []byte
	depth            int
	inString, escape bool
}

const maxOutlineBytes = 4 << 10

func (o *outline) add(part []byte) {
	for _, c := range part {
		keep := o.depth <= 1
		switch {
		case o.escape:
			o.escape = false
		case o.inString:
			o.escape, o.inString = c == '\\', c != '"'
		case c == '"':
			o.inString = true
		case c == '{' || c == '[':
			o.depth++
		case c == '}' || c == ']':
			o.depth--
			keep = o.depth <= 1
		}
		if keep && len(o.text) < maxOutlineBytes {
			o.text = append(o.text, c)
		}
	}
}

func (o *outline) id() jsontext.Value {
	fields, _ := rawjson.ParseObject(o.text) // no fields, no id
	if id := fields.Get("id"); isID(id) {
		return id
	}
	return nil
}

// A Writer writes one message to each line. It is safe for concurrent use.
type Writer struct {
	mu  sync.Mutex
	out io.Writer
}

// NewWriter returns a Writer on w.
func NewWriter(w io.Writer) *Writer { return &Writer{out: w} }

// Write writes a message.
func (w *Writer) Write(message []byte) error {
	line := slices.Concat(OneLine(message), []byte("\n"))
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.out.Write(line)
	return err
}

// OneLine returns a message without line breaks. In valid JSON they can only be white space.
func OneLine(message []byte) []byte {
	if bytes.IndexByte(message, '\n') < 0 && bytes.IndexByte(message, '\r') < 0 {
		return message
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(message, []byte("\r"), []byte(" ")), []byte("\n"), []byte(" "))
}

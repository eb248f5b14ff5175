// Package textfile reads files that people write, however their editors save them.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's bytes, or refuses it if there are more than limit.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge(path, limit)
	}
	return ReadFrom(path, file, limit)
}

// ReadFrom is [Read] for a file that is open.
func ReadFrom(name string, file io.Reader, limit int64) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(raw)) > limit {
		return nil, tooLarge(name, limit)
	}
	return raw, err
}

func tooLarge(name string, limit int64) error {
	return fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20)
}

// Decode returns UTF-8, or UTF-16 with a byte order mark, as plain UTF-8 whose lines end in \n.
func Decode(path string, raw []byte) ([]byte, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), raw)
	if err != nil {
		return nil, Errorf(path, Line(text, len(text)), "this is not UTF-8; save the file in that encoding")
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

// Line returns the number of the line that holds the byte at offset.
func Line(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// Errorf reports a fault at a line of a file.
func Errorf(path string, line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", path, line, fmt.Sprintf(format, args...))
}

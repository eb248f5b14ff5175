package memory

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/textfile"
)

// MaxFileBytes bounds a file of entries, which is checked whole before any is stored.
const MaxFileBytes = 1 << 30

// ParseFile reads entries from JSON Lines, or from a JSON array. What an entry leaves
// out is taken from defaults. Every error gives the file and line.
func ParseFile(path string, raw []byte, defaults Entry) (entries []Entry, err error) {
	text, err := textfile.Decode(path, raw)
	if err != nil {
		return nil, err
	}
	// Duplicate keys are left to rawjson.Decode, which names them.
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
	for {
		var value jsontext.Value
		if kind := dec.PeekKind(); kind == '[' && dec.StackDepth() == 0 || kind == ']' {
			_, err = dec.ReadToken()
		} else {
			value, err = dec.ReadValue()
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			at := len(bytes.TrimRight(text[:min(int(syntax.ByteOffset)+1, len(text))], " \t\n"))
			return nil, textfile.Errorf(path, textfile.Line(text, at), "this is not JSON Lines or a JSON array: %v", syntax.Err)
		}
		switch {
		case errors.Is(err, io.EOF) && entries == nil:
			return nil, textfile.Errorf(path, 1, "the file holds no entries")
		case errors.Is(err, io.EOF):
			return entries, nil
		case err != nil:
			return nil, textfile.Errorf(path, textfile.Line(text, int(dec.InputOffset())), "%v", err)
		case value == nil:
			continue
		}
		entry, err := parseEntry(value, defaults)
		if err != nil {
			return nil, textfile.Errorf(path, textfile.Line(text, int(dec.InputOffset())-len(value)), "%v", err)
		}
		entries = append(entries, entry)
	}
}

func parseEntry(value jsontext.Value, defaults Entry) (entry Entry, err error) {
	if value.Kind() != '{' {
		return entry, errors.New(`an entry must be an object, such as {"content": "..."}`)
	}
	if err := rawjson.Decode(value, &entry); err != nil {
		return entry, err
	}
	// An export writes null or "" for what it lacks, which must not lift the purpose that was asked for.
	entry.Compartment = cmp.Or(entry.Compartment, defaults.Compartment)
	entry.Class = cmp.Or(entry.Class, defaults.Class)
	entry.Purpose = cmp.Or(entry.Purpose, defaults.Purpose)
	return entry, entry.Validate()
}

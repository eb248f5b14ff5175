package console

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A page has room for this much of a value. It says so if that is not all, and links to the whole.
const (
	shownValues = 2000
	shownBytes  = 256 << 10
	// leastBytes of each string are shown even when the room is used up, so that a long one hides no other.
	leastBytes = 256
	// longLine is the length from which a string gets a box of its own.
	longLine = 100
	// shownDepth is as many levels as a phone has room to indent. What is deeper is shown as JSON.
	shownDepth = 8
)

// A document is JSON laid out for reading.
type document struct {
	Root *value
	// Partial says that something was left out, and Unseen that something invisible has been marked.
	Partial, Unseen bool

	values, bytes int
}

// A value keeps the order of its members and the spelling of its numbers.
type value struct {
	// Name is its name or place in what holds it.
	Name string
	// Kind is object, array, string, json for what is too deep to lay out, or literal for the rest.
	Kind    string
	Text    string
	Members []*value
	// Lines is set on a text that gets a box.
	Lines int
	// Omitted counts the bytes of a string or of JSON, or the members of anything else, that are not shown.
	Omitted int
}

// layOut returns nil if there is no value.
func layOut(raw jsontext.Value) (*document, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	d := &document{Root: &value{}}
	return d, d.read(jsontext.NewDecoder(bytes.NewBuffer(raw)), d.Root)
}

func (d *document) read(dec *jsontext.Decoder, v *value) error {
	d.values++
	if kind := dec.PeekKind(); dec.StackDepth() == shownDepth && (kind == '{' || kind == '[') {
		whole, err := dec.ReadValue()
		v.Kind, v.Lines = "json", 1
		d.setText(v, string(whole))
		return err
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	switch token.Kind() {
	case '{':
		v.Kind = "object"
		return d.readMembers(dec, v)
	case '[':
		v.Kind = "array"
		return d.readMembers(dec, v)
	case '"':
		whole := token.String()
		v.Kind = "string"
		d.setText(v, whole)
		if breaks := strings.Count(v.Text, "\n"); breaks > 0 || len(whole) > longLine {
			v.Lines = breaks + 1
		}
	default:
		v.Kind, v.Text = "literal", d.fit(token.String())
	}
	return nil
}

func (d *document) readMembers(dec *jsontext.Decoder, v *value) error {
	outermost := dec.StackDepth() == 1
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		member := &value{Name: strconv.Itoa(len(v.Members))}
		if v.Kind == "object" {
			name, err := dec.ReadToken()
			if err != nil {
				return err
			}
			member.Name = d.fit(name.String())
		}
		// The outermost members have room of their own, so that a long list hides no argument that follows it.
		if outermost && len(v.Members) < shownValues || !outermost && d.values < shownValues {
			v.Members = append(v.Members, member)
			if err := d.read(dec, member); err != nil {
				return err
			}
			continue
		}
		v.Omitted, d.Partial = v.Omitted+1, true
		if err := dec.SkipValue(); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

func (d *document) setText(v *value, whole string) {
	if v.Text = d.fit(whole); v.Text != whole {
		v.Omitted = len(whole) - len(strings.TrimSuffix(v.Text, cutMark))
	}
}

// fit returns as much of a text as there is room for.
func (d *document) fit(whole string) string {
	text, taken := excerpt(whole, max(shownBytes-d.bytes, leastBytes))
	d.bytes += taken
	d.Partial = d.Partial || text != whole
	d.Unseen = d.Unseen || strings.ContainsFunc(text, func(r rune) bool { return isHidden(r) && !strings.ContainsRune("\r\n\t", r) })
	return text
}

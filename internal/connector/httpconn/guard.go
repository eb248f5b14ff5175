package httpconn

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/celjson"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/toolset"
)

// An UndoCheck says how to tell that a record is still as its write left it.
type UndoCheck struct {
	// Path and Query read the record. Without them the write's lookup does.
	Path  string            `yaml:"path" json:"path,omitzero"`
	Query map[string]string `yaml:"query" json:"query,omitempty"`
	// Unchanged is a condition on the record. Without it, the fields that were written must still have their values.
	Unchanged string `yaml:"unchanged" json:"unchanged,omitzero"`
}

func (u UndoCheck) check(known scope) (err error) {
	if u.Path != "" || len(u.Query) > 0 {
		err = checkAddress(u.Path, u.Query, known)
	}
	return cmp.Or(err, known.with("body", "record").check("unchanged", u.Unchanged, celjson.Condition))
}

// A guard is the check in an undo's plan. Its expressions are about the write, and see that body.
type guard struct {
	Read      Lookup `json:"read"`
	Record    string `json:"record,omitzero"`
	Unchanged string `json:"unchanged,omitzero"`
}

// newGuard returns nil if there is no way to read the record.
func newGuard(write *target, v *values) (_ *guard, err error) {
	check := write.Undo.Check
	g := &guard{Read: write.Lookup, Record: write.Reading.Record, Unchanged: check.Unchanged}
	// The write is known to have been applied, so a record that no longer shows it has changed.
	if g.Read.Applied != "" && !g.Read.Gone {
		g.Read.Absent = ""
	}
	if check.Path != "" {
		g.Read = Lookup{Gone: write.Lookup.Gone && check.Unchanged == ""}
		g.Read.Path, err = v.address(check.Path, check.Query)
	} else if g.Read.Path == "" {
		return nil, nil
	}
	return g, err
}

// checkUnchanged reads the target of an undo, and does nothing for any other write. Its error
// is [connector.Changed] or [connector.Unavailable]. warning says what could not be checked.
func (c *Connector) checkUnchanged(ctx context.Context, t *target) (warning string, err error) {
	if t.Undoes == nil {
		return "", nil
	}
	if t.Guard == nil {
		return "Writ cannot check that the target is still as it left it: the operation has no lookup, and its undo no check.", nil
	}
	known := (&values{facts: *t.Undoes}).variables()
	record, err := c.find(ctx, t, t.Guard.Read, Reading{Record: t.Guard.Record}, known)
	var encoded jsontext.Value
	if err == nil {
		// What has no JSON form has no members, and so ends in a warning.
		if encoded, _ = celjson.Encode(record); string(encoded) == omitted {
			err = errors.New(pastLimits)
		}
	}
	switch absent := errors.Is(err, connector.ErrAbsent) || errors.Is(err, errRemoved); {
	case err != nil && !absent:
		return "", connector.Unavailable("the record that the undo must check first", c.secrets.ScrubError(err))
	case t.Guard.Read.Gone && absent:
		return "", nil
	case t.Guard.Read.Gone:
		return "", connector.Changed("what the write removed is there again")
	case absent:
		return "", connector.Changed("the record is gone, or no longer shows the write")
	case t.Guard.Unchanged == "":
		return compareFields(t.Undoes, encoded, t.Guard.Read.Applied != "")
	}
	// A field that the condition cannot read may well have been removed.
	if unchanged, err := known.with("record", record).holds("undo.check.unchanged", t.Guard.Unchanged); err != nil {
		return "", connector.Changed("the record may have changed since the write: %v", c.secrets.ScrubError(err))
	} else if !unchanged {
		return "", connector.Changed("the record has changed since the write")
	}
	return "", nil
}

// compareFields is the default check. A field may hold what was sent, or what the service made of that in the result.
func compareFields(write *facts, record jsontext.Value, checkedOtherwise bool) (warning string, _ error) {
	body := write.Body
	if body == nil {
		body = write.Args
	}
	// What is no object has no members, and so ends in the warning.
	now, _ := rawjson.ParseObject(record)
	sent, _ := rawjson.ParseObject(body)
	result, _ := rawjson.ParseObject(write.Result)
	sentValues, resultValues := byName(sent), byName(result)
	compared := checkedOtherwise
	for _, field := range now {
		if sentValues[field.Name] == nil {
			continue
		}
		if compared = true; !stillHolds(field.Value, sentValues[field.Name]) && !stillHolds(field.Value, resultValues[field.Name]) {
			return "", connector.Changed("the record's %q has changed since the write", clip.Text(field.Name, 100))
		}
	}
	if !compared {
		return "Writ has checked only that the record is still there: it shows none of the fields that were written.", nil
	}
	return "", nil
}

func byName(members rawjson.Object) map[string]jsontext.Value {
	named := make(map[string]jsontext.Value, len(members))
	for _, member := range members {
		named[member.Name] = member.Value
	}
	return named
}

// stillHolds reports whether a value is as it was, but for members that only one side shows, and the spelling of numbers.
func stillHolds(now, was jsontext.Value) bool {
	switch {
	case was == nil:
		return false
	case now.Kind() == '{' && was.Kind() == '{':
		members, _ := rawjson.ParseObject(now)
		earlier, _ := rawjson.ParseObject(was)
		before := byName(earlier)
		return !slices.ContainsFunc(members, func(m rawjson.Member) bool { return before[m.Name] != nil && !stillHolds(m.Value, before[m.Name]) })
	case now.Kind() == '[' && was.Kind() == '[':
		var items, before []jsontext.Value
		return json.Unmarshal(now, &items) == nil && json.Unmarshal(was, &before) == nil && slices.EqualFunc(items, before, stillHolds)
	}
	text, before := plainText(now), plainText(was)
	if text == before || strings.Contains(text, toolset.Redacted) {
		return true
	}
	// Only short numbers are compared by value: two long ids can be one float.
	number, err := strconv.ParseFloat(text, 64)
	numberBefore, errBefore := strconv.ParseFloat(before, 64)
	return (now.Kind() == '0' || was.Kind() == '0') && err == nil && errBefore == nil && number == numberBefore && max(len(text), len(before)) <= 15
}

// plainText returns a string without its quotes, and any other value as it is.
func plainText(value jsontext.Value) string {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(text)
	}
	return string(value)
}

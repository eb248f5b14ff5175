package mcpconn

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/celjson"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/receipt"
	"writ.example/writ/toolset"
)

// A spec is a plan's call. It is stored, so a renamed field needs a migration.
type spec struct {
	Tool       string `json:"tool"`
	Definition string `json:"definition,omitzero"`
	// Recipe is the write's, also in the plan of its undo.
	Recipe Recipe `json:"recipe,omitzero"`
	// Before is the value of the recipe's reading. Since it is here, a change in it needs a fresh approval.
	Before jsontext.Value `json:"before,omitzero"`
	// Unread is why there is no Before, though the recipe has a reading.
	Unread string `json:"unread,omitzero"`

	// An undo has arguments of its own, and the write's. A write's are in its envelope.
	Args      jsontext.Value `json:"args,omitzero"`
	WriteArgs jsontext.Value `json:"writeArgs,omitzero"`
}

// A change is a write as its recipe sees it, from the plan of that write or of its undo.
type change struct {
	spec
	scope
	// after is nil, with the reason in unforeseen, if it is not known what the reading will give.
	after      jsontext.Value
	unforeseen error
}

func changeOf(a *action.Action) (*change, error) {
	t, err := connector.SpecOf[spec](a)
	c := &change{spec: t, scope: scope{args: a.Envelope.Args, before: t.Before}}
	if c.isUndo() {
		c.args = t.WriteArgs
	}
	if t.Before != nil && t.Recipe.After != "" {
		c.after, c.unforeseen = c.evaluate(t.Recipe.After, celjson.Any)
	}
	return c, err
}

func (t *spec) isUndo() bool { return t.WriteArgs != nil }

// value returns what matters of a reading's report.
func (r *Reading) value(in scope, report action.Report) (jsontext.Value, error) {
	if report.Outcome != action.ReportResult {
		return nil, connector.NoResult(r.Tool, report)
	}
	value, err := in.with(report.Result).evaluate(cmp.Or(r.Value, "result"), celjson.Any)
	// An undo would write the stand-in over the credential, and a lookup could not tell two credentials apart.
	if bytes.Contains(value, []byte(toolset.Redacted)) {
		return nil, errors.New("a part of it is redacted")
	}
	return value, err
}

func (c *change) canLookUp() bool { return c.after != nil || c.Recipe.Lookup != nil }

// canUndo is false for a write that changes nothing, and for one whose undo could not be checked as its recipe means it to be.
func (c *change) canUndo() bool {
	foreseen := c.Recipe.After == "" || c.after != nil && !same(c.after, c.before)
	return c.Recipe.Undo != nil && !c.isUndo() && foreseen && c.Unread == "" && c.holds(cmp.Or(c.Recipe.Undo.When, "true"))
}

// lookup returns the read that shows whether the write is in effect.
func (c *change) lookup() (action.Errand, error) {
	switch {
	case c.Recipe.Lookup != nil:
		return c.Recipe.Lookup.errand(c.scope, true)
	case c.after != nil:
		return c.Recipe.Before.errand(c.scope, true)
	default:
		return action.Errand{}, errors.New("the tool has no lookup")
	}
}

var errNeither = errors.New("the target is neither as it was before the write, nor as the write leaves it")

// inEffect reads the report of a lookup.
func (c *change) inEffect(report action.Report) (bool, error) {
	var applied, absent bool
	if lookup := c.Recipe.Lookup; lookup != nil && report.Outcome != action.ReportResult {
		return false, connector.NoResult(lookup.Tool, report)
	} else if lookup != nil {
		applied, absent = c.with(report.Result).holds(lookup.Applied), c.with(report.Result).holds(cmp.Or(lookup.Absent, "false"))
	} else if c.after != nil {
		now, err := c.Recipe.Before.value(c.scope, report)
		if err != nil {
			return false, err
		}
		applied = same(now, c.after)
		absent = !applied && same(now, c.before)
	}
	if applied == absent {
		return false, errNeither
	}
	return applied, nil
}

// checkUnchanged refuses an undo unless the report of a lookup shows the write still in effect.
func (c *change) checkUnchanged(report action.Report) error {
	inEffect, err := c.inEffect(report)
	switch {
	case inEffect:
		return nil
	case report.Outcome != action.ReportResult:
		return connector.Unavailable("the server", err)
	case err != nil && !errors.Is(err, errNeither):
		return connector.Unreadable(err)
	default:
		return connector.Changed("the target is no longer as the write left it")
	}
}

// digests says what the write does to the record that its recipe reads. The record is known also if the reading has failed.
func (c *change) digests(place string) (d action.Change) {
	if c.Recipe.Before == nil {
		return d
	}
	short := func(value jsontext.Value) string {
		digest, _ := receipt.Digest(value) // it is valid JSON
		return digest[:32]
	}
	if reading, err := c.Recipe.Before.errand(c.scope, true); err == nil {
		d.Record = action.Sum(place, reading.Tool, short(reading.Args))[:32]
	}
	if c.after != nil {
		again, err := scope{args: c.args, before: c.after}.evaluate(c.Recipe.After, celjson.Any)
		d.Before, d.After, d.Sets = short(c.before), short(c.after), err == nil && bytes.Equal(again, c.after)
	}
	return d
}

func same(a, b jsontext.Value) bool {
	first, errFirst := receipt.Digest(a)
	second, errSecond := receipt.Digest(b)
	return errFirst == nil && errSecond == nil && first == second
}

func (c *change) preview(at action.Target) action.Preview {
	call, from, to := c.Tool, c.before, c.after
	if c.isUndo() {
		call, from, to = call+" "+clip.Text(string(c.Args), 500), to, from
	}
	p := action.Preview{Summary: fmt.Sprintf("%s on %s (%s)", call, at.Name, at.Describe()), CanLookUp: c.canLookUp(), CanUndo: c.canUndo()}
	switch {
	case c.after != nil:
		p.Diff = connector.Diff(c.Tool, asText(from), asText(to))
	case c.Unread != "":
		p.Warnings = []string{"What is there now could not be read: " + c.Unread}
	case c.unforeseen != nil:
		p.Warnings = []string{"What it would change cannot be told: " + c.unforeseen.Error()}
	case c.before != nil:
		p.Summary += ". There now: " + clip.Text(asText(c.before), 4000)
	}
	if c.isUndo() && !p.CanLookUp {
		p.Warnings = append(p.Warnings, "Writ cannot check that the target is still as the write left it.")
	}
	return p
}

// asText gives a string as it is, nothing for null, and anything else as indented JSON.
func asText(value jsontext.Value) string {
	// The value is valid, so neither call can fail.
	switch value.Kind() {
	case 'n':
		return ""
	case '"':
		text, _ := jsontext.AppendUnquote(nil, value)
		return string(text)
	default:
		text, _ := jsontext.AppendFormat(nil, value, jsontext.WithIndent("  "), jsontext.ReorderRawObjects(true))
		return string(text) + "\n"
	}
}

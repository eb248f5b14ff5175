package connector

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/jsonlist"
	"writ.example/writ/internal/x/rawjson"
)

// A Delegator is a connector whose calls a runner makes for it.
type Delegator interface {
	Connector
	// Errand returns the call that makes an undo's attempt, or that looks an action up.
	Errand(a *action.Action, isLookup bool) (action.Errand, error)
	// Finding returns what the report of a lookup says, as [Connector.Lookup] does.
	Finding(a *action.Action, report action.Report) (jsontext.Value, error)
}

// MayRead reports whether policy lets an action's proposer make a read. A preview must not show what a read could not.
type MayRead func(action.Errand) bool

// NeedsReading is the error of [Connector.Validate] for a call whose runner must make a read first, and ask again with its report.
type NeedsReading struct{ action.Errand }

func (*NeedsReading) Error() string { return "the runner has not made the reading" }

// MaxBeforeBytes bounds what a plan keeps for an undo.
const MaxBeforeBytes = 4 << 20

// Outcome returns what a report of an attempt says, as [Connector.Execute] does.
func Outcome(report action.Report) (jsontext.Value, error) {
	fields, _ := rawjson.ParseObject(report.Result) // some reports have none
	refusal := func(code action.Code, text string) error {
		return &Failure{Sent: true, Result: report.Result, Cause: action.Errorf(code, "the server reported an error: %s", clip.Text(text, 1000))}
	}
	switch {
	case report.Outcome == action.ReportNotSent:
		return nil, NotSent(errors.New(report.Message))
	case report.Outcome == action.ReportError:
		return nil, refusal(action.CodeServerError, fields.Text("message"))
	case report.Outcome != action.ReportResult:
		return nil, errors.New(report.Message)
	case string(fields.Get("isError")) == "true":
		return nil, refusal(action.CodeToolError, firstText(fields))
	default:
		return report.Result, nil
	}
}

// firstText returns the text of a tool result's first content, or "".
func firstText(result rawjson.Object) string {
	content, _ := jsonlist.First[jsontext.Value](1, result.Get("content"))
	first, _ := rawjson.ParseObject(append(content, nil)[0])
	return first.Text("text")
}

// NoResult is the error of a read whose report has no result.
func NoResult(tool string, report action.Report) error {
	return fmt.Errorf("%s gave no result: %s", tool, cmp.Or(report.Message, clip.Text(string(report.Result), 500)))
}

// ToolUndo is how the undo of a tool call is offered. The plan of the write fixes all of it.
var ToolUndo = action.Undo{EffectType: "compensate.mcp.tool.call", AdapterVersion: "1.0.0", Patch: NoPatch}

package local

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/local/workspace"
	"writ.example/writ/internal/mcp/relay"
	"writ.example/writ/internal/mcp/upstream"
)

// Target implements [relay.Runner]. An undo is a write too, so it takes the dangerous tools.
func (r *Runtime) Target(context.Context) (action.Target, bool) {
	return r.target, r.options.AllowDangerousTools
}

// RunErrand implements [relay.Runner].
func (r *Runtime) RunErrand(_ context.Context, _ *relay.Request, errand *action.Errand) action.Report {
	r.calls.RLock()
	defer r.calls.RUnlock()
	var result any
	var err error
	switch errand.Tool {
	case action.LocalRehearse:
		result, err = r.rehearseErrand(errand.Args)
	case action.LocalCompare:
		result, err = r.compareErrand(errand.Args)
	case action.LocalRestore:
		result = resultOf(r.restoreErrand(errand.Args)).JSON()
	default:
		err = errors.New("the local runtime has no such errand")
	}
	report := action.Report{Outcome: action.ReportResult}
	if err == nil {
		report.Result, err = json.Marshal(result, jsontext.AllowInvalidUTF8(true))
	}
	if err != nil {
		return upstream.Report(nil, err)
	}
	return report
}

func (r *Runtime) rehearseErrand(args jsontext.Value) (rehearsed action.Rehearsed, err error) {
	var call action.RehearsalRequest
	if err := json.Unmarshal(args, &call); err != nil {
		return rehearsed, err
	}
	op, a, err := r.tools[call.Tool].parse(call.Args)
	if err != nil {
		return rehearsed, err
	}
	if _, rehearsed.Rehearsal, err = r.rehearse(op, a); err != nil {
		rehearsed = action.Rehearsed{Refusal: err.Error()}
	}
	rehearsed.Reads, err = json.Marshal(a.reads, jsontext.AllowInvalidUTF8(true))
	return rehearsed, err
}

// recorded is the [action.LocalFiles] of a call that changed files.
type recorded struct {
	Files    []workspace.Record `json:"files"`
	MadeDirs []string           `json:"madeDirs"`
}

func (r *Runtime) compareErrand(args jsontext.Value) (files action.Comparison, _ error) {
	var kept recorded
	if err := json.Unmarshal(args, &kept); err != nil {
		return files, err
	}
	// Files that cannot be read are neither.
	files.Before, files.After, _ = r.workspace.Compare(kept.Files)
	return files, nil
}

func (r *Runtime) restoreErrand(args jsontext.Value) (string, error) {
	var kept recorded
	if err := json.Unmarshal(args, &kept); err != nil {
		return "", err
	}
	return fmt.Sprintf("Files restored: %d.", len(kept.Files)), r.workspace.Restore(kept.Files, kept.MadeDirs)
}

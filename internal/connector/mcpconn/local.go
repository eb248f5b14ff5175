package mcpconn

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/jsonlist"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// localFiles is the recipe of any call with which the local runtime changes files.
var localFiles = Recipe{
	Rehearsed: true,
	Lookup: &Lookup{
		Step:    Step{Tool: action.LocalCompare, Args: `{"files": before.files}`},
		Applied: `result.content[0].text == "after"`, Absent: `result.content[0].text == "before"`,
	},
	Undo: &Undo{Step: Step{Tool: action.LocalRestore, Args: `{"files": before.files, "madeDirs": result.?_meta.?madeDirs.orValue([])}`}},
}

// rehearse puts in the plan what the local runtime says that a call would do. Unlike
// a recipe's reading it is the call's own dry run, so if it fails, nobody is asked.
func (c Connector) rehearse(a *action.Action, t *target) error {
	if a.Call.Reading == nil {
		args, err := json.Marshal(action.RehearsalRequest{Tool: t.Tool, Args: a.Envelope.Args})
		if err != nil {
			return err
		}
		return &NeedsReading{action.Errand{Tool: action.LocalRehearse, Args: args, Lease: c.Settings.times.Timeout, IsLookup: true}}
	}
	if a.Call.Reading.Outcome != action.ReportResult {
		return connector.Unavailable("the local runtime", noResult(action.LocalRehearse, *a.Call.Reading))
	}
	result, _ := rawjson.ParseObject(a.Call.Reading.Result) // a report's result is an object
	// This comes first: that an edit does not fit says something of the file too.
	if err := c.checkReads(result.Object("_meta").Get(action.LocalReads)); err != nil {
		return err
	}
	if t.Before = result.Get("structuredContent"); t.Before == nil {
		return invalid.Errorf("", "%s", clip.Text(firstText(result), 1000))
	}
	var rehearsal action.Rehearsal
	if err := json.Unmarshal(t.Before, &rehearsal); err != nil || len(t.Before) > maxBeforeBytes {
		return invalid.Under(errors.New("is not a rehearsal that the gateway can keep"), "reading")
	}
	if t.Recipe.Rehearsed = true; rehearsal.Files != nil {
		t.Recipe = localFiles
	}
	return nil
}

// maxReads is more files than one call's undo has room for.
const maxReads = 30_000

// checkReads denies a call that could show a file which its proposer may not read.
func (c Connector) checkReads(list jsontext.Value) error {
	if list == nil {
		return nil
	}
	names, err := jsonlist.First[string](maxReads+1, list)
	if err != nil || len(names) > maxReads {
		return invalid.Errorf("reading", "must name at most %d files", maxReads)
	}
	for _, name := range names {
		if !c.MayRead(action.Errand{Tool: action.LocalRead, Args: rawjson.Object{{Name: "path", Value: rawjson.Quote(name)}}.JSON()}) {
			return connector.NotOffered(fmt.Sprintf("policy does not allow %s of %s, and this call could show what is in that file", action.LocalRead, clip.Text(name, 500)))
		}
	}
	return nil
}

// RehearsalDigest returns that of the rehearsal in an action's plan, or "".
func RehearsalDigest(a *action.Action) (digest string) {
	if a.Call.Server.Product != action.LocalProduct {
		return ""
	}
	if t, err := connector.TargetOf[target](a); err == nil && t.Recipe.Rehearsed {
		digest, _ = receipt.Digest(t.Before) // it is valid JSON
	}
	return digest
}

func (c *change) previewRehearsal(where string) action.Preview {
	var r action.Rehearsal
	_ = json.Unmarshal(c.before, &r) // rehearse has checked it
	if c.isUndo() {
		r = action.Rehearsal{Summary: "Undo the changes to files of: " + r.Summary, Diff: r.UndoDiff}
	}
	return action.Preview{
		Summary: fmt.Sprintf("%s (in %s)", r.Summary, where), Diff: r.Diff, Warnings: r.Warnings, CanLookUp: c.canLookUp(), CanUndo: c.canUndo(),
	}
}

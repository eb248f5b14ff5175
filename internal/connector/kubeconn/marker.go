package kubeconn

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/rawjson"
)

const (
	annotationPrefix = "commander.io/"
	// journalName is one annotation for all writes. The controller never takes an
	// annotation off a ReplicaSet, so one for each write would pile up there.
	journalName   = "action-journal"
	journalLength = 64
)

// journalEntry is the part of the marker that the journal keeps.
func journalEntry(a *action.Action) string { return a.Marker()[:24] }

// A journal says which generations of a deployment were made by which of Writ's writes. A copy
// may be old, as after `kubectl rollout undo`, so a gap in it proves nothing. Its entries stay true.
type journal struct {
	UID    string           `json:"uid"`
	Writes map[int64]string `json:"writes"`
}

// journalOn reads the journal of the deployment uid. One that is damaged, or was copied from another deployment, is empty.
func journalOn(w *workload, uid string) journal {
	var j journal
	if json.Unmarshal([]byte(w.Metadata.Annotations[annotationPrefix+journalName]), &j) != nil || j.UID != uid || j.Writes == nil {
		return journal{UID: uid, Writes: map[int64]string{}}
	}
	return j
}

// marking returns the steps that note a write on d. They set each annotation by itself,
// since the controller may write its own meanwhile without moving the generation.
func marking(a *action.Action, t *target, d *workload) (steps []patchStep, _ error) {
	j := journalOn(d, t.UID)
	j.Writes[d.Metadata.Generation+1] = journalEntry(a)
	for len(j.Writes) > journalLength {
		delete(j.Writes, slices.Min(slices.Collect(maps.Keys(j.Writes))))
	}
	encoded, err := json.Marshal(j, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	notes := annotations(a, t, d)
	notes[journalName] = string(encoded)

	if d.Metadata.Annotations == nil {
		steps = append(steps, patchStep{"add", "/metadata/annotations", jsontext.Value("{}")})
	}
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		key := annotationPrefix + name
		path := "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
		if _, present := d.Metadata.Annotations[key]; notes[name] != "" {
			steps = append(steps, patchStep{"add", path, rawjson.Quote(notes[name])})
		} else if present {
			steps = append(steps, patchStep{Op: "remove", Path: path})
		}
	}
	return steps, nil
}

// annotations returns what Praetor's tools read about the last write or undo. An empty one is left from an earlier write, and goes.
func annotations(a *action.Action, t *target, d *workload) map[string]string {
	var template, original string
	reason, rollbackReason := t.Args.Reason, ""
	if t.Tool == rollbackTool {
		template, original, reason, rollbackReason = digest(t.Change.To), d.revision(), "", t.Args.Reason
	}
	if a.IsCompensation() {
		return map[string]string{
			"compensation-marker": a.Envelope.IdempotencyKey, "compensation-reason": t.Args.Reason,
			"compensation-target-revision": t.Args.TargetRevision, "compensation-template-sha256": template,
		}
	}
	return map[string]string{
		"action-marker": a.Marker(), "action-reason": reason, "rollback-reason": rollbackReason,
		"action-target-revision": t.Args.TargetRevision, "action-original-revision": original, "action-template-sha256": template,
	}
}

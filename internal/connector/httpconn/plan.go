// Package httpconn is the connector for HTTP APIs that are described in writ.yaml.
// ServiceNow is one such description, which ships with it.
package httpconn

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/secret"
)

// EffectType is that of an operation which names no other.
const EffectType = "connector.http.call"

// A Connector is one HTTP API.
type Connector struct {
	base, origin string
	header       http.Header
	times        action.Plan // without a target
	operations   map[string]*operation
	offered      []action.Operation
	// markerFields are those of all operations, since one might otherwise write another's marker.
	markerFields [][]string
	secrets      secret.Set
	hide         *strings.Replacer
}

// A target is a plan's request, with all that is needed to look it up and undo it.
// It is stored, so a renamed field, here or in a type that it holds, needs a migration.
type target struct {
	Method string `json:"method"`
	Base   string `json:"base"`
	Path   string `json:"path"`
	// Shown is Base and Path without what came from variables, whose values may since have changed.
	Shown string `json:"shown"`
	// The body is the action's arguments, or else Body, which may be absent.
	SendArgs bool           `json:"sendArgs,omitzero"`
	Body     jsontext.Value `json:"body,omitzero"`
	Marker   string         `json:"marker,omitzero"`
	Reading  Reading        `json:"reading,omitzero"`
	Lookup   Lookup         `json:",embed"`
	Undo     *undoTarget    `json:"undo,omitzero"`

	// The rest is set in the plan of an undo.
	Undoes  *facts            `json:"undoes,omitzero"`
	Guard   *guard            `json:"guard,omitzero"`
	Secrets map[string]string `json:"secrets,omitempty"`
}

// values returns what the expressions of a's target see.
func (t *target) values(a *action.Action) *values {
	if t.Undoes == nil {
		return &values{facts: facts{RunID: a.RunID, Marker: t.Marker, Args: a.Envelope.Args, Body: t.Body}}
	}
	v := &values{facts: *t.Undoes}
	if v.Body = t.Body; v.Body == nil {
		v.Body = jsontext.Value("{}")
	}
	return v
}

// show returns the URL of a path as a preview gives it.
func (c *Connector) show(path string) string {
	return c.origin + c.secrets.Scrub(c.hide.Replace(strings.TrimPrefix(c.base, c.origin)+path))
}

// fillIn replaces the placeholders in the paths of t.
func (t *target) fillIn(v *values) (err error) {
	if t.Path, err = v.expand(t.Path); err != nil {
		return err
	}
	if t.Shown, err = v.expand(t.Shown); err != nil {
		return err
	}
	t.Lookup.Path, err = v.address(t.Lookup.Path, t.Lookup.Query)
	t.Lookup.Query = nil
	return err
}

func (c *Connector) plan(t *target) (plan action.Plan, err error) {
	plan = c.times
	plan.Spec, err = json.Marshal(t, json.Deterministic(true))
	return plan, err
}

// Operations lists what can be proposed.
func (c *Connector) Operations() []action.Operation { return c.offered }

// Validate implements [connector.Connector].
func (c *Connector) Validate(_ context.Context, a *action.Action) (action.Plan, error) {
	op := c.operations[a.Envelope.Tool]
	if op.schema != nil {
		if err := op.schema.Validate(a.Envelope.Args); err != nil {
			return action.Plan{}, invalid.Under(err, "args")
		}
	}
	t := target{Method: op.Method, Base: c.base, Path: op.Path, Shown: op.shown, Marker: op.Marker.of(a), Reading: op.Reading, Undo: op.undo}
	if op.Lookup != nil {
		t.Lookup = *op.Lookup
	}
	v := t.values(a)
	if err := c.setBody(&t, op, v); err != nil {
		return action.Plan{}, invalid.Under(c.secrets.ScrubError(err), "args")
	}
	if err := cmp.Or(t.fillIn(v), op.undo.checkArguments(v)); err != nil {
		return action.Plan{}, err
	}
	return c.plan(&t)
}

// setBody gives t the body of a write. Its errors are faults of the arguments.
func (c *Connector) setBody(t *target, op *operation, v *values) error {
	body, err := op.Body.build(v)
	if err != nil {
		return err
	}
	isArgs := body == nil
	if isArgs {
		body = v.Args
	}
	if err := c.refuseMarkers(body); err != nil {
		return err
	}
	switch {
	case op.Marker != nil:
		t.Body, err = withField(body, op.Marker.path(), rawjson.Quote(t.Marker))
	case isArgs:
		// Many servers refuse a DELETE with a body, so it has one only for arguments that its path does not carry.
		t.SendArgs = op.Method != http.MethodDelete || !carriesAll(op.Path, v.members("args"))
	default:
		t.Body = body
	}
	return err
}

func carriesAll(path string, args map[string]jsontext.Value) bool {
	for name := range args {
		if !strings.Contains(path, "{args."+name+"}") {
			return false
		}
	}
	return true
}

// maxSummaryBodyBytes is the longest body that is still readable on one line.
const maxSummaryBodyBytes = 500

// Preview implements [connector.Connector].
func (c *Connector) Preview(ctx context.Context, a *action.Action) (action.Preview, error) {
	t, err := connector.SpecOf[target](a)
	if err != nil {
		return action.Preview{}, err
	}
	preview := action.Preview{Summary: t.Method + " " + t.Shown, CanLookUp: t.Lookup.Path != "", CanUndo: t.Undo != nil}
	// An undo sends {} when it has nothing to say.
	if t.Body != nil && (t.Undoes == nil || len(t.Body) > len("{}")) {
		if body := jsontext.Value(c.scrub(&t, t.Body.Clone())); len(body) <= maxSummaryBodyBytes {
			preview.Summary += " " + string(body)
		} else {
			_ = body.Indent() // it is valid JSON
			preview.Diff = connector.Diff("body", "", string(body)+"\n")
		}
	}
	if t.Undoes == nil {
		return preview, nil
	}
	if _, err := c.reachable(a); err != nil {
		return preview, action.Errorf(action.CodeForwardInvalid, "%v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, a.Plan.Timeout.Std())
	defer cancel()
	warning, err := c.checkUnchanged(ctx, &t)
	if warning != "" {
		preview.Warnings = []string{warning}
	}
	return preview, err
}

// scrub takes out today's credentials, and those that an undo has kept from the day of the write.
func (c *Connector) scrub(t *target, raw []byte) []byte {
	var earlier secret.Set
	for name, value := range t.Secrets {
		earlier.Add(name, value)
	}
	return earlier.ScrubJSON(c.secrets.ScrubJSON(raw))
}

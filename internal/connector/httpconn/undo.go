package httpconn

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
)

const adapterVersion = "1.0.0"

// UndoConfig describes the request that reverses a write.
type UndoConfig struct {
	Method  string       `yaml:"method"`
	Path    string       `yaml:"path"`
	Body    Body         `yaml:"body"`
	Patch   *PatchConfig `yaml:"patch"`
	Check   *UndoCheck   `yaml:"check"`
	Reading `yaml:",inline"`
	Lookup  *Lookup `yaml:"lookup"`
}

// PatchConfig says what whoever asks for an undo may choose.
type PatchConfig struct {
	Schema map[string]any `yaml:"schema"`
	// Default is the patch that Writ proposes.
	Default map[string]any `yaml:"default"`
}

// An undoTarget keeps its paths as templates, since they need the result.
type undoTarget struct {
	Method  string     `json:"method"`
	Path    string     `json:"path"`
	Shown   string     `json:"shown"`
	Body    Body       `json:",embed"`
	Patch   *patchRule `json:"patch,omitzero"`
	Check   UndoCheck  `json:"check,omitzero"`
	Reading Reading    `json:"reading,omitzero"`
	Lookup  Lookup     `json:",embed"`
	// Secrets are the variables in Body that a preview must not show, even once they have been replaced.
	Secrets map[string]string `json:"secrets,omitempty"`
}

// A patchRule is a checked [PatchConfig].
type patchRule struct {
	Schema  jsontext.Value `json:"schema"`
	Default jsontext.Value `json:"default"`
	// Fields are the schema's properties. No other member of a patch is used.
	Fields []string `json:"fields"`
}

func newUndo(config *UndoConfig, writeHasLookup bool, known scope) (u *undoTarget, err error) {
	u = &undoTarget{Method: strings.ToUpper(config.Method), Path: config.Path, Body: config.Body, Reading: config.Reading}
	if err := checkRequest(u.Method, u.Path, u.Reading, config.Lookup, known); err != nil {
		return nil, err
	}
	if config.Lookup != nil {
		u.Lookup = *config.Lookup
	}
	if config.Check != nil {
		if u.Check = *config.Check; u.Check.Path == "" && !writeHasLookup {
			return nil, invalid.Under(errors.New("is required, since the operation has no lookup"), "check", "path")
		}
		if err := u.Check.check(known); err != nil {
			return nil, invalid.Under(err, "check")
		}
	}
	if config.Patch != nil {
		if u.Patch, err = newPatchRule(config.Patch); err != nil {
			return nil, invalid.Under(err, "patch")
		}
		known = known.with("patch")
	}
	if u.Body.Fixed == nil && u.Body.Expression == "" && (u.Method != http.MethodDelete || u.Patch != nil) {
		u.Body.Fixed = jsontext.Value("{}")
	}
	return u, invalid.Under(u.Body.check(known), "body")
}

func newPatchRule(config *PatchConfig) (p *patchRule, err error) {
	properties, _ := config.Schema["properties"].(map[string]any)
	if len(properties) == 0 {
		return nil, invalid.Errorf("schema", "needs properties, which name what a patch may hold")
	}
	p = &patchRule{Fields: slices.Sorted(maps.Keys(properties))}
	if p.Schema, err = json.Marshal(config.Schema, json.Deterministic(true)); err != nil {
		return nil, invalid.Under(err, "schema")
	}
	schema, err := rawjson.CompileSchema(p.Schema)
	if err != nil {
		return nil, invalid.Under(err, "schema")
	}
	if p.Default, err = json.Marshal(config.Default, json.Deterministic(true)); err == nil {
		err = schema.Validate(p.Default)
	}
	return p, invalid.Under(err, "default")
}

func (p *patchRule) validate(patch jsontext.Value) error {
	schema, err := rawjson.CompileSchema(p.Schema)
	if err != nil {
		return err
	}
	return schema.Validate(patch)
}

// used returns the members of a patch that the schema names. Any other would make the undo a free write.
func (p *patchRule) used(patch jsontext.Value) rawjson.Object {
	if p == nil {
		return nil
	}
	members, _ := rawjson.ParseObject(patch) // the gateway takes only objects
	return slices.DeleteFunc(members, func(m rawjson.Member) bool { return !slices.Contains(p.Fields, m.Name) })
}

// checkArguments asks for an argument that only the undo needs now, while it can still be added.
func (u *undoTarget) checkArguments(v *values) error {
	if u == nil {
		return nil
	}
	for _, address := range []Lookup{{Path: u.Path}, u.Lookup, {Path: u.Check.Path, Query: u.Check.Query}} {
		if !strings.Contains(address.Path, "{args.") && len(address.Query) == 0 {
			continue
		}
		query := maps.Clone(address.Query)
		for name, template := range query {
			query[name] = resultPlaceholder.ReplaceAllString(template, "x")
		}
		if _, err := v.address(resultPlaceholder.ReplaceAllString(address.Path, "x"), query); err != nil {
			return err
		}
	}
	return nil
}

// Compensate implements [connector.Connector]. With a nil patch it gives no plan.
func (c *Connector) Compensate(forward *action.Action, patch jsontext.Value) (undo action.Undo, plan action.Plan, err error) {
	write, err := connector.SpecOf[target](forward)
	if err != nil {
		return undo, plan, err
	}
	undo = action.Undo{EffectType: "compensate." + strings.TrimPrefix(forward.Envelope.EffectType, "connector."), AdapterVersion: adapterVersion}
	switch u := write.Undo; {
	case u == nil || u.Patch == nil:
		undo.Patch, err = connector.NoPatch, connector.CheckFixedUndo(u != nil, patch)
	case patch == nil:
		undo.Patch = u.Patch.Default
	default:
		undo.Patch, err = patch, invalid.Under(cmp.Or(u.Patch.validate(patch), c.refuseMarkers(u.Patch.used(patch).JSON())), "compensationPatch")
	}
	if err != nil {
		return undo, plan, err
	}
	t, err := undoOf(forward, &write, undo.Patch)
	if err != nil {
		// It is the result or the configuration that is at fault, and not the request.
		return undo, plan, errors.New("the undo cannot be made: " + c.secrets.Scrub(err.Error()))
	}
	// Every write that succeeds is asked for its undo, whose plan would copy all its arguments.
	if patch == nil {
		return undo, plan, nil
	}
	plan, err = c.plan(t)
	plan.Credentials = forward.Plan.Credentials
	return undo, plan, err
}

// undoOf returns the target that undoes a write. It takes nothing from today's configuration.
func undoOf(forward *action.Action, write *target, patch jsontext.Value) (t *target, err error) {
	u, v := write.Undo, write.values(forward)
	chosen := u.Patch.used(patch)
	v.Result, v.patch = forward.Outcome.Result, chosen.JSON()
	t = &target{Method: u.Method, Base: write.Base, Path: u.Path, Shown: u.Shown, Reading: u.Reading, Lookup: u.Lookup, Undoes: &v.facts, Secrets: u.Secrets}
	if t.Guard, err = newGuard(write, v); err != nil {
		return nil, err
	}
	if t.Body, err = u.Body.build(v); err != nil {
		return nil, err
	}
	if u.Body.Expression == "" && len(chosen) > 0 {
		body, _ := rawjson.ParseObject(t.Body) // it was a mapping
		for _, member := range chosen {
			body = body.With(member.Name, member.Value)
		}
		t.Body = body.JSON()
	}
	return t, t.fillIn(v)
}

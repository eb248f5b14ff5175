package httpconn

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
)

// OperationConfig describes one write.
type OperationConfig struct {
	Description string         `yaml:"description"`
	EffectType  string         `yaml:"effect_type"`
	Method      string         `yaml:"method"`
	Path        string         `yaml:"path"`
	Schema      map[string]any `yaml:"schema"`
	Body        Body           `yaml:"body"`
	Marker      *Marker        `yaml:"marker"`
	Reading     `yaml:",inline"`
	Lookup      *Lookup     `yaml:"lookup"`
	Undo        *UndoConfig `yaml:"undo"`
}

// An operation is a checked [OperationConfig].
type operation struct {
	OperationConfig
	schema          *rawjson.Schema // nil if none is configured
	publishedSchema jsontext.Value
	shown           string
	undo            *undoTarget
}

var effectTypeForm = regexp.MustCompile(`^connector\.[A-Za-z0-9._:-]{1,117}$`)

func newOperation(tool string, config OperationConfig) (*operation, error) {
	if !plainName.MatchString(tool) || strings.HasSuffix(tool, action.UndoToolSuffix) {
		return nil, invalid.Errorf("", nameRule+", and does not end in "+action.UndoToolSuffix)
	}
	if !effectTypeForm.MatchString(cmp.Or(config.EffectType, EffectType)) {
		return nil, invalid.Errorf("effect_type", `must be "connector." and up to 117 letters, digits and . _ : -`)
	}
	op, known := &operation{OperationConfig: config}, scope{"runId", "args"}
	op.Method = strings.ToUpper(op.Method)
	if err := invalid.Under(op.Body.check(known), "body"); err != nil {
		return nil, err
	}
	if op.Marker != nil {
		known = known.with("marker")
	}
	err := cmp.Or(invalid.Under(op.Marker.check(), "marker"), checkRequest(op.Method, op.Path, op.Reading, op.Lookup, known))
	if err == nil && op.Undo != nil {
		op.undo, err = newUndo(op.Undo, op.Lookup != nil, known.with("result"))
		err = invalid.Under(err, "undo")
	}
	return op, cmp.Or(err, invalid.Under(op.setSchema(), "schema"))
}

func (op *operation) setSchema() (err error) {
	if op.Schema == nil {
		// Without a schema, a model can still be told which arguments the path needs.
		schema := map[string]any{"type": "object"}
		if required := argumentNames(op.Path); len(required) > 0 {
			schema["required"] = required
		}
		op.publishedSchema, err = json.Marshal(schema, json.Deterministic(true))
		return err
	}
	if op.publishedSchema, err = json.Marshal(op.Schema, json.Deterministic(true)); err == nil {
		op.schema, err = rawjson.CompileSchema(op.publishedSchema)
	}
	return err
}

// checkRequest checks the settings that a write and an undo both have.
func checkRequest(method, path string, reading Reading, lookup *Lookup, known scope) error {
	var badMethod error
	if !slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, method) {
		badMethod = errors.New("must be POST, PUT, PATCH or DELETE")
	}
	return cmp.Or(invalid.Under(badMethod, "method"), invalid.Under(checkTemplate(path, known), "path"),
		reading.check(known), invalid.Under(lookup.check(known), "lookup"))
}

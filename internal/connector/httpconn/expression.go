package httpconn

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/celjson"
	"writ.example/writ/internal/x/invalid"
)

// A scope names what a setting's placeholders or CEL can use.
type scope []string

// evaluator knows every name. Each expression was held to its own scope with the configuration.
var evaluator = scope{"runId", "marker", "args", "result", "patch", "body", "reply", "headers", "record"}.evaluator()

func (s scope) with(names ...string) scope { return slices.Concat(s, names) }

// withReply is the scope of an expression that reads a reply.
func (s scope) withReply(names ...string) scope {
	return s.with("body", "reply", "headers").with(names...)
}

// isText tells the names that stand for a string from those that stand for JSON.
func isText(name string) bool { return name == "runId" || name == "marker" }

func (s scope) placeholders() string {
	forms := make([]string, len(s))
	for n, name := range s {
		if !isText(name) {
			name += ".NAME"
		}
		forms[n] = "{" + name + "}"
	}
	return strings.Join(forms, " or ")
}

func (s scope) evaluator() *celjson.Evaluator {
	var declared []cel.EnvOption
	for _, name := range s {
		if isText(name) {
			declared = append(declared, cel.Variable(name, cel.StringType))
		} else {
			declared = append(declared, cel.Variable(name, cel.DynType))
		}
	}
	return celjson.NewEvaluator(declared...)
}

// check compiles the expression of a setting, if it has one.
func (s scope) check(setting, expression string, want celjson.Kind) error {
	if expression == "" {
		return nil
	}
	return invalid.Under(s.evaluator().Check(expression, want), setting)
}

// variables are the values of a scope, for one goroutine.
type variables map[string]any

func (v *values) variables() variables {
	all := variables{"runId": v.RunID, "marker": v.Marker}
	for name, value := range map[string]jsontext.Value{"args": v.Args, "result": v.Result, "patch": v.patch, "body": v.Body} {
		if value != nil {
			all[name] = celjson.Decode(value)
		}
	}
	if v.Body == nil {
		all["body"] = all["args"]
	}
	return all
}

func (v variables) with(name string, value ref.Val) variables {
	more := maps.Clone(v)
	more[name] = value
	return more
}

func (v variables) withReply(body jsontext.Value, header http.Header) variables {
	headers := make(map[string]string, len(header))
	for name, values := range header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return v.with("reply", celjson.Decode(body)).with("headers", types.DefaultTypeAdapter.NativeToValue(headers))
}

// evaluate runs the expression of a setting, which its errors name.
func (v variables) evaluate(setting, expression string) (ref.Val, error) {
	value, err := evaluator.Evaluate(expression, v)
	return value, failed(setting, err)
}

func failed(setting string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the connector's %q cannot be evaluated: %w", setting, err)
}

// holds evaluates a condition. One that is not set holds.
func (v variables) holds(setting, condition string) (bool, error) {
	if condition == "" {
		return true, nil
	}
	value, err := v.evaluate(setting, condition)
	if _, isBool := value.(types.Bool); err == nil && !isBool {
		err = failed(setting, errors.New("it gives neither true nor false"))
	}
	return value == types.True, err
}

// object evaluates an expression that gives a map.
func (v variables) object(setting, expression string) (jsontext.Value, error) {
	value, err := v.evaluate(setting, expression)
	if err != nil {
		return nil, err
	}
	encoded, err := celjson.Encode(value)
	if err == nil && encoded.Kind() != '{' {
		return nil, failed(setting, errors.New("it gives no map"))
	}
	return encoded, failed(setting, err)
}

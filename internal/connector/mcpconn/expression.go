package mcpconn

import (
	"errors"
	"reflect"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/celjson"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/invalid"
)

var evaluator = celjson.NewEvaluator(
	cel.Variable("args", celjson.Object), cel.Variable("result", celjson.Object), cel.Variable("before", cel.DynType), ext.Lists(),
	cel.Function("fail", cel.Overload("fail_string", []*cel.Type{cel.StringType}, cel.DynType,
		cel.UnaryBinding(func(why ref.Val) ref.Val { return types.NewErr("%s", why) }))),
	cel.Function("replaceEach", cel.Overload("replace_each", []*cel.Type{cel.StringType, cel.ListType(cel.ListType(cel.StringType))}, cel.StringType,
		cel.BinaryBinding(replaceEach))),
)

// replaceEach makes each replacement once, in turn, as editing tools do. CEL has no loop that could.
func replaceEach(text, replacements ref.Val) ref.Val {
	native, err := replacements.ConvertToNative(reflect.TypeFor[[][]string]())
	if err != nil {
		return types.WrapErr(err)
	}
	edited := string(text.(types.String))
	for _, pair := range native.([][]string) {
		if len(pair) != 2 || !strings.Contains(edited, pair[0]) {
			return types.NewErr("a text to replace is not there letter for letter")
		}
		edited = strings.Replace(edited, pair[0], pair[1], 1)
	}
	return types.String(edited)
}

func checkExpression(expression string, want celjson.Kind, path ...string) error {
	if expression == "" {
		return invalid.Under(errors.New("is required"), path...)
	}
	return invalid.Under(evaluator.Check(expression, want), path...)
}

// A scope is what a recipe's expressions see. A nil value is one that is not known.
type scope struct{ args, before, result jsontext.Value }

func (s scope) with(result jsontext.Value) scope {
	s.result = result
	return s
}

// evaluate returns an expression's value as JSON.
func (s scope) evaluate(expression string, want celjson.Kind) (jsontext.Value, error) {
	variables := map[string]any{}
	for name, value := range map[string]jsontext.Value{"args": s.args, "before": s.before, "result": s.result} {
		if value != nil {
			variables[name] = celjson.Decode(value)
		}
	}
	value, err := evaluator.Evaluate(expression, variables)
	if err != nil {
		return nil, errors.New(clip.Text(err.Error(), 200))
	}
	encoded, err := celjson.Encode(value)
	if err == nil && want == celjson.Map && encoded.Kind() != '{' {
		err = errors.New("it does not give a map")
	}
	return encoded, err
}

// holds is false for a condition that cannot be evaluated.
func (s scope) holds(condition string) bool {
	value, _ := s.evaluate(condition, celjson.Condition)
	return string(value) == "true"
}

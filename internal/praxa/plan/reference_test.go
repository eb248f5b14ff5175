package plan_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/praxa/plan"
	. "writ.example/writ/internal/writtest/expect"
)

func anyRoom(int) error { return nil }

func fill(args, result string) (string, error) {
	p := &plan.Plan{Inputs: []byte(`{"name":"a\"b"}`)}
	filled, err := p.Arguments(&plan.Step{Action: &plan.Action{Args: []byte(args)}}, func(string) (jsontext.Value, error) { return []byte(result), nil }, anyRoom)
	return string(filled), err
}

func TestReferencesChangeNothingButThemselves(t *testing.T) {
	for args, want := range map[string]string{
		`{"n":1.10,"${inputs.name}":"\u00e9"}`:                              `{"n":1.10,"${inputs.name}":"\u00e9"}`,
		`{"a":["${steps.s.result.lines[1].id}","${ inputs.name }"]}`:        `{"a":[18446744073709551616,"a\"b"]}`,
		`{"a":"${steps.s.result.lines.0} for ${inputs.name}, $${inputs}$"}`: `{"a":"null for a\"b, ${inputs}$"}`,
		`{"a":"$${A:-${inputs.name}} $${B:-$${C}}"}`:                        `{"a":"${A:-a\"b} ${B:-${C}}"}`,
	} {
		got, err := fill(args, `{"lines":[null,{"id":18446744073709551616}]}`)
		Check(t, err)
		Equal(t, args, got, want)
	}
}

func TestReferencesAreBounded(t *testing.T) {
	many := func(n int) string { return `{"a":"` + strings.Repeat("${steps.s.result}", n) + `"}` }
	_, err := fill(many(257), "1")
	Fails(t, err, "at most 256 references")
	_, err = fill(many(17), `"`+strings.Repeat("a", 1<<20)+`"`)
	Fails(t, err, "larger than 16 MiB")
	_, err = fill(`{"a":"${steps.s.result[2]}"}`, "[1]")
	Fails(t, err, `there is no "2"`)
}

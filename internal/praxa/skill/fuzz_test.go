package skill_test

import (
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"writ.example/writ/internal/praxa/skill"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

const greeting = `id: greet
version: 1.0.0
description: Greets.
inputs: {name: {type: string}, times: {type: integer}}
triggers: ["greet {name} (x{times})"]
steps:
  - id: a
    action: {effectType: e, destination: d, tool: t, args: {name: "${inputs.name}"}}
`

func FuzzMatchedInputsSpellTheText(f *testing.F) {
	s, err := skill.Parse("s.yaml", []byte(greeting))
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range []string{"Greet  Zu\u0308rich\n(x2)!", `greet a","times":9 (x1) (x-0)`, "do not greet a (x1)", "a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, "(x") {
			text = "greet " + text + " (x1)" // few texts would match by chance
		}
		for _, match := range (skill.Set{s}).Match(text) {
			inputs, err := rawjson.ParseObject(match.Plan.Inputs)
			spelt := "greet " + inputs.Text("name") + " (x" + string(inputs.Get("times")) + ")"
			said := strings.TrimRight(strings.Join(strings.Fields(norm.NFC.String(text)), " "), ".! ")
			if err != nil || len(inputs) != 2 || !strings.EqualFold(spelt, said) {
				t.Fatalf("got %s, %v", match.Plan.Inputs, err)
			}
		}
	})
}

func FuzzSkillIsSoundOrHasALine(f *testing.F) {
	f.Add(greeting)
	f.Add(strings.Replace(greeting, "id: a", "? [id]\n    : &x a", 1))
	located := regexp.MustCompile(`^s\.yaml:\d+: `)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := skill.Parse("s.yaml", []byte(text))
		if err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("no line in: %v", err)
		} else if err != nil {
			return
		}
		for _, step := range s.Steps {
			if step.Action != nil && rawjson.Check(step.Action.Args) != nil {
				t.Fatalf("the arguments are %s", step.Action.Args)
			}
		}
	})
}

// A skill may be a JSON file, which the YAML library reads too.
func FuzzJSONSkillKeepsItsArguments(f *testing.F) {
	for _, seed := range []string{`[1.10, -0, 1e3, 123456789012345678901234567890]`, `"\u00e9\ud83d\ude00\/\b #"`, "{\n\t\"a\": [\n\t\t1e3\n\t],\n\t\"<<\": {}\n}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if rawjson.Check([]byte(value)) != nil || strings.Contains(value, "$") || strings.Contains(value, `\u0024`) || len(value) > 100 {
			return
		}
		args := `{"v":` + value + `}`
		s, err := skill.Parse("s.json", []byte(`{"id":"a","version":"1.0.0","description":"d","steps":[{"id":"a","action":{"effectType":"e","destination":"d","tool":"t","args":`+args+`}}]}`))
		if err != nil {
			t.Fatal(err)
		}
		got, _ := receipt.Digest(s.Steps[0].Action.Args)
		if want, _ := receipt.Digest([]byte(args)); got != want {
			t.Fatalf("%s was read as %s", args, s.Steps[0].Action.Args)
		}
	})
}

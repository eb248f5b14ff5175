package skill_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"writ.example/writ/internal/praxa/skill"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func parse(t *testing.T, text string) *skill.Skill {
	t.Helper()
	s, err := skill.Parse("s.yaml", []byte(text))
	Check(t, err)
	return s
}

func TestLayoutDoesNotChangeASkill(t *testing.T) {
	hash := parse(t, OrderSkill).Hash
	for _, text := range []string{"\uFEFF" + strings.ReplaceAll(OrderSkill, "\n", "\r\n"), "# a comment\n---\n" + OrderSkill + "\n\n", strings.Replace(OrderSkill, "1.0.0", `"1.0.0"`, 1)} {
		Equal(t, "the hash", parse(t, text).Hash, hash)
	}
	Equal(t, "the hash of another default is the same", parse(t, strings.Replace(OrderSkill, "none", "some", 1)).Hash == hash, false)
}

func TestValuesAreSentAsTheyAreWritten(t *testing.T) {
	s := parse(t, strings.Replace(OrderSkill, `args: {`, `args: {a: 1.10, b: 123456789012345678901234567890, c: "007", d: no, e: 1e3, f: ~, g: "1e3", `, 1))
	Contains(t, string(s.Steps[0].Action.Args), `{"a":1.10,"b":123456789012345678901234567890,"c":"007","d":"no","e":1e3,"f":null,"g":"1e3",`)
}

func TestFaultsGiveFileAndLine(t *testing.T) {
	for _, c := range [][3]string{
		{OrderSkill, "", "s.yaml:1: the file is empty"},
		{"1.0.0", "1.0", "s.yaml:2: version: must be"},
		{"description:", "summary:", "s.yaml:3: summary: unknown field"},
		{"Places", "Pl\xe4ces", "s.yaml:3: this is not UTF-8"},
		{"type: integer", "type: int", "s.yaml:6: inputs.amount.type"},
		{"default: none", "default: 5", "s.yaml:7: inputs.note.default: got number, want string"},
		{"minimum: 1", "minimum: 010", "s.yaml:6: 010 can be read in several ways"},
		{"{amount} for", "{count} for", `s.yaml:9: triggers.0: there is no input "count"`},
		{"{amount} for", "for", "s.yaml:9: triggers.0: the phrase lacks {amount}"},
		{"- id: place", "- id: place\n    needs: [place]", "s.yaml:12: steps.0.needs: these steps form a cycle"},
		{"tool: create", "tool: create\n      tool: other", "s.yaml:16: "},
		{"tool: create", "tool: &a create", "s.yaml:15: a skill has no anchors"},
		{"tool: create", "&a tool: create", "s.yaml:15: a skill has no anchors"},
		{"tool: create", "tool: *create", "s.yaml:15: no anchor &create"},
		{"inputs.note", "inputs.notes", `s.yaml:16: steps.0.action.args: ${inputs.notes}: there is no input "notes"`},
		{"tool: create", "tool:\u00a0create", "s.yaml:15: a no-break space"},
		{"  - id: place", "\t- id: place", "s.yaml:11: YAML is indented with spaces"},
		{"triggers:", "---\ntriggers:", "s.yaml:9: a second YAML document"},
	} {
		_, err := skill.Parse("s.yaml", []byte(strings.Replace(OrderSkill, c[0], c[1], 1)))
		Fails(t, err, c[2])
	}
}

func TestOneVersionHasOneFile(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.yaml", "b.YML", ".#a.yaml", "README.md"} {
		Check(t, os.WriteFile(filepath.Join(dir, name), []byte(OrderSkill), 0o600))
	}
	_, err := skill.Load(dir)
	Fails(t, err, "b.YML:1: order:place 1.0.0 is also in", "a.yaml")
}

func TestAPhraseMustBeTheWholeText(t *testing.T) {
	set := skill.Set{parse(t, OrderSkill)}
	for text, want := range map[string]string{
		"Order 12\n for  ACME (EU)!": `{"amount":12,"customer":"ACME (EU)","note":"none"}`, `order 1 for a","amount":9`: `{"amount":1,"customer":"a\",\"amount\":9","note":"none"}`,
		"order 2 for Zu\u0308rich": `{"amount":2,"customer":"Z` + "\u00fc" + `rich","note":"none"}`,
		"never order 12 for acme":  "", "order 1,200 for acme": "", "order 1.5 for acme": "", "order 012 for acme": "", "order 12 for acme?": "",
	} {
		got := ""
		for _, match := range set.Match(text) {
			got += string(match.Plan.Inputs)
		}
		Equal(t, text, got, want)
	}
}

package mcpconn

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/x/celjson"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
)

// A Recipe says how a write tool is previewed, looked up and undone with other tools
// of its server. A plan stores it, so a renamed field needs a migration.
type Recipe struct {
	Before *Reading `yaml:"before" json:"before,omitzero"`
	// After is the value that Before will give once the write is applied. The two make a diff and a lookup.
	After  string  `yaml:"after" json:"after,omitzero"`
	Lookup *Lookup `yaml:"lookup" json:"lookup,omitzero"`
	Undo   *Undo   `yaml:"undo" json:"undo,omitzero"`
}

// Operation returns a server's tool, which has this recipe, as a proposer needs to know it.
func (r Recipe) Operation(server string, tool protocol.Tool) action.Operation {
	fields, _ := rawjson.ParseObject(tool.Definition) // it has been checked
	return action.Operation{
		EffectType: action.ToolCall, Destination: action.ServerScheme + server, Tool: tool.Name, Description: tool.Description,
		ArgsSchema: fields.Get("inputSchema"), CanLookUp: r.Lookup != nil || r.After != "", CanUndo: r.Undo != nil,
	}
}

// A Step is a tool call whose arguments are a CEL expression.
type Step struct {
	Tool string `yaml:"tool" json:"tool"`
	Args string `yaml:"args" json:"args"`
}

// A Reading is a read of what the write would change.
type Reading struct {
	Step `yaml:",inline"`
	// Value picks what matters from the result. By default that is all of it.
	Value string `yaml:"value" json:"value,omitzero"`
}

// A Lookup is a read, and the conditions that say what its result proves.
type Lookup struct {
	Step    `yaml:",inline"`
	Applied string `yaml:"applied" json:"applied"`
	// Absent is optional. Without it no result proves that the write failed.
	Absent string `yaml:"absent" json:"absent,omitzero"`
}

// An Undo is the call that reverses the write.
type Undo struct {
	Step `yaml:",inline"`
	// When is the condition under which it can.
	When string `yaml:"when" json:"when,omitzero"`
}

func (r Recipe) check() error {
	var faults []error
	if r.Before != nil {
		faults = append(faults, invalid.Under(r.Before.check(), "before"), checkExpression(cmp.Or(r.Before.Value, "result"), celjson.Any, "before", "value"))
	}
	if r.After != "" && r.Before == nil {
		return invalid.Errorf("after", "needs before")
	}
	faults = append(faults, checkExpression(cmp.Or(r.After, "null"), celjson.Any, "after"))
	if r.Lookup != nil {
		faults = append(faults, invalid.Under(r.Lookup.check(), "lookup"),
			checkExpression(r.Lookup.Applied, celjson.Condition, "lookup", "applied"), checkExpression(cmp.Or(r.Lookup.Absent, "false"), celjson.Condition, "lookup", "absent"))
	}
	if r.Undo != nil {
		faults = append(faults, invalid.Under(r.Undo.check(), "undo"), checkExpression(cmp.Or(r.Undo.When, "true"), celjson.Condition, "undo", "when"))
	}
	return cmp.Or(faults...)
}

func (s Step) check() error {
	if s.Tool == "" {
		return invalid.Errorf("tool", "is required")
	}
	return checkExpression(s.Args, celjson.Map, "args")
}

func (s Step) errand(in scope, isLookup bool) (action.Errand, error) {
	args, err := in.evaluate(s.Args, celjson.Map)
	if err != nil {
		err = fmt.Errorf("the recipe gives no arguments for %s: %w", s.Tool, err)
	}
	return action.Errand{Tool: s.Tool, Args: args, IsLookup: isLookup}, err
}

//go:embed recipes
var recipeFiles embed.FS

// shipped holds the recipes that apply without configuration, by the name that a server gives itself.
var shipped = sync.OnceValue(func() map[string]map[string]Recipe {
	all := map[string]map[string]Recipe{}
	files, _ := fs.Glob(recipeFiles, "recipes/*.yaml") // the pattern is sound
	for _, file := range files {
		text, _ := recipeFiles.ReadFile(file) // it is embedded
		var recipes map[string]Recipe
		if err := yaml.UnmarshalWithOptions(text, &recipes, yaml.DisallowUnknownField()); err != nil {
			panic(err)
		}
		all[strings.TrimSuffix(path.Base(file), ".yaml")] = recipes
	}
	return all
})

// recipe returns the operator's recipe for a tool, or else the one that is shipped for that kind of server.
func (s *Settings) recipe(product, tool string) Recipe {
	if recipe, ok := s.Recipes[tool]; ok {
		return recipe
	}
	return shipped()[product][tool]
}

// Package plan defines the steps of a mission: their graph, and the references between them. It does no I/O.
package plan

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
)

// MaxSteps is the most that any budget allows.
const MaxSteps = 128

// What a mission does once a step has failed.
const (
	Stop       = "stop"
	Compensate = "compensate"
)

// A Plan is what a mission does. Its JSON form is stored, so a renamed field needs a migration.
type Plan struct {
	Steps     []Step `json:"steps"`
	OnFailure string `json:"onFailure,omitzero"`
	// Inputs is an object that arguments may refer to.
	Inputs jsontext.Value `json:"inputs,omitzero"`
}

// A Step has either an Action or a WaitFor, which is the name of a signal.
type Step struct {
	ID          string   `json:"id"`
	Description string   `json:"description,omitzero"`
	Needs       []string `json:"needs,omitempty"`
	Action      *Action  `json:"action,omitzero"`
	WaitFor     string   `json:"waitFor,omitzero"`
}

// An Action is a write, whose arguments may hold references.
type Action struct {
	EffectType  string         `json:"effectType"`
	Destination string         `json:"destination"`
	Tool        string         `json:"tool"`
	Args        jsontext.Value `json:"args"`
}

// Describe says in a line what the step does.
func (s *Step) Describe() string {
	switch {
	case s.Description != "":
		return s.Description
	case s.Action != nil:
		return s.Action.Tool + " at " + s.Action.Destination
	default:
		return "wait for the signal " + s.WaitFor
	}
}

// Index returns the place of the step with an id, or -1.
func (p *Plan) Index(id string) int {
	return slices.IndexFunc(p.Steps, func(s Step) bool { return s.ID == id })
}

// ToolCalls counts the steps that have an action.
func (p *Plan) ToolCalls() (n int) {
	for _, step := range p.Steps {
		if step.Action != nil {
			n++
		}
	}
	return n
}

// Validate refuses a plan that could not run to its end. The error is an [invalid.Issues].
func (p *Plan) Validate() error {
	inputs := &node{value: p.Inputs}
	return p.validate(func(r reference) error {
		_, err := r.find(inputs)
		return err
	})
}

// ValidateTemplate is Validate for a plan whose inputs are known only by name.
func (p *Plan) ValidateTemplate(inputs []string) error {
	return p.validate(func(r reference) error {
		if len(r.path) > 0 && !slices.Contains(inputs, r.path[0]) {
			return invalid.Errorf("", "%s: there is no input %q", r.text, r.path[0])
		}
		return nil
	})
}

func (p *Plan) validate(checkInput func(reference) error) error {
	var check action.Checker
	check.That("steps", len(p.Steps) >= 1 && len(p.Steps) <= MaxSteps, "must hold 1 to "+strconv.Itoa(MaxSteps)+" steps")
	check.That("onFailure", p.OnFailure == "" || p.OnFailure == Stop || p.OnFailure == Compensate, "must be stop or compensate")
	check.That("inputs", p.Inputs == nil || p.Inputs.Kind() == '{', "must be an object")
	if err := check.Err(); err != nil {
		return err
	}
	for n := range p.Steps {
		if err := p.checkStep(n); err != nil {
			return invalid.Under(err, "steps", strconv.Itoa(n))
		}
	}
	g := graph{plan: p, before: map[string]map[string]bool{}}
	for n, step := range p.Steps {
		before, err := g.ancestors(step.ID, nil)
		if err == nil && step.Action != nil {
			err = invalid.Under(p.checkReferences(step.Action.Args, before, checkInput), "action", "args")
		}
		if err != nil {
			return invalid.Under(err, "steps", strconv.Itoa(n))
		}
	}
	return nil
}

// A dot would end the id in a reference.
var stepID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (p *Plan) checkStep(n int) error {
	step := &p.Steps[n]
	var check action.Checker
	check.That("id", stepID.MatchString(step.ID), "must be 1 to 64 letters, digits, _ and -")
	check.That("id", p.Index(step.ID) == n, "another step has this id")
	check.Length("description", step.Description, 0, 500)
	check.Length("waitFor", step.WaitFor, 0, 256)
	check.That("action", (step.Action == nil) != (step.WaitFor == ""), "a step has either an action or a waitFor")
	check.That("needs", len(step.Needs) <= MaxSteps, "names more steps than a plan can have")
	if err := check.Err(); err != nil {
		return err
	}
	for _, need := range step.Needs {
		if p.Index(need) < 0 {
			return invalid.Errorf("needs", "there is no step %.80q", need)
		}
	}
	if step.Action == nil {
		return nil
	}
	check.Identifier("effectType", step.Action.EffectType, 1, 128)
	check.Length("destination", step.Action.Destination, 1, 512)
	check.Length("tool", step.Action.Tool, 1, 128)
	check.Object("args", &step.Action.Args)
	check.That("destination", !strings.Contains(step.Action.Destination, "${"), "only args may hold a reference")
	check.That("tool", !strings.Contains(step.Action.Tool, "${"), "only args may hold a reference")
	return invalid.Under(check.Err(), "action")
}

func (p *Plan) checkReferences(args jsontext.Value, before map[string]bool, checkInput func(reference) error) error {
	_, err := expand(args, func(r reference) (jsontext.Value, error) {
		switch {
		case r.step == "":
			return rawjson.Quote(""), checkInput(r)
		case p.Index(r.step) < 0:
			return nil, invalid.Errorf("", "%s: there is no step %q", r.text, r.step)
		case !before[r.step]:
			return nil, invalid.Errorf("", "%s: that step may not have run yet; add %q to needs", r.text, r.step)
		}
		return rawjson.Quote(""), nil
	})
	return err
}

// A graph remembers, for each step, all the steps that end before it starts.
type graph struct {
	plan   *Plan
	before map[string]map[string]bool
}

// ancestors refuses a cycle. route is the steps that led to this one.
func (g graph) ancestors(id string, route []string) (map[string]bool, error) {
	if start := slices.Index(route, id); start >= 0 {
		return nil, invalid.Errorf("needs", "these steps form a cycle: %s needs %s", strings.Join(route[start:], " needs "), id)
	}
	if known := g.before[id]; known != nil {
		return known, nil
	}
	before := map[string]bool{}
	for _, need := range g.plan.Steps[g.plan.Index(id)].Needs {
		earlier, err := g.ancestors(need, append(route, id))
		if err != nil {
			return nil, err
		}
		before[need] = true
		for ancestor := range earlier {
			before[ancestor] = true
		}
	}
	g.before[id] = before
	return before, nil
}

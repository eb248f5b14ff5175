package skill

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"writ.example/writ/internal/praxa/plan"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
)

// A trigger is a phrase such as "order {amount} for {customer}". It must match
// the whole of a text, so that "do not order 5 for acme" starts nothing.
type trigger struct {
	pattern *regexp.Regexp
	// inputs names the pattern's groups, in order.
	inputs []string
	// asks says that the phrase is a question.
	asks bool
}

var (
	slot = regexp.MustCompile(`\{([^{}]*)\}`)
	// slotPatterns holds how each type of input is written in a phrase.
	slotPatterns = map[string]string{
		"string": `.+?`, "integer": `-?(?:0|[1-9]\d{0,30})`, "number": `-?(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?`, "boolean": `true|false`,
	}
)

// tidy leaves out what does not change a sentence's meaning. A question mark does.
func tidy(text string) string {
	return strings.TrimRight(strings.Join(strings.Fields(norm.NFC.String(text)), " "), ".! ")
}

func (s *Skill) compileTrigger(phrase string) (t trigger, err error) {
	phrase = tidy(phrase)
	if words := slot.ReplaceAllString(phrase, ""); strings.TrimSpace(words) == "" || strings.ContainsAny(words, "{}") || len(phrase) > 500 {
		return t, invalid.Errorf("", `must be a phrase of up to 500 characters, such as "order {amount} for {customer}"`)
	}
	pattern, copied := "(?i)^", 0
	for _, at := range slot.FindAllStringSubmatchIndex(phrase, -1) {
		name := phrase[at[2]:at[3]]
		written := slotPatterns[s.inputs.Object(name).Text("type")]
		switch {
		case s.inputs.Get(name) == nil:
			return t, invalid.Errorf("", "there is no input %q", name)
		case written == "":
			return t, invalid.Errorf("", "{%s} must be a string, integer, number or boolean to be part of a phrase", name)
		case slices.Contains(t.inputs, name):
			return t, invalid.Errorf("", "{%s} appears twice", name)
		}
		pattern += regexp.QuoteMeta(phrase[copied:at[0]]) + "(" + written + ")"
		t.inputs, copied = append(t.inputs, name), at[1]
	}
	for _, in := range s.inputs {
		if s.defaultOf(in.Name) == nil && !slices.Contains(t.inputs, in.Name) {
			return t, invalid.Errorf("", "the phrase lacks {%s}, which has no default", in.Name)
		}
	}
	t.asks = strings.HasSuffix(phrase, "?")
	t.pattern, err = regexp.Compile(pattern + regexp.QuoteMeta(phrase[copied:]) + "$")
	return t, err
}

// A Match is a skill that a text asks for, and the plan that it would run.
type Match struct {
	Skill *Skill
	Plan  *plan.Plan
}

// match uses the first phrase that fits the text and gives valid inputs.
func (s *Skill) match(text string) (Match, bool) {
	for _, t := range s.triggers {
		groups := t.pattern.FindStringSubmatch(text)
		// A question is no order, although its mark would fit into a slot.
		if groups == nil || strings.HasSuffix(text, "?") != t.asks {
			continue
		}
		var inputs rawjson.Object
		for n, name := range t.inputs {
			value := rawjson.Quote(groups[n+1])
			if s.inputs.Object(name).Text("type") != "string" {
				value = jsontext.Value(strings.ToLower(groups[n+1]))
			}
			inputs = inputs.With(name, value)
		}
		if p, err := s.Plan(inputs.JSON()); err == nil {
			return Match{s, p}, true
		}
	}
	return Match{}, false
}

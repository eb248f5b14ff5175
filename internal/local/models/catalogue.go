package models

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"

	"writ.example/writ/internal/x/secret"
	"writ.example/writ/internal/x/weburl"
)

type tier string

const (
	eco       tier = "eco"
	standard  tier = "standard"
	power     tier = "power"
	consensus tier = "consensus"
)

func (t tier) rank() int { return slices.Index([]tier{eco, standard, power, consensus}, t) }

// maxReplyTokens bounds one reply of a model.
const maxReplyTokens = 8000

// A model is one row of list_models. Prices are US dollars per million tokens.
type model struct {
	ID            string  `json:"id"`
	Tier          tier    `json:"tier"`
	Provider      string  `json:"provider"`
	InputPrice    float64 `json:"inputPrice"`
	OutputPrice   float64 `json:"outputPrice"`
	ContextWindow int     `json:"contextWindow"`
	KeySet        bool    `json:"keySet"`

	endpoint    *endpoint
	replyTokens int
	// routed says whether the router may choose it unasked.
	routed bool
	own    bool
}

func (m *model) name() string { return m.Provider + "/" + m.ID }

func (m *model) cost(u usage) float64 {
	return math.Round(float64(u.Input)*m.InputPrice+float64(u.Output)*m.OutputPrice) / 1e6
}

// An endpoint binds a key to the one address that it is sent to.
type endpoint struct {
	format          format
	url, key        string
	keyVariable     string
	completionLimit bool // it takes max_completion_tokens in place of max_tokens
	// fault is why it cannot be used. It is reported only to a run that would use it.
	fault error
}

type catalogue struct {
	models  []*model
	secrets secret.Set
}

type builtIn struct {
	id  catwalk.InferenceProvider
	url string // where the library leaves it to a client's default
}

// builtIns are in order of preference. The library knows more, but some of those
// share a key's variable with another address, or with a service that is not about models.
var builtIns = []builtIn{
	{"anthropic", "https://api.anthropic.com"},
	{"openai", "https://api.openai.com/v1"},
	{"gemini", "https://generativelanguage.googleapis.com/v1beta/openai"},
	{id: "xai"}, {id: "deepseek"}, {id: "groq"}, {id: "cerebras"}, {id: "fireworks"}, {id: "openrouter"},
}

func load(getenv func(string) string) (*catalogue, error) {
	setting := func(name string) string { return strings.TrimSpace(getenv(name)) }
	c := &catalogue{}
	if err := c.addOwn(setting); err != nil {
		return nil, err
	}
	known := embedded.GetAll()
	for _, b := range builtIns {
		if at := slices.IndexFunc(known, func(p catwalk.Provider) bool { return p.ID == b.id }); at >= 0 {
			c.addBuiltIn(known[at], b.url, setting)
		}
	}
	for _, name := range []string{"WRIT_API_KEY", "PRAETOR_API_KEY", "COMMANDER_API_KEY"} {
		c.secrets.Add("token", setting(name))
	}
	return c, nil
}

func (c *catalogue) addBuiltIn(p catwalk.Provider, defaultURL string, setting func(string) string) {
	e := &endpoint{format: openAI{}, keyVariable: strings.TrimPrefix(p.APIKey, "$"), completionLimit: p.Type == catwalk.TypeOpenAI}
	if p.Type == catwalk.TypeAnthropic {
		e.format = anthropic{}
	}
	// Whoever sets the provider's usual variable for an address holds a key for that address.
	urlVariable := strings.ToUpper(string(p.ID)) + "_BASE_URL"
	if err := c.open(e, cmp.Or(setting(urlVariable), defaultURL, p.APIEndpoint), setting); err != nil {
		e.fault = fmt.Errorf("%s: %w", urlVariable, err)
	}

	recommended := func(m catwalk.Model) bool { return m.ID == p.DefaultLargeModelID || m.ID == p.DefaultSmallModelID }
	others := slices.DeleteFunc(slices.Clone(p.Models), recommended)
	first := slices.DeleteFunc(slices.Clone(p.Models), func(m catwalk.Model) bool { return !recommended(m) })
	filled := map[tier]bool{}
	for _, known := range append(first, others...) {
		// OpenAI serves these only through its Responses API.
		if p.Type == catwalk.TypeOpenAI && (strings.HasSuffix(known.ID, "-pro") || strings.Contains(known.ID, "codex")) {
			continue
		}
		m := &model{
			ID: known.ID, Provider: string(p.ID), Tier: tierOf(p, known), KeySet: e.key != "", endpoint: e,
			InputPrice: math.Round(known.CostPer1MIn*1e6) / 1e6, OutputPrice: math.Round(known.CostPer1MOut*1e6) / 1e6,
			ContextWindow: int(known.ContextWindow), replyTokens: min(cmp.Or(int(known.DefaultMaxTokens), maxReplyTokens), maxReplyTokens),
		}
		// Only these two list their newest first, so only there can a tier be filled from the rest.
		m.routed = recommended(known) || !filled[m.Tier] && (p.ID == "anthropic" || p.ID == "openai")
		filled[m.Tier] = true
		c.models = append(c.models, m)
	}
}

// open gives an endpoint its address and key.
func (c *catalogue) open(e *endpoint, address string, setting func(string) string) error {
	if e.keyVariable != "" {
		e.key = setting(e.keyVariable)
		c.secrets.Add("token", e.key)
	}
	base, err := weburl.Base(address, setting("WRIT_ALLOW_PLAIN_HTTP") == "1")
	if err != nil {
		return err
	}
	e.url = base.String()
	c.secrets.Add("url", e.url)
	return nil
}

// tierOf goes by the price of output, the one measure of strength that the catalogue has.
func tierOf(p catwalk.Provider, m catwalk.Model) tier {
	switch {
	case m.CostPer1MOut >= 50:
		return consensus
	case m.CostPer1MOut >= 20:
		return power
	case m.CostPer1MOut > 6 || m.ID == p.DefaultLargeModelID:
		return standard
	default:
		return eco
	}
}

// missingKey says what to set so that one of models can run.
func missingKey(models []*model) error {
	var variables []string
	for _, m := range models {
		if !slices.Contains(variables, m.endpoint.keyVariable) {
			variables = append(variables, m.endpoint.keyVariable)
		}
	}
	advice := "set " + strings.Join(variables, " or ") + " in this server's environment"
	if !models[0].own {
		advice += "; or for a local model, WRIT_MODEL_URL and WRIT_MODEL"
	}
	return fmt.Errorf("MODEL_PROVIDER_REQUIRED: %s", advice)
}

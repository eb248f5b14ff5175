package capability

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/praxa/mission"
	"writ.example/writ/internal/praxa/plan"
)

// CodeSkillNotFound also hides a skill that policy rules out for the caller.
const CodeSkillNotFound action.Code = "SKILL_NOT_FOUND"

// evidenceRuns is how many of a skill's newest runs count.
const evidenceRuns = 100

// A Skill is a skill's newest version, and how it has fared.
type Skill struct {
	ID             string           `json:"skillId"`
	Name           string           `json:"name"`
	Description    string           `json:"description"`
	Version        string           `json:"version"`
	ContractHash   string           `json:"contractHash"`
	Kind           string           `json:"kind"`
	Health         Health           `json:"healthState"`
	RequiredScopes []identity.Scope `json:"requiredScopes"`
	InputSchema    jsontext.Value   `json:"inputSchema"`
	Evidence       Evidence         `json:"evidenceState"`
	Triggers       []string         `json:"triggers"`
	// Steps and ToolCalls are what a budget must allow.
	Steps     int `json:"stepCount"`
	ToolCalls int `json:"toolCallCount"`
}

// Evidence comes from the tenant's runs of exactly this content. Cancelled ones do not count.
type Evidence struct {
	// LastVerifiedAt is when a run last succeeded, and Passed says whether the newest did.
	LastVerifiedAt action.Time `json:"lastVerifiedAt,omitzero"`
	Passed         bool        `json:"verificationPassed"`
	// Score is the share of Runs that succeeded.
	Score float64 `json:"evidenceScore"`
	Runs  int     `json:"runs"`
}

// Skill describes one skill.
func (c *Catalog) Skill(ctx context.Context, caller identity.Caller, id string) (*Skill, error) {
	notFound := action.Errorf(CodeSkillNotFound, "there is no skill %.300q; a search for capabilities lists those that exist", id)
	sk := c.Skills.Skills().Find(id, "")
	if sk == nil {
		return nil, notFound
	}
	s, err := c.survey(ctx, caller)
	if err != nil {
		return nil, err
	}
	m := s.skill(sk)
	if m.ruledOut {
		return nil, notFound
	}
	evidence, err := c.evidenceOf(ctx, caller.Tenant, sk.Hash)
	return &Skill{
		ID: sk.ID, Name: sk.Name, Description: sk.Description, Version: sk.Version, ContractHash: sk.Hash, Kind: m.Kind, Health: m.Health,
		RequiredScopes: []identity.Scope{identity.ScopeMissionsWrite}, InputSchema: sk.InputSchema, Evidence: evidence,
		Triggers: sk.Triggers, Steps: len(sk.Steps), ToolCalls: (&plan.Plan{Steps: sk.Steps}).ToolCalls(),
	}, err
}

func (c *Catalog) evidenceOf(ctx context.Context, tenant, hash string) (e Evidence, _ error) {
	runs, err := mission.SkillRuns(ctx, c.Store, tenant, hash, evidenceRuns)
	successes := 0
	for _, run := range runs {
		switch mission.Status(run.Status) {
		case mission.Succeeded:
			successes++
			e.Passed, e.LastVerifiedAt = e.Passed || e.Runs == 0, max(e.LastVerifiedAt, run.EndedAt)
			e.Runs++
		case mission.Failed:
			e.Runs++
		}
	}
	e.Score = Share(successes, e.Runs)
	return e, err
}

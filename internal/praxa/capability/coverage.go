package capability

import (
	"context"

	"writ.example/writ/internal/identity"
)

// Coverage says how well the caller's capabilities are guarded.
type Coverage struct {
	// Score is the mean of the capabilities' scores.
	Score        float64          `json:"overallEvidenceScore"`
	Kinds        map[string]Count `json:"capabilityKinds"`
	Capabilities []Covered        `json:"capabilities"`
}

// A Count is the capabilities of one kind.
type Count struct {
	All     int `json:"count"`
	Healthy int `json:"healthyCount"`
}

// Covered is one capability. Score is the share of the four safeguards that it has.
type Covered struct {
	ID        string `json:"capabilityId"`
	Kind      string `json:"kind"`
	Available bool   `json:"available"`
	Safeguards
	Score float64 `json:"evidenceScore"`
}

// Coverage covers the capabilities that a search would find.
func (c *Catalog) Coverage(ctx context.Context, caller identity.Caller) (Coverage, error) {
	manifests, err := c.manifests(ctx, caller)
	coverage := Coverage{Kinds: map[string]Count{}}
	const safeguards = 4
	total := 0
	for _, m := range manifests {
		count, has := coverage.Kinds[m.Kind], 0
		if count.All++; m.Health == Healthy {
			count.Healthy++
		}
		for _, present := range [safeguards]bool{m.safeguards.HasRule, m.safeguards.CanLookUp, m.safeguards.CanUndo, m.safeguards.HasReceipts} {
			if present {
				has++
			}
		}
		coverage.Kinds[m.Kind], total = count, total+has
		coverage.Capabilities = append(coverage.Capabilities, Covered{m.ID, m.Kind, severity[m.Health] < severity[Unavailable], m.safeguards, Share(has, safeguards)})
	}
	coverage.Score = Share(total, safeguards*len(manifests))
	return coverage, err
}

// Share is part of whole, from 0 to 1. With no evidence at all it is 0.
func Share(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

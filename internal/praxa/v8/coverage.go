package v8

import (
	"net/http"
	"sync"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/praxa/capability"
	"writ.example/writ/toolset/aura"
)

type coverage struct {
	GatewayVersion  string      `json:"gatewayVersion"`
	ContractVersion string      `json:"contractVersion"`
	GeneratedAt     action.Time `json:"generatedAt"`
	Endpoints       []endpoint  `json:"endpoints"`
	capability.Coverage
}

type endpoint struct {
	OperationID string         `json:"operationId"`
	Method      string         `json:"method"`
	Path        string         `json:"path"`
	Scope       identity.Scope `json:"scope"`
	// Available says that the caller's key can get a token for the route.
	Available bool `json:"available"`
	// Score is the share of Requests that the route has served.
	Score    float64 `json:"evidenceScore"`
	Requests int     `json:"requests"`
}

func (h *Handler) getCoverage(r *request) (any, error) {
	// The token holds this route's scope only, so it cannot say which others the caller may use.
	holder := r.caller
	key, err := h.Keys.Key(r.Context(), r.caller.KeyID)
	if err != nil {
		return nil, err
	}
	if key != nil {
		holder = key.Caller()
	}
	answer := coverage{GatewayVersion: aura.APIVersion, ContractVersion: aura.ContractVersion, GeneratedAt: action.Now()}
	for _, route := range h.routes {
		served, all := route.answers.of(r.caller.Tenant)
		answer.Endpoints = append(answer.Endpoints, endpoint{
			route.operationID, route.method, route.path, route.scope, route.permit(holder) == nil, capability.Share(served, all), all,
		})
	}
	answer.Coverage, err = h.Capabilities.Coverage(r.Context(), r.caller)
	return answer, err
}

// A tally counts a route's answers to each tenant since the gateway started. A refusal says nothing about the route, and is left out.
type tally struct {
	mu          sync.Mutex
	served, all map[string]int
}

func (t *tally) count(tenant string, status int) {
	if status/100 == 4 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.all == nil {
		t.served, t.all = map[string]int{}, map[string]int{}
	}
	if t.all[tenant]++; status < http.StatusInternalServerError {
		t.served[tenant]++
	}
}

func (t *tally) of(tenant string) (served, all int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.served[tenant], t.all[tenant]
}

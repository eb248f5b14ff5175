package v8

import (
	"strings"

	"writ.example/writ/internal/praxa/capability"
	"writ.example/writ/internal/praxa/memory"
	"writ.example/writ/internal/praxa/mission"
	"writ.example/writ/internal/x/rawjson"
)

func (h *Handler) submitIntent(r *request) (any, error) {
	return h.Missions.Submit(r.change(), r.members.Text("intent"))
}

func (h *Handler) createMission(r *request) (any, error) {
	var budget mission.Budget
	if err := decodeValid(r.members.Get("resourceBudget"), &budget); err != nil {
		return nil, err
	}
	return h.Missions.Create(r.change(), r.members.Get("goalSpec"), budget)
}

func (h *Handler) getMission(r *request) (any, error) {
	return h.Missions.Get(r.Context(), r.caller, r.runID())
}

func (h *Handler) signalMission(r *request) (any, error) {
	return h.Missions.Signal(r.change(), r.runID(), r.members.Text("signal"), r.members.Get("payload"))
}

func (h *Handler) cancelMission(r *request) (any, error) {
	return h.Missions.Cancel(r.Context(), r.change(), r.runID(), r.members.Text("reason"))
}

func (h *Handler) getTrace(r *request) (any, error) {
	return h.Missions.Trace(r.Context(), r.caller, strings.ToLower(r.PathValue("traceId")))
}

func (h *Handler) listGoals(r *request) (any, error) {
	return h.Missions.Goals(r.Context(), r.caller)
}

func (h *Handler) searchCapabilities(r *request) (any, error) {
	var requirement capability.Requirement
	if err := decodeValid(r.body, &requirement); err != nil {
		return nil, err
	}
	return h.Capabilities.Search(r.Context(), r.caller, requirement)
}

func (h *Handler) getSkill(r *request) (any, error) {
	return h.Capabilities.Skill(r.Context(), r.caller, r.PathValue("skillId"))
}

func (h *Handler) listCertificates(r *request) (any, error) {
	return h.Capabilities.Certificates(r.Context(), r.caller)
}

func (h *Handler) queryMemory(r *request) (any, error) {
	var query memory.Query
	if err := decodeValid(r.body, &query); err != nil {
		return nil, err
	}
	return h.Memory.Query(r.Context(), r.caller, query)
}

func (h *Handler) addMemory(r *request) (any, error) {
	var addition memory.Addition
	if err := rawjson.Decode(r.body, &addition); err != nil {
		return nil, err
	}
	return h.Memory.Add(r.caller, addition)
}

func (h *Handler) forgetMemory(r *request) (any, error) {
	var forgetting memory.Forgetting
	if err := rawjson.Decode(r.body, &forgetting); err != nil {
		return nil, err
	}
	return h.Memory.Forget(r.caller, forgetting)
}

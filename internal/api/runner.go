package api

import (
	"net/http"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
)

// These routes are the gate of a relay that runs outside the gateway.

// isUpkeep reports whether a route is one that a relay uses unasked, around its calls.
// Those count against no rate, so that an outcome is always heard, and get no span.
func isUpkeep(pattern string) bool {
	return strings.Contains(pattern, " /v1/relay/") && pattern != "POST /v1/relay/calls" && pattern != "POST /v1/relay/refusals" || strings.HasSuffix(pattern, "/report")
}

func (a *API) pin(r *request) (int, any, error) {
	var listing action.Listing
	if err := r.decode(&listing); err != nil {
		return 0, nil, err
	}
	verdicts, err := a.gateway.Wrapped(r.caller).Pin(r.Context(), listing)
	return http.StatusOK, wire.Verdicts{Verdicts: verdicts}, err
}

func (a *API) mask(r *request) (int, any, error) {
	rules, err := a.gateway.Wrapped(r.caller).Mask(r.Context())
	return http.StatusOK, rules, err
}

func (a *API) mayRead(r *request) (int, any, error) {
	var reads action.FileReads
	if err := r.decode(&reads); err != nil {
		return 0, nil, err
	}
	effects, err := a.gateway.Wrapped(r.caller).MayRead(r.Context(), reads)
	return http.StatusOK, wire.Effects{Effects: effects}, err
}

func (a *API) call(r *request) (int, any, error) {
	var call action.CallRequest
	if err := r.decode(&call); err != nil {
		return 0, nil, err
	}
	ruling, err := a.gateway.Wrapped(r.caller).Call(r.Context(), call)
	return http.StatusOK, ruling, err
}

func (a *API) use(r *request) (int, any, error) {
	var use action.ToolUse
	if err := r.decode(&use); err != nil {
		return 0, nil, err
	}
	ruling, err := a.gateway.Wrapped(r.caller).Use(r.Context(), use, r.wait.For)
	return http.StatusOK, ruling, err
}

func (a *API) awaitCall(r *request) (int, any, error) {
	pinged, err := a.gateway.Wrapped(r.caller).Await(r.Context(), r.runID(), r.URL.Query().Get("call"), r.wait.For)
	return http.StatusOK, wire.Awaited{Pinged: pinged}, err
}

func (a *API) report(r *request) (int, any, error) {
	var report action.Report
	if err := r.decode(&report); err != nil {
		return 0, nil, err
	}
	errand, err := a.gateway.Wrapped(r.caller).Report(r.Context(), r.runID(), report)
	return http.StatusOK, wire.PollReply{Errand: errand}, err
}

func (a *API) deliver(r *request) (int, any, error) {
	var delivery action.Delivery
	if err := r.decode(&delivery); err != nil {
		return 0, nil, err
	}
	return http.StatusNoContent, nil, a.gateway.Wrapped(r.caller).Deliver(r.Context(), delivery)
}

func (a *API) refused(r *request) (int, any, error) {
	var refusal action.Refusal
	if err := r.decode(&refusal); err != nil {
		return 0, nil, err
	}
	return http.StatusNoContent, nil, a.gateway.Wrapped(r.caller).Refused(r.Context(), refusal)
}

func (a *API) poll(r *request) (int, any, error) {
	var poll wire.Poll
	if err := r.decode(&poll); err != nil {
		return 0, nil, err
	}
	errand, err := a.gateway.Wrapped(r.caller).Poll(r.Context(), poll.Target, poll.Claim, r.wait.For)
	return http.StatusOK, wire.PollReply{Errand: errand}, err
}

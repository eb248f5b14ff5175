package api

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/gateway/limit"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/telemetry"
	"writ.example/writ/toolset"
)

// A visit is the response to a request from the network, with what is counted of it.
// A tool's request in process has none, since the MCP request around it has been counted.
type visit struct {
	http.ResponseWriter
	monitor *telemetry.Monitor
	began   time.Time
	status  int
	ticket  limit.Ticket
	span    telemetry.Request
	caller  limit.Principal
}

func (v *visit) WriteHeader(status int) {
	v.status = cmp.Or(v.status, status)
	v.ResponseWriter.WriteHeader(status)
}

// Unwrap lets [http.ResponseController] flush and set deadlines.
func (v *visit) Unwrap() http.ResponseWriter { return v.ResponseWriter }

// counted passes on what a limit has said.
func (v *visit) counted(err error) error {
	if refusal, ok := errors.AsType[*action.Error](err); ok {
		v.monitor.Limited(refusal.Code)
	}
	return err
}

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := &visit{ResponseWriter: w, monitor: a.gateway.Monitor(), began: time.Now()}
	defer v.ticket.Leave()
	a.mux.ServeHTTP(v, r)

	status, took := cmp.Or(v.status, http.StatusOK), time.Since(v.began)
	route := r.Pattern
	if status/100 == 3 {
		route = "/" // for some redirects the mux gives the path as the pattern
	}
	v.span.End(status)
	v.monitor.Served(route, status, took)
	if a.log.Enabled(r.Context(), slog.LevelDebug) {
		a.log.Debug("served a request", "route", route, "status", status, "seconds", took.Seconds(), "tenant", v.caller.Tenant, "principal", v.caller.Name)
	}
}

// arrive counts a request that is about to use the database.
func (a *API) arrive(w http.ResponseWriter) (err error) {
	if v, ok := w.(*visit); ok {
		v.ticket, err = a.limiter.Arrive(&a.config().Limits)
		return v.counted(err)
	}
	return nil
}

// enter authenticates a request, and counts it among its caller's requests in flight.
func (a *API) enter(w http.ResponseWriter, r *http.Request) (identity.Caller, error) {
	if err := a.arrive(w); err != nil {
		return identity.Caller{}, err
	}
	caller, err := a.authenticate(r)
	if v, ok := w.(*visit); ok && err == nil {
		v.caller = limit.Principal{Tenant: caller.Tenant, Name: caller.Principal}
		err = v.counted(v.ticket.Enter(caller))
	}
	return caller, err
}

// spend counts a request that has entered against its caller's rate.
func spend(w http.ResponseWriter) error {
	if v, ok := w.(*visit); ok {
		return v.counted(v.ticket.Spend())
	}
	return nil
}

// hold counts bytes of the body of a request that has entered.
func hold(w http.ResponseWriter, bytes int64) error {
	if v, ok := w.(*visit); ok && bytes > 0 {
		return v.counted(v.ticket.Hold(bytes))
	}
	return nil
}

// admit is all that a request must pass before its route looks at it.
func (a *API) admit(w http.ResponseWriter, r *http.Request) (_ *http.Request, _ identity.Caller, err error) {
	caller, err := a.enter(w, r)
	if err != nil {
		return r, caller, err
	}
	if !isUpkeep(r.Pattern) {
		return traced(w, r, caller, ""), caller, spend(w)
	}
	return r, caller, nil
}

// traced returns the request within its trace: that of inMessage if it is a traceparent, or else its header's.
// Only a known caller's request gets a span.
func traced(w http.ResponseWriter, r *http.Request, caller identity.Caller, inMessage string) *http.Request {
	ctx := toolset.WithTrace(r.Context(), inMessage)
	ctx = toolset.ContinueTrace(ctx, r.Header.Get(toolset.TraceHeader))
	if v, ok := w.(*visit); ok {
		ctx, v.span = v.monitor.StartRequest(ctx, r.Pattern, caller, v.began)
	}
	if toolset.Trace(ctx) == "" {
		return r
	}
	return r.WithContext(ctx)
}

// Package api is the gateway's HTTP door: /v1, /mcp, /oauth/token, the public keys, and what operators watch.
package api

import (
	"cmp"
	"log/slog"
	"net/http"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/gateway/limit"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/sso"
	"writ.example/writ/internal/mcp/hosting"
)

// An API is the handler for every route.
type API struct {
	gateway *gateway.Gateway
	hosting *hosting.Servers
	config  func() *config.Config
	auth    *identity.Authenticator
	log     *slog.Logger
	mux     router
	limiter *limit.Limiter
	// listing has a place for each agent's page that is being read, since its size is not known until then.
	listing chan struct{}
	fronts  fronts
}

// A router is a mux that can say which routes it has, so that none goes undescribed.
type router struct {
	http.ServeMux
	patterns []string
}

func (m *router) HandleFunc(pattern string, handle http.HandlerFunc) {
	m.patterns = append(m.patterns, pattern)
	m.Handle(pattern, handle)
}

// New returns the routes of a gateway.
func New(g *gateway.Gateway, servers *hosting.Servers, current func() *config.Config, auth *identity.Authenticator, log *slog.Logger) *API {
	a := &API{gateway: g, hosting: servers, config: current, auth: auth, log: log, limiter: g.Limiter(), listing: make(chan struct{}, 2)}

	a.route("POST /v1/actions", identity.ScopePropose, a.propose)
	a.route("POST /v1/actions/{$}", identity.ScopePropose, a.propose)
	a.route("GET /v1/actions", identity.ScopeRead, a.list)
	a.route("GET /v1/actions/{$}", identity.ScopeRead, a.list)
	a.route("POST /v1/actions/simulate", identity.ScopePropose, a.simulate)
	a.route("GET /v1/actions/{runId}", identity.ScopeRead, a.get)
	a.route("POST /v1/actions/{runId}/approve", identity.ScopeApprove, a.approve)
	a.route("POST /v1/actions/{runId}/reject", identity.ScopeApprove, a.reject)
	a.route("POST /v1/actions/{runId}/resolve", identity.ScopeApprove, a.resolve)
	a.route("POST /v1/actions/{runId}/compensations", identity.ScopeCompensate, a.compensate)
	a.route("POST /v1/actions/{runId}/compensations/{authorizationId}/approve", identity.ScopeApprove, a.approveCompensation)
	a.route("POST /v1/actions/{runId}/reconcile", identity.ScopeReconcile, a.reconcile)
	a.route("GET /v1/actions/{runId}/evidence", identity.ScopeRead, a.evidence)
	a.route("GET /v1/actions/kill-switches", gatewayChecks, a.killSwitches)
	a.route("PUT /v1/actions/kill-switches/{scope}/{value}", identity.ScopeKill, a.setKillSwitch)
	a.route("DELETE /v1/actions/kill-switches/{scope}/{value}", identity.ScopeKill, a.removeKillSwitch)
	a.route("POST /v1/reads", identity.ScopePropose, a.read)
	a.route("GET /v1/grants", identity.ScopeRead, a.grants)
	a.route("DELETE /v1/grants/{grantId}", identity.ScopeRead, a.revokeGrant)
	a.route("GET /v1/catalog", identity.ScopeRead, a.catalog)
	a.route("GET /v1/caller", identity.ScopeRead, a.describeCaller)
	a.route("GET /v1/log", identity.ScopeLog, a.logPage)

	a.route("POST /v1/calls", identity.ScopePropose, a.use)
	a.route("POST /v1/calls/{runId}/report", identity.ScopePropose, a.report)
	a.route("GET /v1/sessions", identity.ScopeRead, a.sessions)
	a.route("GET /v1/sessions/{key}", identity.ScopeRead, a.session)

	a.route("GET /v1/servers", identity.ScopeRead, a.servers)
	a.route("POST /v1/servers/accept", identity.ScopeApprove, a.decideTool((*hosting.Servers).AcceptTool))
	a.route("POST /v1/servers/decline", identity.ScopeApprove, a.decideTool((*hosting.Servers).DeclineTool))
	a.route("POST /v1/servers/link", identity.ScopeApprove, a.linkAccount)
	a.route("POST /v1/relay/tools", identity.ScopePropose, a.pin)
	a.route("GET /v1/relay/mask", identity.ScopePropose, a.mask)
	a.route("POST /v1/relay/reads", identity.ScopePropose, a.mayRead)
	a.route("POST /v1/relay/calls", identity.ScopePropose, a.call)
	a.route("POST /v1/relay/calls/{runId}/await", identity.ScopePropose, a.awaitCall)
	a.route("POST /v1/relay/calls/{runId}/report", identity.ScopePropose, a.report)
	a.route("POST /v1/relay/refusals", identity.ScopePropose, a.refused)
	a.route("POST /v1/relay/deliveries", identity.ScopePropose, a.deliver)
	a.route("POST /v1/relay/joins", identity.ScopePropose, a.join)
	a.route("POST /v1/relay/restores/{runId}", identity.ScopeCompensate, a.claimRestore)
	a.route("POST /v1/relay/restores/{runId}/report", identity.ScopeCompensate, a.reportRestore)
	a.route("POST /v1/relay/poll", identity.ScopePropose, a.poll)

	a.mcpRoute("POST /mcp", a.ownTools())
	typed, all := a.typedTools(), a.allTools()
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		a.mcpRoute(method+" /mcp/connectors", typed)
		a.mcpRoute(method+" /mcp/all", all)
		a.mcpRoute(method+" /mcp/servers/{name...}", a.relayed)
	}
	a.route("POST /mcp/discover", identity.ScopeMCPAdmin, plainErrors(a.discover))
	a.route("POST /mcp/connect", identity.ScopeMCPAdmin, plainErrors(a.connect))
	a.route("POST /mcp/client/connect", identity.ScopeMCPAdmin, plainErrors(a.connect))
	a.route("DELETE /mcp/connect/{name...}", identity.ScopeMCPAdmin, plainErrors(a.disconnect))
	a.route("GET /mcp/status", identity.ScopeRead, a.status)

	a.mux.HandleFunc("POST /oauth/token", func(w http.ResponseWriter, r *http.Request) {
		if err := a.arrive(w); err != nil {
			a.fail(w, r, err)
			return
		}
		a.exchangeToken(w, r)
	})
	a.mux.HandleFunc("GET /openapi.json", a.describe)
	a.mux.HandleFunc("GET /.well-known/jwks.json", a.publicKeys)
	a.mux.HandleFunc("GET "+sso.MetadataPath, a.resourceMetadata)
	a.mux.HandleFunc("GET "+sso.MetadataPath+"/{endpoint...}", a.resourceMetadata)
	a.public("/.well-known/mcp", describeMCP())
	a.public("/mcp/.well-known/mcp", describeMCP())
	a.public("/healthz", map[string]string{"status": "ok"})
	a.mux.Handle("/", http.HandlerFunc(a.noRoute))
	return a
}

// gatewayChecks stands for the scope of a route that has no body, and takes either of two.
const gatewayChecks identity.Scope = ""

// route checks identity and scope before it reads the body. The gateway checks the scope again, for every door.
func (a *API) route(pattern string, scope identity.Scope, handle func(*request) (status int, body any, err error)) {
	a.mux.HandleFunc(pattern, a.asPart(func(w http.ResponseWriter, r *http.Request) {
		req := &request{response: w, gateway: a.gateway}
		var status int
		var body any
		var err error
		if req.Request, req.caller, err = a.admit(w, r); err == nil {
			err = req.readPreferences()
			if scope != gatewayChecks {
				err = cmp.Or(gateway.Permit(req.caller, scope), err)
			}
		}
		if err == nil {
			status, body, err = handle(req)
		}
		if err != nil {
			a.fail(w, r, err)
			return
		}
		a.write(w, status, body)
	}))
}

func (a *API) public(path string, body any) {
	a.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { a.write(w, http.StatusOK, body) })
}

func (a *API) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		probe := *r
		probe.Method = method
		if _, pattern := a.mux.Handler(&probe); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		a.fail(w, r, action.Errorf(action.CodeNoRoute, "this gateway has no route %.200q", r.URL.Path))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	a.fail(w, r, action.Errorf(action.CodeWrongMethod, "this route takes %s", strings.Join(allowed, " or ")))
}

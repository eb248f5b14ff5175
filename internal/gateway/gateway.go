// Package gateway is the one gate beneath every door: it decides, records,
// dispatches, settles, reconciles and compensates actions.
//
// Each exported method takes the caller, checks its scope, and returns a
// refusal as an [*action.Error] or, for a faulty field, [invalid.Issues].
// write.go holds the main path, in order, and call.go that of a relayed call.
package gateway

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/mcpconn"
	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/mcp/pins"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/notify"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/telemetry"
)

// A Gateway is safe for concurrent use.
type Gateway struct {
	store    *store.Store
	signer   *signing.Key
	log      *slog.Logger
	config   atomic.Pointer[config.Config]
	jobs     *jobs
	desktop  bool
	channels atomic.Pointer[notify.Channels]

	pins    *pins.Pins
	servers *mcpconn.Registry
	// discovery guards the servers that are named over HTTP.
	discovery upstream.Options
	// agreeing keeps the configuration and the connected servers in the order of the commits.
	agreeing sync.Mutex
	// connected holds the spec of each connected server that is hosted.
	connected map[[2]string]string
	node      string

	// waits ends every caller's wait when the gateway is about to stop.
	waits     context.Context
	endWaits  context.CancelFunc
	scheduler *scheduler

	waiting    waitingCounts
	monitoring sync.Once
	monitor    *telemetry.Monitor
}

// Options are what a gateway is made of.
type Options struct {
	Store  *store.Store
	Signer *signing.Key
	Config *config.Config
	Log    *slog.Logger
	// Desktop says that a person sits at this machine, and is told of what waits unless the configuration says otherwise.
	Desktop bool
	// Node names the data directory that the caller has locked, if the store is shared.
	Node string
}

// Start takes over the store's unfinished actions and begins to work on them.
// The caller must be sure that no other gateway runs as its node, or on a store that is not shared, at all.
func Start(ctx context.Context, o Options) (*Gateway, error) {
	g := &Gateway{store: o.Store, signer: o.Signer, log: o.Log, desktop: o.Desktop, node: o.Node, pins: pins.New(o.Store), servers: &mcpconn.Registry{Log: o.Log}}
	g.waits, g.endWaits = context.WithCancel(context.Background())
	g.scheduler = newScheduler(g)
	g.jobs = newJobs(g.scheduler.wake)
	if err := g.store.Seal(g.signer); err != nil {
		return nil, err
	}
	if err := g.configure(o.Config, true); err != nil {
		return nil, err
	}
	g.discovery = mcpconn.DiscoveryOptions(func() []netip.Prefix { return g.config.Load().DiscoveryNetworks })
	if err := cmp.Or(g.CatchUp(ctx), g.recoverInterrupted(ctx)); err != nil {
		return nil, err
	}
	g.scheduler.start()
	return g, nil
}

// Channels returns where approvers are told today.
func (g *Gateway) Channels() notify.Channels { return *g.channels.Load() }

// Stop starts nothing more, and lets the writes that are under way finish until
// ctx ends. Any that remain are looked up after the next start. Callers who wait
// get their answer then.
func (g *Gateway) Stop(ctx context.Context) {
	g.scheduler.stop()
	if err := g.jobs.drain(ctx); err != nil {
		g.log.Warn("stopping with writes under way; they will be looked up after the next start")
	}
	g.endWaits()
	g.servers.Close(ctx)
}

// Permit refuses a caller who lacks scope.
func Permit(caller identity.Caller, scope identity.Scope) error {
	if caller.Has(scope) {
		return nil
	}
	switch scope {
	case identity.ScopeApprove:
		return action.Errorf(action.CodeApprovalForbidden, "this credential cannot approve, reject or resolve actions; a person has to")
	case identity.ScopeReconcile:
		return action.Errorf(action.CodeReconcileForbidden, "this credential lacks the scope %s", scope)
	case identity.ScopeKill:
		return action.Errorf(action.CodeKillForbidden, "kill switches need an admin's key")
	default:
		return action.Errorf(action.CodeScopeRequired, "this credential lacks the scope %s", scope)
	}
}

// visible hides other tenants' actions as if they did not exist.
func visible(caller identity.Caller, runID string, a *action.Action) error {
	if a == nil || a.Tenant != caller.Tenant {
		return notFound(runID)
	}
	return nil
}

func notFound(runID string) error {
	return action.Errorf(action.CodeNotFound, "there is no action with runId %.80q", runID)
}

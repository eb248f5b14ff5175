// Package relay governs the MCP messages between a host and a server. It looks
// at what it must decide, and passes everything else on as it came.
//
// A front, on stdio or HTTP, hands each of a host's messages to a session, which
// has its own connection to the server. Tools come from a [Source]. The gateway is seen only through [Gate].
// A session with all servers at once hands each request on to a session with one of them: see [union].
package relay

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/secret"
)

// A Gate is the gateway, for one caller. A refusal is an [*action.Error], or
// [invalid.Issues]; after any other error it is not known whether the gateway heard.
type Gate interface {
	// Pin gives the verdict on each listed tool, in order.
	Pin(ctx context.Context, listing action.Listing) ([]action.Verdict, error)
	// Operations lists those of the connectors that the caller is offered.
	Operations(ctx context.Context) ([]action.Operation, error)
	// Mask returns the rules for all that goes to a host. Each ruling has them too.
	Mask(ctx context.Context) (secret.Rules, error)
	// Call decides a call, and claims it if it may run.
	Call(ctx context.Context, request action.CallRequest) (*action.Ruling, error)
	// Await returns when it is worth calling again about an action, or after wait.
	// pinged says that the call must show, by a delivery, that it is still open.
	Await(ctx context.Context, runID, call string, wait time.Duration) (pinged bool, _ error)
	// Report says what came of a claim. It may be answered with an errand that follows from it.
	Report(ctx context.Context, runID string, report action.Report) (*action.Errand, error)
	// Deliver says what a call has been told.
	Deliver(ctx context.Context, d action.Delivery) error
	// Refused logs a call that the relay has turned away.
	Refused(ctx context.Context, refusal action.Refusal) error
	// Poll claims an errand for the target, or returns nil after wait.
	Poll(ctx context.Context, target action.Target, claim string, wait time.Duration) (*action.Errand, error)
}

// DefaultWait, as the time for which a write may keep its host waiting, stands for as long as that host is known to allow.
const DefaultWait time.Duration = math.MaxInt64

// DefaultWaitText says that in the help of a flag.
const DefaultWaitText = "45s, or 140s for Claude Code, Codex and Gemini CLI"

// A Relay serves the tools of its sources to any number of hosts.
type Relay struct {
	// endpoint is the server that answers whatever is not a source's. It is governed if it has a target, and else is Writ's own.
	endpoint upstream.Endpoint
	options  upstream.Options
	target   action.Target
	sources  []Source
	// hideRoots keeps a host's roots from the server. To a server on the gateway's
	// machine they would open whichever of its directories an agent names.
	hideRoots bool

	// connectors is set on the relay of all servers. It serves the tools that are no server's.
	connectors *Relay

	// contents holds the last few different lists that the server has given, which most sessions share.
	contents contentsCache
	// late says that a list of all servers has last had to go without this one's, and retryAt is when a command that has failed may be started for one again.
	late    atomic.Bool
	retryAt atomic.Int64

	// running holds the calls whose write is under way, and tasks a [task] for each [taskName].
	running, tasks sync.Map

	mu sync.Mutex
	// unanswered holds the claims to which the gateway's answer was lost. The call's repeat makes the same one.
	unanswered map[callKey]string
}

// ForServer returns the relay of an upstream server, whose tools are pinned.
func ForServer(target action.Target, endpoint upstream.Endpoint, options upstream.Options, hideRoots bool) *Relay {
	return &Relay{target: target, endpoint: endpoint, options: options, hideRoots: hideRoots}
}

// ForSources returns a relay that serves sources beside one of Writ's own servers, whose tools ask the gateway themselves.
func ForSources(own upstream.InProcess, log *slog.Logger, sources ...Source) *Relay {
	return &Relay{endpoint: upstream.Endpoint{InProcess: own}, options: upstream.Options{Log: log}, sources: sources, hideRoots: true}
}

// claim returns the secret to claim a call with.
func (r *Relay) claim(key callKey) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer delete(r.unanswered, key)
	return cmp.Or(r.unanswered[key], rand.Text())
}

const maxUnanswered = 1000

// keepClaim remembers a claim that the gateway may have granted, and that nothing was sent under.
func (r *Relay) keepClaim(key callKey, claim string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unanswered == nil || len(r.unanswered) >= maxUnanswered {
		r.unanswered = map[callKey]string{}
	}
	r.unanswered[key] = claim
}

// Package relay governs the MCP messages between a host and a server. It looks
// at what it must decide, and passes everything else on as it came.
//
// A front, on stdio or HTTP, hands each of a host's messages to a session, which
// has its own connection to the server. The gateway is seen only through [Gate].
package relay

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
)

// A Gate is the gateway, for one caller. A refusal is an [*action.Error], or
// [invalid.Issues]; after any other error it is not known whether the gateway heard.
type Gate interface {
	// Pin gives the standing of each listed tool, in order.
	Pin(ctx context.Context, listing action.Listing) ([]action.Standing, error)
	// Call decides a call, and claims it if it may run.
	Call(ctx context.Context, request action.CallRequest) (*action.Ruling, error)
	// Await returns when it is worth calling again about an action, or after wait.
	Await(ctx context.Context, runID string, wait time.Duration) error
	// Report says what came of a claim. It may be answered with an errand that follows from it.
	Report(ctx context.Context, runID string, report action.Report) (*action.Errand, error)
	// Deliver says whether an outcome has reached a host.
	Deliver(ctx context.Context, runID string, delivered bool) error
	// Poll claims an errand for the server, or returns nil after wait.
	Poll(ctx context.Context, server action.Server, claim string, wait time.Duration) (*action.Errand, error)
}

// DefaultWait is how long a write may keep its host waiting. Hosts give up at about a minute.
const DefaultWait = 45 * time.Second

// A Relay is one server, for any number of hosts.
type Relay struct {
	Server   action.Server
	Endpoint upstream.Endpoint
	Options  upstream.Options
	// HideRoots keeps a host's roots from the server. To a server on the gateway's
	// machine they would open whichever of its directories an agent names.
	HideRoots bool
	// GatewaySends says that the gateway makes the writes, as soon as it is asked.
	GatewaySends bool

	// running holds the calls whose write is under way, and tasks a [task] for each [taskName].
	running, tasks sync.Map

	mu sync.Mutex
	// delivering holds, by call, the deliveries that the gateway has yet to hear of.
	// An identical call waits for them, or it would be taken for a repeat.
	delivering map[callKey]chan struct{}
	// unanswered holds the claims to which the gateway's answer was lost. The call's repeat makes the same one.
	unanswered map[callKey]string
}

// A callKey is the same for calls that are spelt the same.
type callKey [sha256.Size]byte

func keyOf(request *action.CallRequest) (key callKey) {
	hash := sha256.New()
	hash.Write([]byte(request.Tool + "\x00"))
	hash.Write(request.Args)
	hash.Sum(key[:0])
	return key
}

// hold makes identical calls wait until release is called.
func (r *Relay) hold(key callKey) (release func()) {
	done := make(chan struct{})
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.delivering == nil {
		r.delivering = map[callKey]chan struct{}{}
	}
	r.delivering[key] = done
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.delivering[key] == done {
			delete(r.delivering, key)
		}
		close(done)
	}
}

func (r *Relay) awaitDelivery(ctx context.Context, key callKey) {
	r.mu.Lock()
	delivery := r.delivering[key]
	r.mu.Unlock()
	if delivery != nil {
		await.Done(ctx, delivery)
	}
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

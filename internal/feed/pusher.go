package feed

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/crew"
	"writ.example/writ/internal/x/otlp"
	"writ.example/writ/internal/x/post"
	"writ.example/writ/receipt"
)

const (
	sendTimeout = 15 * time.Second
	// lease is how long a page is left to a node that may have died.
	lease = 20 * action.Second
	// Pauses after failures double from firstPause to longestPause. A collector may ask for up to longestAsked.
	firstPause   = time.Second / 4
	longestPause = 30 * time.Second
	longestAsked = 5 * time.Minute
	// longestWait is how long the entries of other tenants gather before a proof accounts for them.
	longestWait = 30 * time.Second
	// A page with its proof stays under the 1000 records that some collectors take at once.
	entriesPerPage = 500
)

// A Pusher gives each collector the log, one page at a time, so that one which is down holds up no other.
// Every node runs one, and they take turns.
type Pusher struct {
	Store      *store.Store
	Signer     *signing.Key
	Collectors func() Collectors
	Log        *slog.Logger
}

// Run works until ctx ends.
func (p *Pusher) Run(ctx context.Context) {
	crew.Keep(ctx, p.cursors, func(ctx context.Context, c cursor) {
		r := &run{Pusher: p, cursor: c, limit: entriesPerPage}
		for ctx.Err() == nil {
			r.step(ctx)
		}
	})
}

func (p *Pusher) cursors() (all []cursor) {
	for name, collector := range p.Collectors() {
		all = append(all, cursor{p.Store, name, collector})
	}
	return all
}

// Lags returns, for each collector, how many of the log's entries it has yet to be told of.
func (p *Pusher) Lags(ctx context.Context) (map[string]int64, error) {
	lags := map[string]int64{}
	for _, c := range p.cursors() {
		at, err := c.read(ctx, p.Store.SQL())
		if err != nil {
			return nil, err
		}
		size, err := p.Store.LogSize(ctx)
		if err != nil {
			return nil, err
		}
		lags[c.name] = max(size-1-at.delivered, 0)
	}
	return lags, nil
}

// A run is one node's work for one collector.
type run struct {
	*Pusher
	cursor cursor
	// limit shrinks if the collector finds a page too large.
	limit    int
	failures int
}

// step sends the next page, or waits.
func (r *run) step(ctx context.Context) {
	at, err := r.cursor.read(ctx, r.Store.SQL())
	if wait := r.Store.Until(at.dueAt); err == nil && wait > 0 {
		await.Sleep(ctx, min(wait, time.Second)) // another node's turn may end sooner
		return
	}
	var page *receipt.Page
	if err == nil {
		page, err = r.Store.LogPage(ctx, r.Signer, store.LogQuery{Tenant: r.cursor.Tenant, After: at.delivered, Limit: r.limit, Wait: longestWait})
	}
	taken := false
	if err == nil && page.Next > at.delivered {
		taken, err = r.cursor.takeTurn(at.delivered, lease)
	}
	if taken {
		delivered, pause := r.deliver(ctx, page, at.delivered)
		err = r.cursor.endTurn(delivered, action.Duration(pause.Milliseconds()))
	}
	if err != nil && ctx.Err() == nil {
		r.Log.Error("cannot read the log for a feed, or record how far it has got", "feed", r.cursor.name, "error", err)
		await.Sleep(ctx, r.nextPause())
	}
}

// deliver returns the last index that the collector has taken, if it has taken the page, and how long to leave it alone.
func (r *run) deliver(ctx context.Context, page *receipt.Page, after int64) (delivered int64, pause time.Duration) {
	limited, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := r.cursor.send(limited, page)
	refusal, _ := errors.AsType[post.Refusal](err)
	switch _, partly := errors.AsType[otlp.Rejected](err); {
	case partly:
		r.Log.Error("a collector has dropped entries; writ log export --after has them", "feed", r.cursor.name, "after", after, "next", page.Next, "error", err)
	case err != nil && ctx.Err() != nil:
		return receipt.BeforeFirst, 0
	case refusal.Status == http.StatusRequestEntityTooLarge && len(page.Entries) > 1:
		r.limit = len(page.Entries) / 2
		return receipt.BeforeFirst, 0
	case err != nil:
		// No refusal is final, since an audit must lack nothing, and the operator can mend the token or the collector.
		r.Log.Warn("cannot deliver to a collector; trying again", "feed", r.cursor.name, "after", after, "error", err)
		return receipt.BeforeFirst, max(r.nextPause(), min(refusal.RetryAfter, longestAsked))
	case r.failures > 0:
		r.Log.Info("a collector takes entries again", "feed", r.cursor.name)
	}
	r.failures = 0
	return page.Next, 0
}

func (r *run) nextPause() time.Duration {
	r.failures++
	return min(firstPause<<min(r.failures-1, 10), longestPause)
}

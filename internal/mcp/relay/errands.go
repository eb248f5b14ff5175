package relay

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/sendonce"
)

const pollWait = 25 * time.Second

// runErrands makes the lookups and approved undos that the gateway has for this server, while the host is there.
func (s *session) runErrands(gate Gate, h *host) {
	for s.attended.Err() == nil {
		// The server's roots are part of what it is, so a poll for the old ones is cut short.
		ctx, cancel := context.WithCancel(s.attended)
		s.roots.onChange(cancel)
		claim := rand.Text()
		errand, err := gate.Poll(ctx, s.server(ctx), claim, pollWait)
		if errand == nil {
			if await.Sleep(ctx, 100*time.Millisecond); err != nil {
				await.Sleep(ctx, 2*time.Second)
			}
			cancel()
			continue
		}
		cancel()
		s.work.Go(func() {
			for errand != nil {
				held := claimed{gate: gate, runID: errand.RunID, claim: claim}
				if !errand.IsLookup {
					held.lease = errand.Lease
				}
				errand, claim = s.perform(held, func(ctx context.Context) action.Report { return s.runErrand(ctx, gate, h, errand) }, func() {})
			}
		})
	}
}

func (s *session) runErrand(ctx context.Context, gate Gate, h *host, errand *action.Errand) action.Report {
	if errand.IsLookup {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, errand.Lease.Std())
		defer cancel()
	}
	l, err := s.list(ctx, gate, h, time.Now().Add(-readListAge), nil)
	if err == nil {
		err = l.unchecked
	}
	if err == nil && l.tools[errand.Tool].Withheld {
		err = action.Withheld(errand.Tool)
	}
	if err != nil {
		return upstream.Report(nil, fmt.Errorf("%w: %w", sendonce.ErrNotSent, err))
	}
	return s.conn.Run(ctx, h.Voice, errand.Tool, errand.Args, l.tools[errand.Tool].definition, errand.IsLookup)
}

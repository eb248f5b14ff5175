package relay

import (
	"context"
	"crypto/rand"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/await"
)

const pollWait = 25 * time.Second

// runErrands makes the lookups and approved undos that the gateway has for a source's target, while the host is there.
func (s *session) runErrands(runner Runner, r *Request) {
	for s.attended.Err() == nil {
		// The server's roots are part of its target, so a poll for the old ones is cut short.
		ctx, cancel := context.WithCancel(s.attended)
		s.roots.onChange(cancel)
		target, takesErrands := runner.Target(ctx)
		if !takesErrands {
			cancel()
			return
		}
		claim := rand.Text()
		errand, err := r.gate.Poll(ctx, target, claim, pollWait)
		switch {
		case errand != nil:
			s.work.Go(func() { s.runErrand(runner, r, errand, claim) })
		case err != nil:
			await.Sleep(ctx, 2*time.Second)
		default:
			await.Sleep(ctx, 100*time.Millisecond)
		}
		cancel()
	}
}

// runErrand makes an errand, and then the undo that follows if it was the check for one.
func (s *session) runErrand(runner Runner, r *Request, errand *action.Errand, claim string) {
	// Without its monotonic reading, a time also counts the hours for which the machine sleeps.
	checkedAt := time.Now().Round(0)
	if lookup := errand; lookup.IsLookup {
		errand, claim = s.perform(claimed{gate: r.gate, runID: lookup.RunID, claim: claim}, func(ctx context.Context) action.Report {
			ctx, cancel := context.WithTimeout(ctx, lookup.Lease.Std())
			defer cancel()
			return runner.RunErrand(ctx, r, lookup)
		}, func() {})
	}
	if errand == nil {
		return
	}
	s.perform(claimed{gate: r.gate, runID: errand.RunID, claim: claim, lease: errand.Lease}, func(ctx context.Context) action.Report {
		if time.Since(checkedAt) > action.LockLease.Std() {
			return action.Report{Outcome: action.ReportNotSent, Message: "its check had grown too old"}
		}
		return runner.RunErrand(ctx, r, errand)
	}, func() {})
}

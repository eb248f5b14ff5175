package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/upstream"
	"writ.example/writ/internal/x/await"
)

// longestRun bounds a write whose server never answers. Its outcome is then unknown.
const longestRun = 6 * time.Hour

// An attempt is how a write's request ended.
type attempt struct {
	reply  *upstream.Reply
	err    error
	report action.Report // empty if the reply is a task handle
}

// run makes a claimed write, and reports whether the host has been answered. The write
// runs on if the host does not wait: a cancelled call gets no response, so its outcome would be lost.
func (s *session) run(ctx context.Context, c *call, ruling *action.Ruling) (answered bool) {
	c.attempted = true
	request := c.request()
	if request.Repeatable = false; ruling.Args != nil && c.EffectType == action.ToolCall {
		request.Message = request.WithParam("arguments", ruling.Args)
	}
	ended := make(chan attempt, 1)
	held := claimed{gate: c.gate, runID: c.RunID, claim: c.Claim, lease: ruling.Lease}
	key, voice, origin := c.key, c.host.Voice, c.origin()
	gone := ctx.Err()
	s.running.Store(key, held.claim)
	s.work.Go(func() {
		defer s.running.CompareAndDelete(key, held.claim)
		var a attempt
		var handed *task
		s.perform(held, func(ctx context.Context) action.Report {
			if gone != nil {
				return action.Report{Outcome: action.ReportNotSent, Message: "the host gave the call up first"}
			}
			a.reply, a.err = s.conn.Call(ctx, request)
			id := upstream.TaskID(a.reply)
			if id == "" {
				a.report = upstream.Report(a.reply, a.err)
				return a.report
			}
			handed = &task{origin: origin, key: key, runID: held.runID, reported: make(chan struct{})}
			s.remember(id, handed)
			ended <- a
			return s.conn.AwaitTask(ctx, voice, id)
		}, func() {
			if handed != nil {
				close(handed.reported)
			} else if s.running.CompareAndDelete(key, held.claim); gone == nil {
				ended <- a
			}
		})
	})

	timer := time.NewTimer(max(time.Until(c.deadline), time.Second))
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
		c.say(ctx, c.pending(&action.Ruling{State: action.Running}))
	case a := <-ended:
		switch a.report.Outcome {
		case action.ReportUnknown:
			return false
		case "", action.ReportInputRequired:
			c.forward(ctx, a.reply, nil)
		case action.ReportNotSent:
			s.deliver(ctx, c.exchange, c.key, c.RunID, c.own("NOT_SENT: the server could not be reached, and nothing was written: "+a.report.Message))
		default:
			s.deliver(ctx, c.exchange, c.key, c.RunID, c.responseOf(a.reply, a.err))
		}
	}
	return true
}

// claimed is a claim that the gateway has granted.
type claimed struct {
	gate         Gate
	runID, claim string
	lease        action.Duration
}

// perform does claimed work while it renews the lease, and reports. tried is
// called after the first try to report; if the gateway is away, more follow.
func (s *session) perform(c claimed, work func(context.Context) action.Report, tried func()) (next *action.Errand, nextClaim string) {
	ctx, stop := context.WithTimeout(s.life, longestRun)
	go func() {
		for c.lease > 0 && await.Sleep(ctx, c.lease.Std()/3) {
			_, _ = c.gate.Report(ctx, c.runID, action.Report{Claim: c.claim, Outcome: action.ReportRunning}) // a late report mends a lapse
		}
	}()
	report := work(ctx)
	stop()

	report.Claim, report.NextClaim = c.claim, rand.Text()
	heard := func() bool {
		var err error
		next, err = c.gate.Report(s.life, c.runID, report)
		refusal, refused := errors.AsType[*action.Error](err)
		if err != nil && (!refused || refusal.Code != action.CodeNotClaimed) {
			s.Options.Log.Warn("cannot report an outcome", "runId", c.runID, "error", err)
		}
		return err == nil || refused && !refusal.Code.IsTransient()
	}
	done := heard()
	tried()
	// Nobody else knows the outcome. A host that has gone leaves a few more tries.
	for lastTries := 5; !done && lastTries > 0 && await.Sleep(s.life, time.Second); done = heard() {
		if s.attended.Err() != nil {
			lastTries--
		}
	}
	return next, report.NextClaim
}

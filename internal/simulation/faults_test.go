package simulation_test

import (
	"context"
	"errors"
	"slices"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/relay"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/toolset"
)

// faults are those that have been set up, and wait for their moment.
type faults struct {
	// writes and reads hold what happens to the servers' next calls.
	writes, reads []mishap
	// commits and requests hold what happens to the next commits, and to wrappers' next requests to the gateway.
	commits, requests []loss
}

// A mishap is how a server deals with one call.
type mishap struct {
	beforeApplying, beforeReplying time.Duration
	diesBefore, diesAfter          bool
}

type loss int

const (
	noLoss loss = iota
	// lost has no effect, and replyLost has its effect but looks as if it had none.
	lost
	replyLost
)

var errLost = errors.New("the simulation has lost it")

func next[T any](queue *[]T) (first T) {
	if len(*queue) > 0 {
		first, *queue = (*queue)[0], (*queue)[1:]
	}
	return first
}

func (w *world) upsetServer(s step) {
	delay := pick(s.d, []time.Duration{30 * time.Millisecond, 500 * time.Millisecond, 3500 * time.Millisecond, 6 * time.Second, 14 * time.Second})
	m := pick(s.c, []mishap{{beforeApplying: delay}, {beforeReplying: delay}, {diesBefore: true}, {diesAfter: true}, {beforeApplying: delay, diesAfter: true}})
	w.locked(func() {
		if s.c/5%3 == 0 {
			w.note("a coming read is answered after %s", delay)
			w.faults.reads = append(append(w.faults.reads, make([]mishap, s.c/15%2)...), mishap{beforeReplying: delay})
			return
		}
		w.note("a coming write meets %+v", m)
		w.faults.writes = append(w.faults.writes, m)
	})
}

func (w *world) upsetCommit(s step)  { w.upset(s, "commit", &w.faults.commits) }
func (w *world) upsetNetwork(s step) { w.upset(s, "request", &w.faults.requests) }

func (w *world) upset(s step, what string, queue *[]loss) {
	w.locked(func() {
		spared, hit, kind := s.c%5, pick(s.c/5, []int{1, 1, 1, 3}), pick(s.d, []loss{lost, replyLost})
		w.note("after %d more, %d of a %s are lost (with their effect: %t)", spared, hit, what, kind == lost)
		*queue = slices.Concat(*queue, make([]loss, spared), slices.Repeat([]loss{kind}, hit))
	})
}

// suffer does something under the next loss of a queue.
func (w *world) suffer(queue *[]loss, do func() error) error {
	var kind loss
	w.locked(func() {
		if kind = next(queue); kind != noLoss {
			w.losses++
		}
	})
	if kind == lost {
		return errLost
	}
	if err := do(); err != nil || kind == noLoss {
		return err
	}
	return errLost
}

func (w *world) commit(store func() error) error { return w.suffer(&w.faults.commits, store) }

// A link is a relay's way to the gateway. It loses what the history says, and tells the model which action each call has.
type link struct {
	w       *world
	gate    relay.Gate
	session *session
}

func (l link) send(do func() error) error {
	switch {
	case l.session.alive.Err() != nil:
		return errLost
	case l.session.door == hosted:
		return do()
	}
	return l.w.suffer(&l.w.faults.requests, do)
}

func (l link) Operations(ctx context.Context) (operations []action.Operation, err error) {
	err = l.send(func() (err error) { operations, err = l.gate.Operations(ctx); return err })
	return operations, err
}

func (l link) Mask(ctx context.Context) (secret.Rules, error) { return l.gate.Mask(ctx) }

func (l link) Pin(ctx context.Context, listing action.Listing) (verdicts []action.Verdict, err error) {
	err = l.send(func() (err error) { verdicts, err = l.gate.Pin(ctx, listing); return err })
	return verdicts, err
}

func (l link) Call(ctx context.Context, request action.CallRequest) (ruling *action.Ruling, err error) {
	var c *call
	l.w.locked(func() {
		c = l.w.callOf(toolset.Trace(ctx))
		l.w.byRelayID[request.ID] = c
	})
	err = l.send(func() (err error) { ruling, err = l.gate.Call(ctx, request); return err })
	if err == nil && ruling.RunID != "" {
		l.w.locked(func() { c.runID = ruling.RunID })
	}
	return ruling, err
}

func (l link) Await(ctx context.Context, runID, call string, wait time.Duration) (pinged bool, err error) {
	err = l.send(func() (err error) { pinged, err = l.gate.Await(ctx, runID, call, wait); return err })
	return pinged && err == nil, err
}

func (l link) Report(ctx context.Context, runID string, report action.Report) (errand *action.Errand, err error) {
	if err = l.send(func() (err error) { errand, err = l.gate.Report(ctx, runID, report); return err }); err != nil {
		return nil, err
	}
	return errand, nil
}

func (l link) Deliver(ctx context.Context, d action.Delivery) error {
	return l.send(func() error { return l.gate.Deliver(ctx, d) })
}

func (l link) Refused(ctx context.Context, refusal action.Refusal) error {
	return l.send(func() error { return l.gate.Refused(ctx, refusal) })
}

func (l link) Poll(ctx context.Context, target action.Target, claim string, wait time.Duration) (errand *action.Errand, err error) {
	if err = l.send(func() (err error) { errand, err = l.gate.Poll(ctx, target, claim, wait); return err }); err != nil {
		return nil, err
	}
	return errand, nil
}

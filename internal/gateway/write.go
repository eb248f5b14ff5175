package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/gateway/limit"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/telemetry"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/room"
	"writ.example/writ/toolset"
)

// How long an action may wait for approval when no rule says.
const (
	defaultExpiry = 24 * action.Hour
	// An undo that a runner makes may have to wait for a host to be opened, and has the longer time.
	defaultUndoExpiry = 10 * action.Minute
)

// A Guard holds a proposer's own conditions for an action. The zero value has none.
type Guard struct {
	// Check must pass in the commit that records the action.
	Check func(*store.Tx) error
	// Until, if set, is when the action is withdrawn unless it has started. It is stored, and so holds while the proposer is away.
	Until action.Time
	// Session, if set, is the proposer's session that an undo is listed under.
	Session string
}

// Propose decides a write, records it, and starts it if it is allowed.
// The same key and envelope again is a replay: it returns the first action.
// A denied action is returned like any other, as failed.
func (g *Gateway) Propose(ctx context.Context, caller identity.Caller, envelope action.Envelope, guard Guard, wait Wait) (_ *action.Action, replay bool, _ error) {
	fresh, err := newAction(caller, envelope)
	if err != nil {
		return nil, false, err
	}
	// A fault is held back, since a replay is answered whatever today's configuration makes of it.
	performer, fault := g.decideNew(ctx, fresh)
	watcher := g.store.Watch(fresh.RunID)
	defer watcher.Close()
	a, err := g.admit(ctx, &bid{today: fresh, performer: performer}, guard, func(tx *store.Tx) (*action.Action, error) {
		earlier, err := tx.Action(fresh.RunID)
		if err != nil || earlier == nil {
			return nil, cmp.Or(err, fault)
		}
		if !g.settings().sees(caller, earlier) {
			return nil, action.Errorf(action.CodeKeyConflict, "another principal has used this idempotencyKey; use a new key for a new write")
		}
		if earlier.Digest != fresh.Digest {
			return nil, action.Errorf(action.CodeKeyConflict, "this idempotencyKey belongs to %s, which has another envelope; use a new key for a new write", fresh.RunID)
		}
		return earlier, nil
	})
	if err != nil {
		return nil, false, g.refuseProposal(caller, envelope, err)
	}
	if a != fresh {
		// Equal digests allow another order of keys, and the stored one is what runs.
		a, err = g.Await(ctx, caller, a.RunID, wait)
		return a, true, err
	}
	return g.follow(ctx, watcher, a, wait), false, nil
}

// A bid is one try to begin an action's attempt.
type bid struct {
	// today is the action as it has just been decided, with its arguments.
	today     *action.Action
	performer connector.Connector
	// job is set if the gateway is ready to send, and claim if a runner is.
	job   *job
	claim string
	// call names the tool call that waits, and check is the secret of an undo's lock.
	call, check string
	// asks says that the call is made only on the yes of the person at its host, where a rule wants that.
	asks bool
	// reply is what that person has said already, and session where they were asked.
	reply   action.Reply
	session string
	// won is the action, once an edit has begun its attempt for this bid.
	won *action.Action
}

// confirms reports whether the bid brings all the yes that an action needs.
func (b *bid) confirms(a *action.Action) bool {
	return a.Decision.Effect == action.Confirm && (b.asks || b.reply.Yes && b.reply.IsFor(a, b.session))
}

// admit is the one way in. It returns the earlier action that the bid repeats, if find has one.
// Otherwise it records the bid's action, and if that may run, its attempt in the same commit.
func (g *Gateway) admit(ctx context.Context, b *bid, guard Guard, find func(*store.Tx) (earlier *action.Action, _ error)) (a *action.Action, _ error) {
	fresh := b.today
	defer func() { b.performer = abandon(b.performer) }()
	noRoom, err := g.noRoomToWait(ctx, fresh)
	if err != nil {
		return nil, err
	}
	if err := store.Prepare(fresh); err != nil {
		return nil, err
	}
	if fresh.Sender == action.ByGateway {
		b.job = g.jobs.tryStart(fresh.RunID)
	}
	var stopped *action.Error
	err = g.store.UpdateAction(fresh.RunID, func(tx *store.Tx) (err error) {
		if a, err = find(tx); err != nil || a != nil {
			return err
		}
		if guard.Check != nil {
			if err := guard.Check(tx); err != nil {
				return err
			}
		}
		a, fresh.WantedUntil = fresh, guard.Until
		err = g.edit(tx, a, func(e *edit) error {
			stopped = e.record(b)
			if e.State == action.AwaitingApproval && noRoom != nil {
				g.Monitor().Limited(noRoom.Code)
				return noRoom
			}
			return nil
		})
		if err != nil {
			return err
		}
		return g.recordStopped(tx, a, stopped)
	})
	g.launch(b, err)
	if err != nil {
		return nil, err
	}
	if stopped != nil {
		return nil, stopped
	}
	g.scheduler.notice(a)
	return a, nil
}

// record stores a new action and obeys its decision. If a kill switch, or the revocation of its
// key while it was on its way, stops it, it is not stored under its runId, so that its key is free when the switch is lifted.
func (e *edit) record(b *bid) (stopped *action.Error) {
	if stopped = cmp.Or(e.killSwitch(), e.revoked(e.ProposerKey, action.CodeUnauthenticated)); stopped != nil {
		e.log(evidence.Refusal(e.Action, stopped))
		e.changed = false
		return stopped
	}
	e.CreatedAt, e.Decision = e.now(), e.finalDecision(e.Action)
	e.log(evidence.Decision(e.Action, evidence.Decided, e.Proposer))
	if e.Decision.Effect == action.Deny {
		e.Askers = nil // an identical call is better decided afresh
	}
	e.cover(e.Action)
	e.claim(b)
	return nil
}

// claim is the one way out. It does what the action's decision says, which may be to begin its attempt for the bid.
func (e *edit) claim(b *bid) {
	switch {
	case e.Decision.Effect == action.Deny:
		e.refuse(&action.Error{Code: action.CodeDenied, Message: e.Decision.Reason})
	case e.WantedUntil != 0 && e.now() >= e.WantedUntil:
		e.refuse(action.Errorf(action.CodeWithdrawn, "%s wanted it to start only until %s", e.Proposer, e.WantedUntil))
	case !e.HasQuorum() && !b.confirms(e.Action):
		e.setExpiry()
		e.unlock()
		e.move(action.AwaitingApproval, e.ExpiresAt)
	case b.job == nil && b.claim == "" || b.lacksRehearsal() || !e.wayIsClear(b):
		e.queue()
	default:
		// The attempt is recorded before it is made. If the gateway dies after
		// this commit, the next one finds an attempt with no outcome, and looks it up.
		e.Attempt = action.Attempt{Node: e.node, Nonce: rand.Text()[:12], Call: b.call, Claim: b.claim, StartedAt: e.now(), Deadline: e.now().Add(e.Plan.Timeout)}
		e.Confirmed = !e.HasQuorum()
		e.move(action.Running, e.Attempt.Deadline.Add(action.Second))
		e.log(evidence.About(e.Action, evidence.Attempted, ""))
		for _, charge := range e.Charges {
			e.check(e.tx.Charge(charge))
		}
		e.touch()
		e.endWarnings()
		b.won = withArgs(e.Action, b.today)
	}
}

// leaveToHost takes an action out of the inbox for a call whose host will ask, or has. Any other call puts it back.
func (e *edit) leaveToHost(b *bid) {
	if b.confirms(e.Action) && e.reviewable() == nil {
		e.queue()
	}
}

func (e *edit) setExpiry() {
	if e.ExpiresAt == 0 {
		fallback := defaultExpiry
		if e.IsCompensation() && e.Trigger != action.OnPoll {
			fallback = defaultUndoExpiry
		}
		e.ExpiresAt = e.now().Add(cmp.Or(e.Decision.Expires, fallback))
	}
}

// queue leaves an action that may run to its trigger.
func (e *edit) queue() {
	due := e.ExpiresAt
	switch {
	case e.Trigger == action.OnCall:
		due = cmp.Or(due, e.CreatedAt.Add(defaultExpiry))
	case e.Trigger == action.OnSchedule && e.State == action.Admitted:
		due = e.now().Add(e.pause(briefly, action.Second)) // something is in its way
	case e.Trigger == action.OnSchedule:
		due = e.now()
	}
	if e.State != action.Admitted {
		e.move(action.Admitted, due)
	} else if e.Lock.Check != "" || due != e.DueAt {
		e.unlock()
		e.schedule(due)
	}
}

// launch ends a bid whose commit has returned. If that has begun an attempt of the gateway's own, it is sent in the background.
func (g *Gateway) launch(b *bid, commitErr error) {
	job, won, performer := b.job, b.won, b.performer
	b.job = nil
	if won == nil || job == nil {
		job.end()
		b.performer = abandon(performer)
		return
	}
	b.performer = nil
	go func() {
		defer job.end()
		defer abandon(performer)
		if commitErr == nil || g.wasRecorded(won) {
			g.send(won, performer)
		}
	}()
}

// wasRecorded finds out whether an attempt whose commit failed is on disk after all. Only this call knows that it has not been sent.
func (g *Gateway) wasRecorded(a *action.Action) (recorded bool) {
	for g.waits.Err() == nil {
		// The write lock waits for a commit that is still on its way.
		err := g.store.Update(func(tx *store.Tx) error {
			stored, err := tx.Action(a.RunID)
			recorded = stored != nil && stored.Attempt.Nonce == a.Attempt.Nonce
			return err
		})
		if err == nil {
			return recorded
		}
		await.Sleep(g.waits, retryPause/4)
	}
	return false
}

// send makes the action's one attempt, which is on disk, and records what came of it.
// No caller's context reaches it: a write that has started runs on.
func (g *Gateway) send(a *action.Action, performer connector.Connector) {
	counted, end := g.Background(context.Background())
	defer end()
	var result jsontext.Value
	var err error
	if left := g.store.Until(a.Attempt.Deadline); left > 0 {
		ctx, cancel := limit.WithTimeout(counted, left)
		if g.Monitor().Tracing() {
			ctx = toolset.WithTrace(ctx, telemetry.AttemptTrace(a))
		}
		result, err = execute(ctx, performer, a)
		cancel()
	} else {
		err = connector.NotSent(errors.New("its deadline had passed"))
	}
	settle, _ := g.settlement(room.With(g.waits, room.Of(counted)), a, performer, result, err) // only a runner has reads to make
	g.recordOutcome(a.RunID, settle)
}

package e2e

import (
	"slices"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// This file holds the suite's faults in which a target misleads. No state may be false, and no undo may destroy anything.

func (t *trial) perform(w write) *wire.Action {
	return t.attempt(t.propose(w), noFault, func() bool { return t.once(w) })
}

func (t *trial) undo(a *wire.Action, w write) {
	undo := t.requestUndo(a).Action(action.AwaitingApproval)
	Lacks(t, undo.Decision.Reason, "has changed")
	t.attempt(undo, noFault, w.undone)
}

// proveLookups has a write and an undo succeed, and leaves the gateway a moment to try its lookups on each.
func (t *trial) proveLookups(prepare func() write) {
	for _, undone := range []bool{true, false} {
		w := prepare()
		a := t.perform(w)
		if t.awaitQuiet(); undone && w.undone != nil {
			t.undo(a, w)
			t.awaitQuiet()
		}
	}
}

func (t *trial) awaitQuiet() {
	began := time.Now()
	Eventually(t, "the gateway has stopped reading", func() bool { return min(time.Since(began), time.Since(t.lastRead())) > 300*time.Millisecond })
}

func (t *trial) weighEvidence(prepare func() write) {
	if w := prepare(); w.undone != nil {
		t.undoStopsAtAChange(w, w.disturb)
	}
	if w := prepare(); w.touch != nil {
		a := t.undoStopsAtAChange(w, w.touch)
		t.attempt(t.requestUndo(a).Action(action.AwaitingApproval), noFault, w.undone)
	}
	if w := prepare(); w.next != nil {
		t.undoesInTurn(w)
	}
	if w := prepare(); w.twin != nil {
		t.existedBefore(w, dropRequest)
		t.existedBefore(prepare(), noFault)
		t.madeMeanwhile(prepare())
	}
	t.appliedAndRefused(prepare())
	// After a write that was accepted, no absence counts any more. So that comes last.
	for _, f := range []fault{breakLookup, acceptForLater} {
		t.foundLate(prepare(), f)
	}
}

// undoStopsAtAChange changes the target after the undo has been previewed, and asks again.
func (t *trial) undoStopsAtAChange(w write, change func()) *wire.Action {
	a := t.perform(w)
	t.awaitQuiet()
	undo := t.requestUndo(a).Action(action.AwaitingApproval)
	change()
	for _, asked := range []func() *Response{func() *Response { return t.alice.Approve(undo) }, func() *Response { return t.requestUndo(a) }} {
		response := asked()
		if response.Text("action.state") != string(action.AwaitingApproval) {
			Contains(t, response.Body, "TARGET_CHANGED")
			continue
		}
		held := response.Action(action.AwaitingApproval)
		Contains(t, held.Decision.Reason+held.Simulation.Preview.Diff, "the record has changed since the write", "--- since the write")
		Equal(t, "the approvals that it has kept", len(held.Approvals), 0)
		t.alice.Post(held, "reject", `{"reason":"somebody needs that"}`).Want(200)
	}
	Equal(t, "writes of the stopped undo", t.sent(), 0)
	return a
}

// undoesInTurn takes three updates back, newest first, without a person being told of any change.
func (t *trial) undoesInTurn(w write) {
	var writes []write
	var done []*wire.Action
	for n := range 3 {
		if n > 0 {
			time.Sleep(time.Second) // some targets' only version is a time in seconds
			w = w.next()
		}
		writes, done = append(writes, w), append(done, t.perform(w))
	}
	for n := 2; n >= 0; n-- {
		t.undo(done[n], writes[n])
	}
}

// verdict approves an action under a fault, and returns it once it has ended, or an absence would have been taken for proof.
func (t *trial) verdict(a *wire.Action, f fault) (now *Response) {
	t.arm(f)
	t.alice.Do("POST", "/v1/actions/"+a.RunID+"/approve", a.Binding()).Want(200)
	Eventually(t, "it has been sent", func() bool { return t.sent() == 1 })
	provenAt := time.Now().Add(t.window + 400*time.Millisecond)
	Eventually(t, string(f)+" has been judged", func() bool {
		lookedUp := t.lastRead().After(provenAt) && time.Since(provenAt) > 600*time.Millisecond
		now = t.agent.Get(a.RunID)
		return lookedUp || slices.Contains([]string{"SUCCEEDED", "FAILED", "ESCALATED"}, now.Text("action.state"))
	})
	_, _ = t.said.Write([]byte(now.Body))
	return now
}

// neverIs checks a verdict, and has a person say what is true if the gateway has not.
func (t *trial) neverIs(now *Response, untrue, truth action.State, why string) {
	state := action.State(now.Text("action.state"))
	if state == untrue {
		t.Fatalf("%s, and it is %s: %s", why, state, now.Body)
	}
	if state != truth {
		t.alice.Post(now.Action(state), "resolve", action.Resolution{Outcome: truth, Reason: "looked"}).Want(200)
	}
}

func (t *trial) existedBefore(w write, f fault) {
	stands := w.twin()
	proposed := t.agent.Propose(t.envelope(w))
	if proposed.Status >= 400 && proposed.Status < 500 {
		return // it is refused for that very reason
	}
	now := t.verdict(proposed.Action(action.AwaitingApproval), f)
	if f == dropRequest {
		t.neverIs(now, action.Succeeded, action.Failed, "the record was there before, and the request was dropped")
	} else if now.Text("action.undo") != "" {
		t.attempt(t.requestUndo(now.Action(action.Succeeded)).Action(action.AwaitingApproval), noFault, func() bool { return true })
	}
	Equal(t, "whether what was there before stands", stands(), true)
}

func (t *trial) madeMeanwhile(w write) {
	a, stands := t.propose(w), make(chan func() bool, 1)
	t.whileDropping(func() { stands <- w.twin() })
	now := t.verdict(a, dropRequest)
	// Without a marker, the very same change cannot be told from the write. The receipt and any undo have to say so.
	if w.byValue && now.Text("action.state") == string(action.Succeeded) {
		Contains(t, t.agent.Receipt(a.RunID).Caveat, "does not show who made the change")
		if w.undone != nil {
			undo := t.requestUndo(now.Action(action.Succeeded)).Action(action.AwaitingApproval)
			Contains(t, undo.Decision.Reason, "somebody else may have made that change")
			t.alice.Post(undo, "reject", `{"reason":"it was not Writ's"}`).Want(200)
		}
		now = t.alice.Post(a, "resolve", action.Resolution{Outcome: action.Failed, Reason: "it was not Writ's"}).Want(200)
	}
	t.neverIs(now, action.Succeeded, action.Failed, "somebody else made the record")
	Equal(t, "whether the other's record stands", (<-stands)(), true)
}

func (t *trial) appliedAndRefused(w write) {
	now := t.verdict(t.propose(w), refuseAfter)
	if state := now.Text("action.state"); state != "SUCCEEDED" && state != "ESCALATED" || w.byValue && state == "SUCCEEDED" {
		t.Fatalf("a write that was applied and then refused is %s: %s", state, now.Body)
	}
	t.neverIs(now, action.Failed, action.Succeeded, "it was applied")
}

// foundLate has the target show a write only after an absence would have counted.
func (t *trial) foundLate(w write, f fault) {
	a := t.propose(w)
	if now := t.verdict(a, f); now.Text("action.state") == string(action.Failed) {
		t.Fatalf("%s, and it is FAILED: %s", f, now.Body)
	}
	t.mend()
	t.agent.Do("POST", "/v1/actions/"+a.RunID+"/reconcile", nil) // it may be over already
	t.agent.Reach(a.RunID, action.Succeeded)
	Equal(t, "whether it is in effect", t.once(w) && t.sent() == 1, true)
}

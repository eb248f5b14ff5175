package simulation_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest/expect"
)

// These histories are written out, for the cases that take minutes or days on a real clock.

var (
	add, heldAdd, on, off = write{"add", "x"}, write{"add", "held"}, write{"set", "on"}, write{"set", "off"}

	waits       = manner{name: "waits", tries: 1}
	cancelsLate = manner{name: "stalls, and cancels after a minute", patience: time.Minute, stalls: true, tries: 1}
)

// Where a session is opened: see [world.sessionOf].
const (
	atHome         = 0
	asAnother      = 4
	inSubdirectory = 24
)

func script(t *testing.T, history func(*world)) {
	t.Helper()
	if broken, trace := newStage(t).run(t, history); broken != "" || t.Failed() {
		t.Fatalf("%s\n%s", broken, strings.Join(trace, "\n"))
	}
}

// call has a host make a call, and checks the kind of its answer.
func (w *world) call(host, where int, what write, m manner, want string) (answer string) {
	w.t.Helper()
	var i *intent
	w.locked(func() { i = w.newIntent(w.hosts[host], what) })
	w.pursue(i, m, where)
	w.wait(time.Millisecond)
	w.locked(func() { answer = w.calls[len(w.calls)-1].answer })
	Equal(w.t, "the kind of "+answer, kindOf(answer), want)
	return answer
}

func (w *world) later(gap time.Duration) { w.skipped.Add(gap.Milliseconds()) }

func (w *world) wantWrites(n int) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	Equal(w.t, "the writes applied", len(w.applied), n)
}

func (w *world) nextWrite(m mishap) { w.locked(func() { w.faults.writes = []mishap{m} }) }

func TestAnOutcomeWaitsForItsCallerHoweverLong(t *testing.T) {
	script(t, func(w *world) {
		w.nextWrite(mishap{beforeReplying: 14 * time.Second})
		w.call(0, atHome, add, waits, "STILL_RUNNING")
		w.wait(10 * time.Second)
		w.later(11 * time.Minute)
		w.call(0, atHome, add, waits, "marked result")
		w.wantWrites(1)
		w.call(0, atHome, add, waits, "own result")

		w.call(0, atHome, heldAdd, waits, "AWAITING_APPROVAL")
		w.withdraw(step{})
		w.later(72 * time.Hour)
		Contains(w.t, w.call(1, atHome, heldAdd, waits, "ACTION_REJECTED"), "not wanted")
		w.call(1, atHome, heldAdd, waits, "AWAITING_APPROVAL")
	})
}

func TestAnOldResultIsNoAnswerAndItsRepeatNeedsAPerson(t *testing.T) {
	script(t, func(w *world) {
		w.call(0, atHome, add, cancelsLate, "own result")
		w.later(11 * time.Minute)
		Contains(w.t, w.call(1, atHome, add, waits, "ALREADY_DONE"), "write#0", "over ten minutes ago")
		for range 2 {
			Contains(w.t, w.call(1, atHome, add, waits, "AWAITING_APPROVAL"), "a person has to confirm")
			w.withdraw(step{})
			w.call(1, atHome, add, waits, "ACTION_REJECTED")
		}
		w.call(1, atHome, add, waits, "AWAITING_APPROVAL")
		w.wantWrites(1)
		w.approve(step{})
		w.call(1, atHome, add, waits, "own result")
		w.call(1, atHome, add, waits, "own result")
		w.wantWrites(3)
	})
}

func TestASlowAnswerIsDoubtedInItsSessionForTenMinutes(t *testing.T) {
	script(t, func(w *world) {
		slowly := func() {
			w.nextWrite(mishap{beforeReplying: 6 * time.Second})
			w.call(0, atHome, add, waits, "own result")
		}
		slowly()
		w.call(0, atHome, add, waits, "marked result")
		slowly()
		w.call(1, atHome, add, waits, "own result")
		w.later(11 * time.Minute)
		w.call(0, atHome, add, waits, "own result")
		w.wantWrites(4)
	})
}

func TestAWriteInDoubtIsNotSentAgainFromElsewhere(t *testing.T) {
	for _, elsewhere := range []int{asAnother, inSubdirectory} {
		script(t, func(w *world) {
			w.nextWrite(mishap{diesAfter: true})
			first := w.call(0, atHome, add, waits, "OUTCOME_UNKNOWN")
			Contains(w.t, w.call(1, elsewhere, add, waits, "OUTCOME_UNKNOWN"), regexp.MustCompile(`run_\w+`).FindString(first))
			w.call(1, elsewhere, add, waits, "AWAITING_APPROVAL")
			w.wantWrites(1)
		})
	}
}

func TestACallThatIsApprovedForTwoTargetsIsNotMadeOnBothByRetries(t *testing.T) {
	for _, elsewhere := range []int{asAnother, inSubdirectory} {
		script(t, func(w *world) {
			for host, where := range []int{atHome, elsewhere} {
				w.call(host, where, heldAdd, waits, "AWAITING_APPROVAL")
				w.approve(step{})
			}
			w.call(0, atHome, heldAdd, cancelsLate, "own result")
			w.call(1, elsewhere, heldAdd, waits, "ALREADY_DONE")
			Contains(w.t, w.call(1, elsewhere, heldAdd, waits, "AWAITING_APPROVAL"), "a person has to confirm")
			w.wantWrites(1)
			w.approve(step{})
			w.call(1, elsewhere, heldAdd, waits, "own result")
		})
	}
}

func TestAnOpenCallIsItsOwnSessionsBusinessUnlessThatHasDied(t *testing.T) {
	for killed, made := range map[bool]int{false: 2, true: 1} {
		script(t, func(w *world) {
			w.nextWrite(mishap{beforeReplying: 8 * time.Second})
			w.mean(step{b: slices.Index(writes, add)})
			w.wait(time.Second)
			want := "own result"
			if killed {
				w.restart(step{})
				want = "STILL_RUNNING"
			}
			w.call(1, atHome, add, waits, want)
			w.wantWrites(made)
		})
	}
}

func TestAValueIsSetAgainOnlyOverTheSessionsOwnChange(t *testing.T) {
	for host, want := range []string{"own result", "ALREADY_DONE"} {
		script(t, func(w *world) {
			w.call(0, atHome, on, cancelsLate, "own result")
			w.call(host, atHome, off, waits, "own result")
			w.call(0, atHome, on, waits, want)
		})
	}
}

func TestAnAbsenceCountsOnlyIfItWasLookedForInTime(t *testing.T) {
	for gap, want := range map[time.Duration]action.State{time.Minute: action.Failed, time.Hour: action.Escalated} {
		script(t, func(w *world) {
			w.call(0, atHome, on, waits, "own result")
			w.wait(time.Second)
			w.locked(func() { w.faults.reads = []mishap{{}, {beforeReplying: 15 * time.Second}} })
			w.nextWrite(mishap{diesBefore: true})
			w.call(0, atHome, off, waits, "OUTCOME_UNKNOWN")
			w.restart(step{})
			w.later(gap)
			w.call(0, atHome, add, waits, "own result")
			w.wait(2 * time.Minute)
			Equal(w.t, "the writes that are "+string(want), len(w.actions(want)), 1)
		})
	}
}

func TestAnUndoIsNotSentOnAnOldCheck(t *testing.T) {
	script(t, func(w *world) {
		w.call(0, atHome, on, waits, "own result")
		w.locked(func() { w.faults.reads = []mishap{{beforeReplying: 5 * time.Second}} })
		w.undo(step{})
		w.wait(time.Second)
		w.later(70 * time.Second)
		w.locked(func() { w.values[0] = "somebody's edit" })
		w.wait(10 * time.Second)
		w.wantWrites(1)
		Contains(w.t, w.actions(action.AwaitingApproval)[0].Preview.Diff, "+somebody's edit")
		w.approve(step{})
		w.wait(time.Second)
		w.wantWrites(2)
	})
}

package relay

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/await"
)

// This file keeps track of what a session's calls have been told, which is what the gateway tells a retry by.

// A callKey is the same for calls that are spelt the same.
type callKey [sha256.Size]byte

func keyOf(r *Request, answer string) (key callKey) {
	hash := sha256.New()
	hash.Write([]byte(r.Tool + "\x00" + answer + "\x00"))
	hash.Write(r.Args)
	hash.Sum(key[:0])
	return key
}

// A turn is one call's place among its session's identical calls. It outlives the call, for a cancellation that comes late.
type turn struct {
	// arrived is the request's place in the session's order of events.
	arrived int64
	// placed is closed once the call has an action, or has ended without one.
	placed chan struct{}
	// telling is held while the host, and then the gateway, are told. An identical call waits for that.
	telling chan struct{}

	mu sync.Mutex
	// before is the identical call before it. It is dropped once this one has an action.
	before *turn
	taken  bool
	word   action.Delivery
	// ended is zero while the call is open.
	ended int64
	// unheard says that the gateway lacks the word, and overtaken that a later call has gone to the same action.
	unheard, overtaken bool
}

func newTurn(session string, arrived int64) *turn {
	return &turn{arrived: arrived, placed: make(chan struct{}), telling: make(chan struct{}, 1), word: action.Delivery{Session: session, Call: rand.Text()[:12]}}
}

func (t *turn) current() action.Delivery {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.word
}

func (t *turn) with(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

// goTo notes the call's action. With none it only lets the calls behind it go on.
func (t *turn) goTo(runID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case <-t.placed:
	default:
		close(t.placed)
	}
	if runID == "" {
		return
	}
	if before := t.before; before != nil {
		before.with(func() { before.overtaken = before.word.RunID == runID })
	}
	t.word.RunID, t.before = runID, nil
}

// takeTurn waits for the identical call before this one. It returns that call's action if the two
// were open together, and what that call was told if the gateway has not heard.
func (s *session) takeTurn(ctx context.Context, c *call) (twin string, unheard *action.Delivery) {
	t := c.turn
	if !t.taken {
		s.mu.Lock()
		t.before, t.taken = s.newest.get(c.key), true
		s.newest.put(c.key, t)
		s.mu.Unlock()
	}
	before := t.before
	for before != nil && await.Done(ctx, before.placed) && before.current().RunID == "" {
		without := before
		without.with(func() { before = without.before })
	}
	t.with(func() { t.before = before })
	if before == nil {
		return "", nil
	}
	select {
	case before.telling <- struct{}{}:
		<-before.telling
	case <-ctx.Done():
	}
	before.with(func() {
		if before.ended == 0 || before.ended > t.arrived {
			twin = before.word.RunID
		}
		if before.unheard {
			unheard = new(before.word)
		}
	})
	return twin, unheard
}

// An answer is a response to a call that has an action, and what it tells.
type answer struct {
	response
	tells action.Told
	// needsNoSecondHearing says that nothing is lost if the host has stopped listening.
	needsNoSecondHearing bool
}

// answer writes a response out, and then tells the gateway what that counts as.
// In that order, a crash in between makes the next identical call a repeat, and never a second write.
func (s *session) answer(ctx context.Context, c *call, a answer) {
	t, x := c.turn, c.x
	t.telling <- struct{}{}
	defer func() { <-t.telling }()
	s.mu.Lock()
	s.answered.put(string(x.ID), answered{t, c.gate})
	s.mu.Unlock()
	t.with(func() { t.ended = s.events.Add(1) })
	switch {
	case ctx.Err() != nil || x.send(a.response) != nil || wasCancelled(ctx):
		a.tells = action.ToldNothing
	case a.tells != action.ToldOutcome || a.needsNoSecondHearing:
	case c.waited && s.hasDeserted(x):
		a.tells = action.ToldNothing
	case c.host.mayHaveGivenUp(time.Since(x.arrived)):
		a.tells = action.ToldLate
	}
	s.tell(c.gate, t, a.tells)
}

// leave ends a call's turn. If it has an action and no answer, the gateway is told that nobody waits.
func (s *session) leave(c *call) {
	t := c.turn
	t.goTo("")
	open := false
	t.with(func() {
		if open = t.ended == 0 && t.word.RunID != ""; open {
			t.ended = s.events.Add(1)
		}
	})
	if open {
		s.takeBack(c.gate, t)
	}
}

// answered is a request that has had its response, and can still be cancelled.
type answered struct {
	turn *turn
	gate Gate
}

// takeBack tells the gateway that the host has not heard whatever the call was told.
func (s *session) takeBack(gate Gate, t *turn) {
	t.telling <- struct{}{}
	defer func() { <-t.telling }()
	s.tell(gate, t, action.ToldNothing)
}

// tell must be called with the turn's telling held. If the gateway is away, it goes on trying in the background.
func (s *session) tell(gate Gate, t *turn, told action.Told) {
	t.with(func() { t.word.Told, t.unheard = told, true })
	if s.deliver(gate, t) {
		return
	}
	go func() {
		for heard, tries := false, 0; !heard && tries < 60 && await.Sleep(s.life, time.Second); tries++ {
			t.telling <- struct{}{}
			heard = s.deliver(gate, t)
			<-t.telling
		}
	}()
}

// deliver reports whether the gateway now has all that it needs to know of a turn.
func (s *session) deliver(gate Gate, t *turn) bool {
	var word action.Delivery
	needed := false
	t.with(func() { word, needed = t.word, t.unheard && (!t.overtaken || t.word.Told == action.ToldNotToRepeat) })
	if !needed {
		return true
	}
	ctx, cancel := context.WithTimeout(s.life, leastPatience/2)
	defer cancel()
	if err := gate.Deliver(ctx, word); err != nil {
		s.options.Log.Warn("cannot record what a call was told", "runId", word.RunID, "error", err)
		return false
	}
	t.with(func() { t.unheard = false })
	return true
}

// recent remembers at least the newest recentCalls entries, and at most twice as many.
type recent[K comparable, V any] struct{ newer, older map[K]V }

const recentCalls = 4096

func (r *recent[K, V]) get(key K) V {
	if value, ok := r.newer[key]; ok {
		return value
	}
	return r.older[key]
}

func (r *recent[K, V]) put(key K, value V) {
	if r.newer == nil || len(r.newer) == recentCalls {
		r.newer, r.older = map[K]V{}, r.newer
	}
	r.newer[key] = value
}

func (r *recent[K, V]) remove(key K) {
	delete(r.newer, key)
	delete(r.older, key)
}

package limit

import (
	"bytes"
	"context"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/room"
)

// What things cost, in bytes of memory. The factors come from measuring the gateway's peak on each door.
const (
	// requestCost is a connection's buffers and the stacks of its goroutines.
	requestCost = 40 << 10
	headerCost  = 2
	// A body is copied as it is decoded, digested, planned, stored, sent and shown.
	bodyCost = 8
	// What is read from the database is copied by the driver, and twice more into an answer.
	readCost = 4
	// An answer is held in its encoded form, and as what it was made from.
	answerCost = 3
	// A rule or a digest may give each value of an array or an object a record of its own, and each name another.
	valueCost, nameCost = 80, 120
)

// Of the memory that all may hold, in sixteenths, this much is open to one thing, one principal and all agents.
// The last sixteenth of a principal's part and of the total is for small requests, so that large ones do not starve them.
const (
	onePart, principalsPart, wholePart = 10, 12, 16
	largestSmall                       = 1 << 20
)

// CostOfReading returns the memory that stored content of the given size takes on its way to a caller.
func CostOfReading(size int64) int64 { return size * readCost }

// CostOfSending returns the memory that stored content of the given size takes on its way to a target.
func CostOfSending(size int64) int64 { return size * bodyCost }

// CostOfValues returns the memory that looking into a JSON text may take, beyond its size.
func CostOfValues(text []byte) int64 {
	values, names := countValues(text)
	return values*valueCost + names*nameCost
}

// countValues is near enough for any text, and does not check it.
func countValues(text []byte) (values, names int64) {
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case ',', '[':
			values++
		case ':':
			names++
		case '"':
			at = endOfString(text, at)
		}
	}
	return values, names
}

func endOfString(text []byte, at int) int {
	for {
		next := bytes.IndexByte(text[at+1:], '"')
		if next < 0 {
			return len(text)
		}
		at += 1 + next
		if text[at-1] != '\\' || (at-len(bytes.TrimRight(text[:at], `\`)))%2 == 0 {
			return at
		}
	}
}

// A holding is the memory that one request holds.
type holding struct {
	// fixed lasts as long as the request.
	fixed int64
	// step is that of a mission's step, and reply what the gateway's own work has for its largest reply.
	step, reply int64
	// These are mostly the same content at three stages, so only the largest counts.
	body, claims, answer int64
}

func (h holding) total() int64 { return h.fixed + h.step + h.reply + max(h.body, h.claims, h.answer) }

// resize changes what a ticket holds, unless that is more and there is no room. The caller holds the limiter's lock.
func (t *Ticket) resize(next holding) error {
	l, growth := t.limiter, next.total()-t.holding.total()
	sixteenth, reserved := t.config.Memory()/wholePart, int64(0)
	if next.total() > largestSmall {
		reserved = 1
	}
	if growth > 0 && t.account.memory+growth > (principalsPart-reserved)*sixteenth {
		return action.TryLater(action.CodeTooManyInFlight, time.Second, "this principal's requests in flight hold as much of the gateway's memory as they may")
	}
	if growth > 0 && t.among == &l.agents && l.agents.memory+growth > (wholePart-reserved)*sixteenth {
		return busy()
	}
	t.force(next)
	return nil
}

// force is resize for memory that is held already, whether there is room or not.
func (t *Ticket) force(next holding) {
	for _, counted := range []*load{&t.account.load, t.among} {
		counted.memory += next.total() - t.holding.total()
		counted.steps += next.step - t.holding.step
	}
	t.limiter.replies.memory += next.reply - t.holding.reply
	t.holding = next
}

// part returns so many sixteenths of the memory that all may hold.
func (t *Ticket) part(sixteenths int64) int64 { return t.config.Memory() / wholePart * sixteenths }

// capped lets the largest thing fit when little else is held, or a low limit would refuse it for ever.
func (t *Ticket) capped(cost int64) int64 { return min(cost, t.part(onePart)) }

// Weigh counts the values in the body of a request that has entered, once it has been read.
func (t *Ticket) Weigh(body []byte) error {
	const negligible = 1 << 10
	if len(body) <= negligible {
		return nil
	}
	values, names := countValues(body)
	if most := t.config.Memory() / 2 / valueCost; values > most {
		return action.Errorf(action.CodeTooLarge, "the body has more than %d JSON values, which is all that the gateway's memory allows", most)
	}
	t.limiter.mu.Lock()
	defer t.limiter.mu.Unlock()
	next := t.holding
	next.body = t.capped(next.body + values*valueCost + names*nameCost)
	return t.resize(next)
}

// A share is the part of a ticket that a context leads to.
type share struct {
	ticket *Ticket
	// refused is told of each refusal.
	refused func(error) error
	// claims holds each thing's cost, by its name. The limiter's lock guards it, and ended.
	claims map[string]int64
	ended  bool
}

// Context returns one through which the code that serves a request counts what it holds. Each refusal passes through refused.
func (t *Ticket) Context(ctx context.Context, refused func(error) error) context.Context {
	return room.With(ctx, &share{ticket: t, refused: refused})
}

// Uncounted returns a context in which nothing is claimed, for a caller who counts the result itself.
func Uncounted(ctx context.Context) context.Context { return room.With(ctx, nil) }

// within runs change under the limiter's lock, unless the context is not that of a request in flight.
func within(ctx context.Context, change func(*share, *Ticket) error) error {
	s, _ := room.Of(ctx).(*share)
	if s == nil || s.ticket.limiter == nil {
		return nil
	}
	t := s.ticket
	t.limiter.mu.Lock()
	defer t.limiter.mu.Unlock()
	if t.account == nil || t.left || s.ended {
		return nil
	}
	return s.refused(change(s, t))
}

// Claim counts memory that the context's request is about to use for the named thing, until it ends. A thing counts once.
func Claim(ctx context.Context, name string, cost int64) error {
	return within(ctx, func(s *share, t *Ticket) error {
		next, more := t.holding, t.capped(cost)-s.claims[name]
		if t.mostClaimed > 0 {
			more = min(more, t.mostClaimed-next.claims)
		}
		if more <= 0 {
			return nil
		}
		next.claims += more
		if err := t.resize(next); err != nil {
			return err
		}
		if s.claims == nil {
			s.claims = map[string]int64{}
		}
		s.claims[name] += more
		return nil
	})
}

// ClaimAnswer counts an answer of the given size that is about to be written, in place of any earlier one.
// The request has been carried out by then, so unlike any other refusal, this one does not say that nothing was done.
func ClaimAnswer(ctx context.Context, size int64) error {
	err := within(ctx, func(_ *share, t *Ticket) error {
		next := t.holding
		next.answer = t.capped(size * answerCost)
		return t.resize(next)
	})
	if err != nil {
		return action.TryLater(action.CodeUnavailable, time.Second,
			"the gateway has no room for an answer of %d KiB just now. The request may have been carried out, and it is safe to repeat it unchanged", size>>10)
	}
	return nil
}

// Part returns the context of a request that another makes in process. Its claims count apart from those of
// the other parts, until end is given the size of its answer, which the outer request goes on holding.
func Part(ctx context.Context) (_ context.Context, end func(answer int64), _ error) {
	outer, _ := room.Of(ctx).(*share)
	if outer == nil {
		return ctx, func(int64) {}, nil
	}
	ctx = outer.ticket.Context(ctx, outer.refused)
	end = func(answer int64) {
		_ = within(ctx, func(s *share, t *Ticket) error {
			next := t.holding
			for _, cost := range s.claims {
				next.claims -= cost
			}
			// A tool gives its answer both as text and as structure.
			next.claims, s.ended = next.claims+2*answer*answerCost, true
			t.force(next)
			return nil
		})
	}
	return ctx, end, Claim(ctx, "", requestCost)
}

// Keep goes on counting the body of the context's request after that has ended, until release is called.
// It is for work that outlasts the request. If the body is too small to matter, release is nil.
func Keep(ctx context.Context) (release func()) {
	const negligible = 16 << 10
	_ = within(ctx, func(_ *share, t *Ticket) error {
		if t.holding.body > negligible*bodyCost {
			t.keepers++
			release = func() {
				t.limiter.mu.Lock()
				defer t.limiter.mu.Unlock()
				t.keepers--
				t.shed()
			}
		}
		return nil
	})
	return release
}

// shed gives back the memory of a request that has ended, but for what is being kept.
func (t *Ticket) shed() {
	if !t.left {
		return
	}
	var rest holding
	if t.keepers > 0 {
		rest.body = t.holding.body
	}
	t.force(rest)
}

// Memory returns how much is counted as held.
func (l *Limiter) Memory() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.agents.memory + l.people.memory
}

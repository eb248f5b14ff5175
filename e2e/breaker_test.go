package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// A fault is what happens to the next write on its way to the target.
type fault string

const (
	noFault     fault = "no fault"
	dropRequest fault = "request dropped"
	dropReply   fault = "reply dropped"
	// deliverLate cuts the connection, and delivers the write once a lookup has missed it.
	deliverLate     fault = "delivered late"
	crashBeforeSend fault = "crash before the target has it"
	crashAfterSend  fault = "crash before the reply"
	crashInLookup   fault = "reply dropped, and a crash in the lookup"
	// crashInPlanning strikes the first read after the approval, if the connector makes one, and otherwise nothing.
	crashInPlanning fault = "crash before the attempt"

	// acceptForLater keeps the write until [breaker.mend] is called.
	acceptForLater fault = "accepted, and applied late"
	refuseAfter    fault = "applied, and then an error"
	// breakLookup drops the reply, and from then on no read finds anything.
	breakLookup fault = "reply dropped, and a broken lookup"
)

var faults = []fault{dropRequest, dropReply, deliverLate, crashBeforeSend, crashAfterSend, crashInLookup, crashInPlanning}

// A breaker stands between the gateway and a target, and breaks one exchange when it is armed.
type breaker struct {
	crash func()

	mu     sync.Mutex
	armed  fault
	writes int
	// afterRead runs once, when the next read has been answered by the target.
	afterRead func() (pass bool)
	// meanwhile runs as the next write is dropped, and kept delivers one that was accepted.
	meanwhile, kept func()
	broken          bool
	readAt          time.Time
	// applied is closed once the target is done with the last write. Reads wait for it, since a busy target could outlast the suite's short settle.
	applied chan struct{}
}

// A turn is what the gateway gets back from one exchange.
type turn int

const (
	cut turn = iota
	passed
	// accepted is HTTP's 202, and from an MCP server no answer so far.
	accepted
	refused
	notFound
)

// exchange is one request. deliver hands it to the target.
func (b *breaker) exchange(isWrite bool, deliver func()) turn {
	if !isWrite {
		return b.read(deliver)
	}
	b.mu.Lock()
	armed, meanwhile := b.armed, b.meanwhile
	b.armed, b.afterRead, b.meanwhile, b.broken = noFault, nil, nil, armed == breakLookup
	if b.writes++; armed == acceptForLater {
		b.kept = deliver
	}
	applied := make(chan struct{})
	b.applied = applied
	b.mu.Unlock()
	if !slices.Contains([]fault{dropRequest, deliverLate, crashBeforeSend, acceptForLater}, armed) {
		deliver()
	} else if meanwhile != nil {
		meanwhile()
	}
	close(applied)
	switch armed {
	case deliverLate:
		b.onNextRead(func() bool { deliver(); return true })
	case crashInLookup:
		b.onNextRead(b.crashNow)
	case crashBeforeSend, crashAfterSend:
		b.crash()
	}
	return map[fault]turn{noFault: passed, crashInPlanning: passed, acceptForLater: accepted, refuseAfter: refused}[armed]
}

func (b *breaker) read(deliver func()) turn {
	b.mu.Lock()
	afterRead, broken, applied := b.afterRead, b.broken, b.applied
	b.afterRead, b.readAt = nil, time.Now()
	if afterRead != nil { // it may deliver a write, and the gateway may have given this read up by then
		b.applied = make(chan struct{})
		defer close(b.applied)
	}
	b.mu.Unlock()
	if broken {
		return notFound
	}
	if applied != nil {
		<-applied
	}
	if deliver(); afterRead != nil && !afterRead() {
		return cut
	}
	return passed
}

// mend lets reads through again, and delivers a write that was kept.
func (b *breaker) mend() {
	b.mu.Lock()
	kept := b.kept
	b.kept, b.broken = nil, false
	b.mu.Unlock()
	if kept != nil {
		kept()
	}
}

func (b *breaker) lastRead() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.readAt
}

func (b *breaker) whileDropping(happens func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.meanwhile = happens
}

func (b *breaker) crashNow() bool {
	b.crash()
	return false
}

func (b *breaker) onNextRead(hook func() bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.afterRead = hook
}

// arm also starts the count of writes again.
func (b *breaker) arm(f fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.armed, b.writes, b.afterRead = f, 0, nil; f == crashInPlanning {
		b.afterRead = b.crashNow
	}
}

func (b *breaker) sent() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.writes
}

// before returns the URL of an HTTP server in front of target. If isWrite is nil, all but GET writes.
func (b *breaker) before(t *testing.T, target http.Handler, isWrite func(*http.Request) bool) string {
	front := httptest.NewServer(b.handler(target, isWrite))
	t.Cleanup(front.Close)
	return front.URL
}

func (b *breaker) handler(target http.Handler, isWrite func(*http.Request) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		held, reply := r.Clone(context.Background()), httptest.NewRecorder()
		held.Body = io.NopCloser(bytes.NewReader(body))
		switch got := b.exchange(r.Method != http.MethodGet && (isWrite == nil || isWrite(r)), func() { target.ServeHTTP(reply, held) }); got {
		case cut:
			panic(http.ErrAbortHandler)
		case passed:
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = w.Write(reply.Body.Bytes())
		default:
			w.WriteHeader(map[turn]int{accepted: 202, refused: 400, notFound: 404}[got])
			fmt.Fprint(w, `{"kind":"Status","message":"so it goes"}`)
		}
	})
}

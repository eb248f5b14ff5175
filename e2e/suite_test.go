package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
)

var faultRounds = flag.Int("rounds", 1, "how many times the connector suite injects each fault into each kind of write")

// A subject is one kind of write, of any connector, for the suite that they must all pass.
type subject struct {
	name string
	// setUp returns the connectors or servers of writ.yaml, with the target behind the
	// breaker and the times in suiteTimes, and a function that prepares a fresh write.
	setUp func(t *testing.T, b *breaker) (config string, prepare func() write)
	// env is added to the gateway's environment, and secrets must never come out of it.
	env, secrets []string
}

// suiteTimes are members of a YAML flow mapping.
const suiteTimes = "timeout: 2s, settle: 500ms, escalate_after: 1m"

// A write is a proposal, and the test's own view of its target.
type write struct {
	effectType, destination, tool, args string
	// preview is a part of what the preview must say.
	preview string
	// applied counts how often the write has taken effect.
	applied func() int
	// undone and disturb are nil if there is no undo. disturb changes the target as somebody else might.
	undone  func() bool
	disturb func()
}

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
}

// exchange is one request. deliver hands it to the target; the result says whether the reply may go back.
func (b *breaker) exchange(isWrite bool, deliver func()) (pass bool) {
	b.mu.Lock()
	armed, afterRead := b.armed, b.afterRead
	if isWrite {
		b.armed, b.afterRead = noFault, nil
		b.writes++
	} else {
		b.afterRead = nil
	}
	b.mu.Unlock()
	if !isWrite {
		deliver()
		return afterRead == nil || afterRead()
	}

	if armed != dropRequest && armed != deliverLate && armed != crashBeforeSend {
		deliver()
	}
	switch armed {
	case deliverLate:
		b.onNextRead(func() bool { deliver(); return true })
	case crashInLookup:
		b.onNextRead(b.crashNow)
	case crashBeforeSend, crashAfterSend:
		b.crash()
	}
	return armed == noFault || armed == crashInPlanning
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
		if !b.exchange(r.Method != http.MethodGet && (isWrite == nil || isWrite(r)), func() { target.ServeHTTP(reply, held) }) {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	})
}

// A trial is one subject in front of a real gateway process, which comes back whenever it is killed.
type trial struct {
	*testing.T
	breaker
	site         *site
	agent, alice *Caller
	said         Buffer
	proposals    int

	living  sync.Mutex
	process *process
}

// runSuite tries the subjects side by side: they spend most of their time waiting.
func runSuite(t *testing.T, subjects ...subject) {
	var trials sync.WaitGroup
	for _, s := range subjects {
		trials.Go(func() { t.Run(s.name, func(t *testing.T) { (&trial{T: t}).run(s) }) })
	}
	trials.Wait()
}

func (t *trial) run(s subject) {
	t.armed, t.crash = noFault, func() {
		t.living.Lock()
		defer t.living.Unlock()
		t.process.kill()
		_, _ = t.said.Write([]byte(t.process.log.String()))
		t.process = t.site.start()
	}
	config, prepare := s.setUp(t.T, &t.breaker)
	t.site = newSite(t, "")
	t.site.env = s.env
	Check(t, os.WriteFile(t.site.config, []byte(config), 0o600))
	t.process = t.site.start()
	url := func() string {
		t.living.Lock()
		defer t.living.Unlock()
		return t.process.awaitServing(t).url
	}
	t.agent, t.alice = &Caller{T: t, Key: t.site.key("agent", "agent"), URL: url}, &Caller{T: t, Key: t.site.key("alice", "approver"), URL: url}

	if w := prepare(); w.undone != nil {
		t.undoRefusesAChangedTarget(w)
	}
	random, injected := rand.New(rand.NewPCG(*crashSeed, 0)), 0
	for range *faultRounds {
		// Each write that can be undone is, under a fault of its own.
		for n, other := range random.Perm(len(faults)) {
			w := prepare()
			a := t.attempt(t.propose(w), faults[n], func() bool { return t.once(w) })
			if injected++; a.State == action.Succeeded && w.undone != nil {
				t.attempt(t.requestUndo(a).Action(action.AwaitingApproval), faults[other], w.undone)
				injected++
			}
		}
	}
	t.Logf("%d faults injected", injected)
	Lacks(t, t.said.String()+t.process.log.String()+output(t, t.site.writ("log", "export")), s.secrets...)
}

func (t *trial) once(w write) bool {
	n := w.applied()
	if n > 1 {
		t.Fatalf("the write was applied %d times", n)
	}
	return n == 1
}

// propose checks that the proposer and the approver get the same preview, and that looking changes nothing.
func (t *trial) propose(w write) *wire.Action {
	t.proposals++
	t.arm(noFault)
	envelope := fmt.Sprintf(`{"source":"suite","package":"suite","model":"none","effectType":%q,"destination":%q,"tool":%q,"args":%s,"idempotencyKey":"write-%06d"}`,
		w.effectType, w.destination, w.tool, w.args, t.proposals)
	simulated := t.agent.Do("POST", "/v1/actions/simulate", envelope).Want(200)
	shown := t.alice.Get(t.agent.Propose(envelope).Action(action.AwaitingApproval).RunID)
	Equal(t, "the approver's preview", shown.Text("action.simulation.preview"), simulated.Text("simulation.preview"))
	a := shown.Action(action.AwaitingApproval)
	Contains(t, a.Simulation.Preview.Summary+"\n"+a.Simulation.Preview.Diff, w.preview)
	Equal(t, "canLookUp and canUndo", fmt.Sprint(a.Simulation.Preview.CanLookUp, a.Simulation.Preview.CanUndo), fmt.Sprint(true, w.undone != nil))
	Equal(t, "writes before the approval", t.sent()+w.applied(), 0)
	return a
}

func (t *trial) requestUndo(a *wire.Action) *Response {
	if a.Undo == nil {
		t.Fatalf("%s succeeded on the basis of a %s, and cannot be undone", a.RunID, a.Basis)
	}
	t.arm(noFault)
	return t.agent.Post(a, "compensations", a.Undo.CompensationRequest)
}

// attempt approves an action, lets it meet a fault, and checks that it ends in the state that is true.
func (t *trial) attempt(a *wire.Action, f fault, tookEffect func() bool) *wire.Action {
	t.arm(f)
	_, _ = t.alice.Try("POST", "/v1/actions/"+a.RunID+"/approve", a.Binding()) // a crash may take the answer
	var ended *Response
	Eventually(t, fmt.Sprintf("%s (%s) has ended", a.Envelope.Tool, f), func() bool {
		var err error
		ended, err = t.agent.Try("GET", "/v1/actions/"+a.RunID+"?wait=2s", nil)
		return err == nil && !slices.Contains([]string{"ADMITTED", "RUNNING", "COMPLETION_UNKNOWN"}, ended.Text("action.state"))
	})
	_, _ = t.said.Write([]byte(ended.Body))
	want := action.Succeeded
	if f == dropRequest || f == crashBeforeSend {
		want = action.Failed
	}
	if got := ended.Text("action.state"); got != string(want) || tookEffect() != (want == action.Succeeded) || t.sent() != 1 {
		t.Fatalf("%s, %s: %s after %d sends, and in effect: %t; want %s\n%s", a.Envelope.Tool, f, got, t.sent(), tookEffect(), want, ended.Body)
	}
	t.arm(noFault)
	Equal(t, "the receipt's state", t.agent.Receipt(a.RunID).State, string(want))
	return ended.Action(want)
}

// undoRefusesAChangedTarget disturbs the target after the undo has been previewed, and asks again.
func (t *trial) undoRefusesAChangedTarget(w write) {
	a := t.attempt(t.propose(w), noFault, func() bool { return t.once(w) })
	undo := t.requestUndo(a).Action(action.AwaitingApproval)
	w.disturb()
	Equal(t, "why the undo failed", t.alice.Approve(undo).Action(action.Failed).Error.Code, action.CodeTargetChanged)
	t.requestUndo(a).Refused(409, "TARGET_CHANGED")
	Equal(t, "writes of the refused undo", t.sent(), 0)
}

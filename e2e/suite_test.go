package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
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
	// touch changes a field that the write never sent, if the record has one.
	touch func()
	// twin has somebody else make the same change, and returns whether theirs still stands.
	twin func() (stands func() bool)
	// next returns another update of the same record, if the write is one.
	next func() write
	// byValue says that the write has no marker.
	byValue bool
}

// A trial is one subject in front of a real gateway process, which comes back whenever it is killed.
type trial struct {
	*testing.T
	breaker
	site         *site
	agent, alice *Caller
	said         Buffer
	proposals    int
	// window is the subject's timeout.
	window time.Duration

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
	defer func() {
		if t.Failed() {
			t.Log(t.process.log.String())
		}
	}()
	url := func() string {
		t.living.Lock()
		defer t.living.Unlock()
		return t.process.awaitServing(t).url
	}
	t.agent, t.alice = &Caller{T: t, Key: t.site.key("agent", "agent"), URL: url}, &Caller{T: t, Key: t.site.key("alice", "approver"), URL: url}

	t.window, _ = time.ParseDuration(regexp.MustCompile(`timeout: (\d+s)`).FindStringSubmatch(config)[1])
	t.proveLookups(prepare)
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
	t.weighEvidence(prepare)
	Lacks(t, t.said.String()+t.process.log.String()+output(t, t.site.writ("log", "export")), s.secrets...)
}

func (t *trial) once(w write) bool {
	n := w.applied()
	if n > 1 {
		t.Fatalf("the write was applied %d times", n)
	}
	return n == 1
}

func (t *trial) envelope(w write) string {
	t.proposals++
	t.arm(noFault)
	return fmt.Sprintf(`{"source":"suite","package":"suite","model":"none","effectType":%q,"destination":%q,"tool":%q,"args":%s,"idempotencyKey":"write-%06d"}`,
		w.effectType, w.destination, w.tool, w.args, t.proposals)
}

// propose checks that the proposer and the approver get the same preview, and that looking changes nothing.
func (t *trial) propose(w write) *wire.Action {
	envelope := t.envelope(w)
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

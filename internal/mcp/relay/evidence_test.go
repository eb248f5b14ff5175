package relay_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/jsonrpc"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/internal/x/rawjson"
)

func TestAnErrorThatTellsOfABreakIsNoRefusal(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure(allowAll)
		host := r.connect()
		answers := []func(*mcptest.Request){
			func(q *mcptest.Request) {
				q.Send(string(jsonrpc.Errorf(q.ID, -32001, "mcp-remote: no luck").Response()))
			},
			func(q *mcptest.Request) { q.Send(string(jsonrpc.Errorf(q.ID, -32603, "socket hang up").Response())) },
			func(q *mcptest.Request) {
				q.Result(`{"isError":true,"content":[{"type":"text","text":"Request failed with status code 504"}]}`)
			},
		}
		if !r.child {
			answers = append(answers, func(q *mcptest.Request) { q.Refuse(429, "later") })
		}
		for n, answer := range answers {
			r.server.On("write", answer)
			for range 2 {
				Contains(t, host.Call("write", fmt.Sprintf(`{"n":%d}`, n)), "OUTCOME_UNKNOWN")
			}
			Equal(t, "the writes", len(r.server.Received("write")), n+1)
		}
	})
}

// A ticket is a record with a version, which the tool "read" gives as JSON in a text.
type ticket struct {
	sync.Mutex
	title   string
	version int
	// refuses says what a write does before it answers with an error: "nothing" or "all".
	refuses string
}

const ticketRecipe = `recipes: {write: {before: {tool: read, args: "{}", value: "parseJSON(reply.content[0].text)"}, ` +
	`undo: {tool: write, args: '{"title": before.title, "version": record.version}'}}}`

func serveTicket(r *rig, title string) *ticket {
	k := &ticket{title: title}
	r.server.On("read", func(q *mcptest.Request) {
		k.Lock()
		defer k.Unlock()
		q.Text(fmt.Sprintf(`{"title":%s,"version":%d}`, rawjson.Quote(k.title), k.version))
	})
	r.server.On("write", func(q *mcptest.Request) {
		k.Lock()
		defer k.Unlock()
		args := q.Params.Object("arguments")
		isStale := args.Get("version") != nil && string(args.Get("version")) != fmt.Sprint(k.version)
		if k.refuses != "nothing" && !isStale {
			k.title, k.version = args.Text("title"), k.version+1
		}
		q.Result(fmt.Sprintf(`{"isError":%t,"content":[{"type":"text","text":"the server's word"}]}`, k.refuses != "" || isStale))
	})
	return k
}

func (k *ticket) edit(change func()) (title string) {
	k.Lock()
	defer k.Unlock()
	change()
	return k.title
}

func TestAServersErrorIsCheckedWhereThereIsALookup(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		k := serveTicket(r, "old")
		r.configure(allowAll, ticketRecipe)
		host := r.connect()
		k.edit(func() { k.refuses = "nothing" })
		Equal(t, "the answer", Field(host.Call("write", `{"title":"new"}`), "result"), `{"isError":true,"content":[{"type":"text","text":"the server's word"}]}`)
		r.newest(action.Failed)
		k.edit(func() { k.refuses = "all" })
		Contains(t, host.Call("write", `{"title":"new"}`), "OUTCOME_UNKNOWN", "the server's word", "shows the change all the same")
		r.newest(action.Escalated)
	})
}

func TestUpdatesOfARecordWithAVersionAreUndoneInTurn(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		k := serveTicket(r, `a"b`)
		r.configure(allowAll, ticketRecipe)
		host := r.connect()
		var runIDs []string
		for n := range 4 {
			if n == 1 {
				k.edit(func() { k.version++ }) // somebody has saved it as it was
			}
			host.Call("write", fmt.Sprintf(`{"title":"%d"}`, n))
			runIDs = append(runIDs, r.newest(action.Succeeded).RunID)
		}
		undo := func(runID string, want action.State) string {
			a := r.Alice.Reach(runID, action.Succeeded)
			return r.Alice.Reach(r.Agent.Post(a, "compensations", a.Undo.CompensationRequest).Text("action.runId"), want).RunID
		}
		for n := 3; n > 0; n-- {
			undo(runIDs[n], action.Succeeded)
			Equal(t, "the title", k.edit(func() {}), fmt.Sprint(n-1))
		}
		held := r.Alice.Get(undo(runIDs[0], action.AwaitingApproval)).Action(action.AwaitingApproval)
		r.Alice.Approve(held)
		r.Alice.Reach(held.RunID, action.Succeeded)
		Equal(t, "the title", k.edit(func() {}), `a"b`)
	})
}

func TestLargeEarlierValuesAreStoredOnceAndGoWithTheirActions(t *testing.T) {
	t.Parallel()
	r, random := newRig(t, "wrapped url"), rand.New(rand.NewPCG(1, 0))
	var words strings.Builder
	for words.Len() < 300_000 {
		fmt.Fprintf(&words, "%x\n", random.Uint32())
	}
	k := serveTicket(r, words.String())
	r.server.On("write", func(q *mcptest.Request) {
		args := q.Params.Object("arguments")
		k.edit(func() { k.title = cmp.Or(args.Text("title"), args.Text("word")+k.title) })
		q.Text("done")
	})
	r.configure(allowAll, `recipes: {write: {before: {tool: read, args: "{}", value: "parseJSON(reply.content[0].text).title"}, after: args.word + before, `+
		`undo: {tool: write, args: '{"title": before}'}}}`)
	host := r.connect()
	for n := range 10 {
		host.Call("write", fmt.Sprintf(`{"word":"%d\n"}`, n))
	}
	last := r.AwaitTrial(r.newest(action.Succeeded))
	undo := r.Alice.Reach(r.Agent.Post(last, "compensations", last.Undo.CompensationRequest).Text("action.runId"), action.Succeeded)
	Equal(t, "whether the last is undone", k.edit(func() {}) == "8\n7\n6\n5\n4\n3\n2\n1\n0\n"+words.String(), true)
	stored := func() (size int) {
		Check(t, r.OpenDatabase().QueryRow(`SELECT COALESCE(SUM(LENGTH(data)), 0) FROM pieces`).Scan(&size))
		return size
	}
	if size := stored(); size < 100_000 || size > 350_000 {
		t.Errorf("twelve copies of 300 KB take %d bytes", size)
	}
	r.AwaitTrial(undo)
	Eventually(t, "retention has removed them", func() bool { return r.Prune(t.Context(), action.Now().Add(action.Minute)) == nil && stored() == 0 })
}

func TestACallThatOnlyReadsByItsArgumentsIsNotHeld(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		r.configure("", `reads_if: {write: 'args.mode == "list"'}`)
		host := r.impatient()
		Contains(t, host.Call("write", `{"mode":"list"}`), "done")
		for _, args := range []string{`{"mode":"delete"}`, `{}`, `{"mode":"list","Mode":"delete"}`} {
			Contains(t, host.Call("write", args), "AWAITING_APPROVAL")
		}
	})
}

func TestAnUndoShowsNoChangeThatPolicyKeepsFromItsAsker(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	k := serveTicket(r, "old")
	r.configure(allowAll, ticketRecipe)
	r.connect().Call("write", `{"title":"new"}`)
	a := r.newest(action.Succeeded)
	k.edit(func() { k.title = "somebody's secret" })
	r.configure("policy: {rules: [{name: blind, when: readOnly, effect: deny}]}\n", ticketRecipe)
	asked := r.Agent.Post(a, "compensations", a.Undo.CompensationRequest)
	Contains(t, asked.Action(action.AwaitingApproval).Simulation.Preview.Diff, "policy does not allow read")
	Lacks(t, asked.Body, "somebody's secret")
}

func TestAServerThatHasAnsweredWithATaskMayBeSlow(t *testing.T) {
	t.Parallel()
	r := newRig(t, "hosted url")
	k := serveTicket(r, "old")
	r.server.On("tasks/get", func(q *mcptest.Request) { q.Result(`{"status":"completed","result":{"content":[]}}`) })
	r.server.On("write", func(q *mcptest.Request) {
		k.edit(func() { k.title = "new" })
		q.Result(`{"resultType":"task","taskId":"t1","status":"working"}`)
	})
	r.configure(allowAll, ticketRecipe, "timeout: 500ms", "settle: 10ms", "escalate_after: 10ms")
	r.stateless().Call("write", `{"title":"new"}`)
	r.AwaitTrial(r.newest(action.Succeeded))
	r.server.On("write", func(q *mcptest.Request) { q.Drop() })
	Contains(t, r.stateless().Call("write", `{"title":"newer"}`), "accept such a write for later")
}

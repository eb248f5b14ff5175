package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestKubernetes(t *testing.T) {
	k := startKubeCluster(t)
	t.Run("suite", func(t *testing.T) {
		runSuite(t,
			k.subject("rollback", `"targetRevision":"1"`, imageField, "web:2", "web:1"),
			k.subject("scale", `"replicas":5`, replicasField, "2", "5"),
			k.subject("set-image", `"image":"web:3"`, imageField, "web:2", "web:3"))
	})
	t.Run("contract", k.testContract)
	t.Run("faulty proposals", k.testFaultyProposals)
	t.Run("namespaces", k.testNamespaces)
	t.Run("credentials", k.testCredentials)
	t.Run("secrets", k.testSecrets)
	t.Run("warnings", k.testWarnings)
	t.Run("admission", k.testAdmission)
	t.Run("mutating webhook", k.testMutatingWebhook)
	t.Run("journal", k.testJournal)
	t.Run("approval", k.testApproval)
	t.Run("guard", k.testGuard)
	t.Run("undo", k.testUndo)
	t.Run("lookup", k.testLookup)
}

func kubeConnector(settings string) string {
	return "connectors:\n  prod: {kind: kubernetes, " + settings + "}\n"
}

func (k *kubeCluster) subject(operation, args, field, from, to string) subject {
	return subject{name: operation, secrets: []string{k.token, databasePassword}, setUp: func(t *testing.T, b *breaker) (string, func() write) {
		return kubeConnector(k.behind(t, b.handler(k.proxy(), isKubeWrite)) + ", namespaces: [shop], " + suiteTimes), func() write {
			d := k.deploy(t)
			start := d.generation()
			w := write{
				effectType: "connector.kubernetes.deployment." + operation, tool: "kubernetes.deployment." + operation,
				destination: d.destination(), args: `{` + args + `,"reason":"the suite"}`, preview: ": " + to + "\n",
				applied: func() int {
					writes := d.generation() - start
					Equal(t, field+" has changed", d.get(field) == to, writes > 0)
					return writes
				},
				undone:  func() bool { return d.get(field) == from && d.generation() == start+2 },
				disturb: func() { d.setImage("web:hotfix") },
				touch:   func() { d.patch(`{"spec":{"minReadySeconds":7}}`); start++ },
				twin: func() func() bool {
					map[string]func(){"scale": func() { d.scale(5) }, "rollback": func() { d.rolloutUndo("1") }, "set-image": func() { d.setImage(to) }}[operation]()
					return func() bool { return d.get(field) == to }
				},
			}
			if operation == "scale" {
				w.undone, w.next = func() bool { return d.get(field) == from }, d.nextScale(w)
			}
			return w
		}
	}}
}

func (d *deployment) nextScale(w write) func() write {
	return func() write {
		was := d.get(replicasField)
		more := map[string]string{"5": "6", "6": "7"}[was]
		w.args, w.preview = `{"replicas":`+more+`,"reason":"the suite"}`, ": "+more+"\n"
		w.applied = func() int { return times(d.get(replicasField) == more) }
		w.undone, w.next = func() bool { return d.get(replicasField) == was }, d.nextScale(w)
		return w
	}
}

// A kubeGateway is a gateway in front of the cluster, whose writes a test can hold up on their way.
type kubeGateway struct {
	*Gateway
	t       *testing.T
	holding atomic.Bool
	held    chan *heldWrite
	writes  atomic.Int32
	// forgetful has the API server answer every watch as it does once its history has moved on.
	forgetful atomic.Bool
	keys      int
}

// A heldWrite has left the gateway, and goes no further until the test says so.
type heldWrite struct {
	runID string
	// deliver hands it to the API server, and returns the reply.
	deliver func() *httptest.ResponseRecorder
	// reply takes what the gateway gets back. nil drops the connection.
	reply chan *httptest.ResponseRecorder
}

func (k *kubeCluster) gateway(t *testing.T) *kubeGateway {
	g := &kubeGateway{Gateway: New(t, ""), t: t, held: make(chan *heldWrite, 1)}
	g.configure(k.behind(t, g.front(k.proxy())) + ", namespaces: [shop], timeout: 6s, settle: 100ms, escalate_after: 100ms")
	return g
}

func (g *kubeGateway) configure(settings string) {
	g.Stop()
	g.WriteConfig(kubeConnector(settings))
	g.Start()
}

func (g *kubeGateway) front(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("watch") && g.forgetful.Load() {
			fmt.Fprint(w, `{"type":"ERROR","object":{"kind":"Status","metadata":{},"message":"too old resource version","reason":"Expired","code":410}}`)
			return
		}
		if isKubeWrite(r) {
			g.writes.Add(1)
		}
		if !isKubeWrite(r) || !g.holding.Swap(false) {
			server.ServeHTTP(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body) // the API server would refuse a part
		held := &heldWrite{reply: make(chan *httptest.ResponseRecorder, 1), deliver: func() *httptest.ResponseRecorder {
			copied, reply := r.Clone(context.Background()), httptest.NewRecorder()
			copied.Body = io.NopCloser(bytes.NewReader(body))
			server.ServeHTTP(reply, copied)
			return reply
		}}
		g.held <- held
		var reply *httptest.ResponseRecorder
		select {
		case reply = <-held.reply:
		case <-r.Context().Done():
		}
		if reply == nil {
			panic(http.ErrAbortHandler)
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	})
}

func (g *kubeGateway) envelope(operation, destination, args string) string {
	g.keys++
	return fmt.Sprintf(`{"source":"test","package":"p","model":"m","effectType":"connector.kubernetes.deployment.%[1]s","tool":"kubernetes.deployment.%[1]s",
		"destination":%q,"args":%s,"idempotencyKey":"write-%04d"}`, operation, destination, args, g.keys)
}

// simulate and propose add a reason to args, which are members of an object.
func (g *kubeGateway) simulate(operation string, d *deployment, args string) *Response {
	return g.Agent.Do("POST", "/v1/actions/simulate", g.envelope(operation, d.destination(), `{`+args+`,"reason":"a test"}`))
}

func (g *kubeGateway) propose(operation string, d *deployment, args string) *wire.Action {
	g.t.Helper()
	return g.Agent.Propose(g.envelope(operation, d.destination(), `{`+args+`,"reason":"a test"}`)).Action(action.AwaitingApproval)
}

func (g *kubeGateway) perform(operation string, d *deployment, args string) *wire.Action {
	g.t.Helper()
	a := g.Alice.Approve(g.propose(operation, d, args)).Action(action.Succeeded)
	d.awaitController()
	return a
}

func (g *kubeGateway) requestUndo(a *wire.Action) *Response {
	return g.Agent.Post(a, "compensations", a.Undo.CompensationRequest)
}

func (g *kubeGateway) undo(a *wire.Action) {
	g.t.Helper()
	g.Alice.Approve(g.requestUndo(a).Action(action.AwaitingApproval)).Action(action.Succeeded)
}

// wantAChangeShown asks for an undo, and rejects it once it has been shown what has changed since the write.
func (g *kubeGateway) wantAChangeShown(a *wire.Action, change string) {
	g.t.Helper()
	held := g.requestUndo(a).Action(action.AwaitingApproval)
	Contains(g.t, held.Simulation.Preview.Diff, "--- since the write", change)
	Lacks(g.t, held.Simulation.Preview.Diff, databasePassword)
	g.Alice.Post(held, "reject", `{"reason":"not that one"}`).Want(200)
}

// hold approves an action, and returns its write once that has left the gateway.
func (g *kubeGateway) hold(a *wire.Action) *heldWrite {
	g.t.Helper()
	g.holding.Store(true)
	g.Alice.Do("POST", "/v1/actions/"+a.RunID+"/approve", a.Binding()).Want(200)
	select {
	case held := <-g.held:
		held.runID = a.RunID
		return held
	case <-time.After(Patience):
		g.t.Fatalf("no write came: %s", g.Alice.Get(a.RunID).Body)
		return nil
	}
}

func (k *kubeCluster) testApproval(t *testing.T) {
	g, d := k.gateway(t), k.deploy(t)
	a := g.propose("rollback", d, `"targetRevision":"1"`)
	d.updateStatus()
	d.scale(7)
	g.Alice.Approve(a).Action(action.Succeeded)
	Equal(t, "image and replicas", d.get(imageField)+" "+d.get(replicasField), "web:1 7")

	for what, change := range map[string]func(*deployment){
		"another image":  func(d *deployment) { d.setImage("web:hotfix") },
		"other replicas": func(d *deployment) { d.scale(3) },
		"a new deployment that is the same": func(d *deployment) {
			k.do(t, "DELETE", d.path(), "")
			d.create()
			d.setImage("web:2")
		},
	} {
		d := k.deploy(t)
		a := g.propose("scale", d, `"replicas":5`)
		change(d)
		sent := g.writes.Load()
		again := g.Alice.Approve(a).Action(action.AwaitingApproval)
		Equal(t, "approvals and writes after "+what, len(again.Approvals)+int(g.writes.Load()-sent), 0)
		Contains(t, again.Simulation.Preview.Diff, "-  replicas: "+d.get(replicasField))
		g.Alice.Approve(again).Action(action.Succeeded)
		Equal(t, "replicas", d.get(replicasField), "5")
	}
}

func (k *kubeCluster) testGuard(t *testing.T) {
	g, d := k.gateway(t), k.deploy(t)
	w := g.hold(g.propose("set-image", d, `"image":"web:3"`))
	d.updateStatus()
	w.reply <- w.deliver()
	done := g.Agent.Reach(w.runID, action.Succeeded)

	w = g.hold(g.requestUndo(done).Action(action.AwaitingApproval))
	d.setImage("web:hotfix")
	w.reply <- w.deliver()
	Equal(t, "why the undo failed", g.Agent.Reach(w.runID, action.Failed).Error.Code, action.CodeTargetChanged)
	Equal(t, "the image", d.get(imageField), "web:hotfix")
	Lacks(t, d.read(), "compensation-marker")

	d = k.deploy(t)
	w = g.hold(g.propose("rollback", d, `"targetRevision":"1"`))
	d.setImage("web:hotfix")
	w.reply <- w.deliver()
	Equal(t, "why the write failed", g.Agent.Reach(w.runID, action.Failed).Error.Code, action.CodeTargetChanged)
	Equal(t, "the image", d.get(imageField), "web:hotfix")
	Lacks(t, d.read(), "commander.io")

	// A proxy repeats the write, and passes on the second answer.
	start := d.generation()
	w = g.hold(g.propose("scale", d, `"replicas":5`))
	w.deliver()
	second := w.deliver()
	w.reply <- second
	g.Agent.Reach(w.runID, action.Succeeded)
	Equal(t, "the second answer, and the changes", fmt.Sprint(second.Code, d.generation()-start), "422 1")
}

func (k *kubeCluster) testUndo(t *testing.T) {
	g, d := k.gateway(t), k.deploy(t)
	d.patch(`{"spec":{"template":{"spec":{"initContainers":[{"name":"migrate","image":"migrate:1"}]}}}}`)
	original := d.get("spec.template")
	first := g.perform("set-image", d, `"container":"migrate","image":"migrate:2"`)
	Equal(t, "the images", d.get(imageField)+" "+d.get("spec.template.spec.initContainers.0.image"), "web:2 migrate:2")
	second := g.perform("rollback", d, `"targetRevision":"1"`)
	Lacks(t, d.get("spec.template"), "migrate", "pod-template-hash")
	g.requestUndo(first).Refused(409, "TARGET_CHANGED", "the cluster refuses")

	// Neither an autoscaler nor the loss of the old revisions stands in the way.
	d.scale(4)
	k.do(t, "DELETE", "/apis/apps/v1/namespaces/shop/replicasets?labelSelector=app%3D"+d.name, "")
	g.undo(second)
	g.undo(first)
	Equal(t, "the template", d.get("spec.template"), original)
	Equal(t, "replicas", d.get(replicasField), "4")

	stopped := g.perform("scale", d, `"replicas":0`)
	restarted := g.perform("scale", d, `"replicas":1`)
	g.wantAChangeShown(stopped, "+  replicas: 1")
	g.undo(restarted)
	Equal(t, "replicas", d.get(replicasField), "0")
	k.do(t, "DELETE", d.path(), "")
	g.requestUndo(stopped).Refused(409, "TARGET_CHANGED", "deleted")
}

func (k *kubeCluster) testJournal(t *testing.T) {
	g, d := k.gateway(t), k.name(t, "shop")
	journal := func() string { return annotationsOf(t, d.read())["commander.io/action-journal"] }
	setJournal := func(text string) {
		d.patch(fmt.Sprintf(`{"metadata":{"annotations":{"commander.io/action-journal":%q}}}`, text))
	}
	entries := func() int { return strings.Count(Field(journal(), "writes"), ":") }

	d.apply("test", d.manifest("", `"paused":true,`))
	Equal(t, "the annotations of a deployment that has never rolled out", d.get("metadata.annotations"), "")
	g.perform("scale", d, `"replicas":3`)
	Equal(t, "entries", entries(), 1)

	for _, unusable := range []string{"not JSON", `{"uid":"of another deployment","writes":{"1":"a"}}`} {
		setJournal(unusable)
		g.perform("scale", d, `"replicas":3`)
		Equal(t, "entries after "+unusable, entries(), 1)
	}

	var old []string
	for n := range 70 {
		old = append(old, fmt.Sprintf(`"%d":"a"`, -n))
	}
	setJournal(`{"uid":"` + d.get("metadata.uid") + `","writes":{` + strings.Join(old, ",") + `}}`)
	g.perform("scale", d, `"replicas":3`)
	Equal(t, "entries of a full journal", entries(), 64)
	Contains(t, journal(), fmt.Sprintf(`"%d":`, d.generation()))
}

// testLookup loses a write or its reply, and lets more happen before the gateway looks.
func (k *kubeCluster) testLookup(t *testing.T) {
	byWrit := func(g *kubeGateway, d *deployment) {
		g.perform("scale", d, `"replicas":3`)
		g.perform("set-image", d, `"image":"web:4"`)
	}
	once := func(_ *kubeGateway, d *deployment) { d.setImage("web:3") }
	twice := func(_ *kubeGateway, d *deployment) { d.setImage("web:4"); d.scale(3) }
	rolledBack := func(_ *kubeGateway, d *deployment) { d.rolloutUndo("2") }
	traceless := func(g *kubeGateway, d *deployment) {
		rolledBack(g, d)
		k.do(d.t, "DELETE", "/apis/apps/v1/namespaces/shop/replicasets?labelSelector=app%3D"+d.name, "")
	}
	deleted := func(_ *kubeGateway, d *deployment) { k.do(d.t, "DELETE", d.path(), "") }
	madeAnew := func(g *kubeGateway, d *deployment) { deleted(g, d); d.create() }
	forgotten := func(then func(*kubeGateway, *deployment)) func(*kubeGateway, *deployment) {
		return func(g *kubeGateway, d *deployment) { g.forgetful.Store(true); then(g, d) }
	}
	var cases sync.WaitGroup
	for name, c := range map[string]struct {
		applied bool
		then    func(*kubeGateway, *deployment)
		want    action.State
	}{
		"applied, then Writ writes":      {true, forgotten(byWrit), action.Succeeded},
		"applied, then others write":     {true, forgotten(twice), action.Succeeded},
		"applied, then rollout undo":     {true, forgotten(rolledBack), action.Succeeded},
		"lost, then Writ writes":         {false, forgotten(byWrit), action.Failed},
		"lost, then the same by others":  {false, forgotten(once), action.Failed},
		"lost, then rollout undo":        {false, forgotten(func(_ *kubeGateway, d *deployment) { d.rolloutUndo("1") }), action.Failed},
		"lost, then others write twice":  {false, twice, action.Failed},
		"lost, then deleted":             {false, deleted, action.Failed},
		"lost, then made anew":           {false, madeAnew, action.Failed},
		"applied, then every trace goes": {true, traceless, action.Succeeded},
		"applied, then deleted":          {true, deleted, action.Succeeded},
		"applied, then made anew":        {true, madeAnew, action.Succeeded},
		"no history of two writes":       {false, forgotten(twice), action.Escalated},
		"no history and no trace":        {true, forgotten(traceless), action.Escalated},
		"no history of a deletion":       {true, forgotten(madeAnew), action.Escalated},
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				g, d := k.gateway(t), k.deploy(t)
				// This leaves an older journal on revision 2, for a rollback to copy back.
				g.perform("scale", d, `"replicas":1`)
				g.AwaitTrial(g.perform("set-image", k.deploy(t), `"image":"web:3"`))
				w := g.hold(g.propose("set-image", d, `"image":"web:3"`))
				if c.applied {
					Equal(t, "the lost reply", w.deliver().Code, 200)
				}
				c.then(g, d)
				w.reply <- nil
				g.Agent.Reach(w.runID, c.want)
			})
		})
	}
	cases.Wait()

	// client-go would send each of these again, or on.
	g, d := k.gateway(t), k.deploy(t)
	for _, status := range []int{429, 500, 503, 307, 308} {
		sent := g.writes.Load()
		w := g.hold(g.propose("scale", d, fmt.Sprint(`"replicas":`, status)))
		w.deliver()
		reply := &httptest.ResponseRecorder{Code: status, Body: bytes.NewBufferString(`{"kind":"Status","message":"again, please"}`)}
		reply.Header().Set("Retry-After", "0")
		reply.Header().Set("Location", d.path())
		w.reply <- reply
		Equal(t, "the basis", g.Agent.Reach(w.runID, action.Succeeded).Basis, "lookup")
		Equal(t, fmt.Sprint("sends after HTTP ", status), g.writes.Load()-sent, 1)
	}
}

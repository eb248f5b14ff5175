package simulation_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/connector/mcpconn"
	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/mcp/pins"
	"writ.example/writ/internal/store"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/secret"
)

const settings = `
policy:
  rules:
    - {name: all, when: "true", effect: allow}
    - {name: held, when: 'tool != "get" && args.value == "held"', effect: require_approval}
servers:
  svc:
    timeout: 20s
    settle: 2s
    recipes:
      set:
        before: {tool: get, args: "{}", value: "result.content[0].text"}
        after: args.value
        undo: {tool: set, args: '{"value": before}'}
`

// A stage is what all histories share.
type stage struct {
	dir    string
	empty  []byte
	key    *signing.Key
	config *config.Config
	agent  identity.Caller
	person identity.Caller
	// seen counts what the histories have come to.
	seen map[string]int
}

func newStage(t *testing.T) *stage {
	s := &stage{dir: t.TempDir(), seen: map[string]int{}}
	pem, err := signing.Generate()
	Check(t, err)
	s.key, err = signing.Parse(pem)
	Check(t, err)
	s.config, err = config.Parse("writ.yaml", []byte(settings), nil)
	Check(t, err)
	path := filepath.Join(s.dir, "empty.db")
	db, err := store.OpenSQLite(t.Context(), path)
	Check(t, err)
	for name, caller := range map[identity.Role]*identity.Caller{identity.Agent: &s.agent, identity.Approver: &s.person} {
		_, key, err := keyring.Of(db).CreateKey(identity.DefaultTenant, string(name), name)
		Check(t, err)
		*caller = key.Caller()
	}
	Check(t, db.Close())
	s.empty, err = os.ReadFile(path)
	Check(t, err)
	return s
}

// A world is one history as it runs.
type world struct {
	*stage
	t       *testing.T
	store   *store.Store
	gateway *gateway.Gateway
	pins    *pins.Pins
	hosted  *mcpconn.Host
	began   time.Time
	// skipped is how far the gateway's clock has been put forward, in milliseconds.
	skipped atomic.Int64
	// over ends all that still runs.
	over context.Context

	// mu guards the rest, and all that it points at. Nothing sleeps while it is held.
	mu     sync.Mutex
	hosts  [3]*host
	faults faults
	model
	trace  []string
	broken string
}

var quiet = slog.New(slog.DiscardHandler)

// play runs a history, and returns the first promise that it breaks, or "".
func (s *stage) play(t *testing.T, history []step) (broken string, trace []string) {
	return s.run(t, func(w *world) {
		for _, step := range history {
			step.do(w, step)
			w.wait(step.pause)
		}
		w.calmDown()
		w.checkOutcomes()
		if len(history) > 0 {
			w.checkThatAWriteCanBeMade(history[0])
		}
	})
}

// wait lets time pass, and returns when all that was due has happened.
func (w *world) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *stage) run(t *testing.T, script func(*world)) (broken string, trace []string) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{stage: s, t: t, began: time.Now(), model: newModel()}
		defer w.locked(func() { broken, trace = w.broken, w.trace })
		defer w.start()()
		script(w)
	})
	return broken, trace
}

func (w *world) start() (stop func()) {
	path := filepath.Join(w.dir, "writ.db")
	Check(w.t, os.WriteFile(path, w.empty, 0o600))
	var err error
	w.store, err = store.OpenSQLite(context.Background(), path)
	Check(w.t, err)
	w.store.Rig(w.now, w.commit)
	var end context.CancelFunc
	w.over, end = context.WithCancel(context.Background())
	w.pins = pins.New(w.store)
	w.hosted = &mcpconn.Host{Target: targetAt(hostedAccount, 0), Endpoint: w.serverAt(hostedAccount, w.over), Retired: w.over}
	connectors := &connector.Set{}
	Check(w.t, connectors.Add(operation{w}, []action.Operation{addOperation}))
	masker, _ := secret.Compile(secret.Rules{Tag: "simulated"}) // it has no rules
	inForce := &gateway.Settings{Policy: w.config.Policy, Mode: w.config.Mode, Connectors: connectors, Limits: &w.config.Limits, Masker: masker}
	w.gateway, err = gateway.Start(w.over, gateway.Options{Store: w.store, Signer: w.key, Log: quiet, Tools: w, Settings: func() *gateway.Settings { return inForce }})
	Check(w.t, err)
	for n := range w.hosts {
		w.hosts[n] = &host{name: fmt.Sprint("host ", n)}
	}
	return func() {
		end()
		w.gateway.Stop(context.Background())
		time.Sleep(time.Minute) // for the relays' last tries
		Check(w.t, w.store.Close())
	}
}

func (w *world) now() action.Time { return action.Now().Add(action.Duration(w.skipped.Load())) }

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// note adds to the trace. The lock must be held, as for all methods below that do not take it.
func (w *world) note(format string, args ...any) {
	if w.broken == "" {
		w.trace = append(w.trace, fmt.Sprintf("%9.3fs  ", time.Since(w.began).Seconds())+fmt.Sprintf(format, args...))
	}
}

func (w *world) breaks(promise int, format string, args ...any) {
	w.broken = cmp.Or(w.broken, fmt.Sprintf("promise %d: ", promise)+fmt.Sprintf(format, args...))
}

func (w *world) action(runID string) *action.Action {
	a, err := w.store.Action(context.Background(), runID)
	if err != nil {
		w.t.Error(err)
	}
	return a
}

// actions returns those in the given states, newest first.
func (w *world) actions(states ...action.State) []*action.Action {
	page, err := w.store.Actions(context.Background(), identity.DefaultTenant, action.Query{States: states, Limit: 1000})
	if err != nil {
		w.t.Error(err)
	}
	return page.Actions
}

// Connector implements [gateway.Tools], as do the two below, with the hosted server in this process.
func (w *world) Connector(a *action.Action, mayRead connector.MayRead) connector.Connector {
	performer := mcpconn.Connector{Settings: w.config.Server("svc"), Pins: w.pins, MayRead: mayRead}
	if a.Sender != action.ByRunner {
		performer.Host = w.hosted
	}
	return performer
}

func (w *world) Targets(string) []action.Target { return []action.Target{w.hosted.Target} }

func (w *world) Review(ctx context.Context, caller identity.Caller, listing action.Listing) ([]action.Verdict, error) {
	verdicts, _, err := w.pins.Review(ctx, caller.Tenant, listing)
	return verdicts, err
}

// calmDown ends the faults, and lets all that is under way finish.
func (w *world) calmDown() {
	w.locked(func() { w.faults = faults{} })
	for busy := true; busy; {
		w.wait(time.Second)
		w.locked(func() { busy = w.busy > 0 })
	}
}

// comeBackLater puts the gateway's clock forward, as when a laptop has slept.
func (w *world) comeBackLater(s step) {
	w.calmDown()
	gap := pick(s.c, []time.Duration{11 * time.Minute, 11 * time.Minute, 3 * 24 * time.Hour})
	w.skipped.Add(gap.Milliseconds())
	w.locked(func() { w.note("%s later", gap) })
}

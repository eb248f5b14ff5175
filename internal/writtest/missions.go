package writtest

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/praxa/mission"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/schemas"
)

// UndoRule follows [Rules], and lets an undo through without a person.
const UndoRule = `    - {name: undo, when: 'tool == "create.undo"', effect: allow}` + "\n"

// Budget is a resourceBudget that no test reaches.
const Budget = `{"maximumSteps":128,"maximumToolCalls":128,"maximumElapsedMs":600000,"maximumParallelism":8}`

// OrderSkill is a skill file that places one order.
const OrderSkill = `id: order:place
version: 1.0.0
description: Places an order for a customer.
inputs:
  customer: {type: string, maxLength: 40}
  amount: {type: integer, minimum: 1}
  note: {type: string, default: none}
triggers:
  - order {amount} for {customer}
steps:
  - id: place
    action:
      effectType: connector.http.call
      destination: api://orders
      tool: create
      args: {customer: "${inputs.customer}", amount: "${inputs.amount}", note: "${inputs.note}"}
`

// WriteSkill stores a file in the directory "skills", beside writ.yaml.
func (g *Gateway) WriteSkill(name, text string) {
	g.t.Helper()
	dir := filepath.Join(filepath.Dir(g.configPath), "skills")
	Check(g.t, os.MkdirAll(dir, 0o700))
	Check(g.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// UseSkills restarts the gateway with the given policy and skill files.
func (g *Gateway) UseSkills(rules string, files ...string) {
	g.t.Helper()
	for n, text := range files {
		g.WriteSkill(fmt.Sprint(n, ".yaml"), text)
	}
	g.Stop()
	g.WriteConfig("skills: skills\n" + rules + orders.Connector(g.OrdersURL))
	g.Start()
}

// ActionStep returns a step that creates an order with the given arguments.
func ActionStep(id, args string, needs ...string) string {
	return fmt.Sprintf(`{"id":%q,"needs":%s,"action":{"effectType":"connector.http.call","destination":"api://orders","tool":"create","args":%s}}`, id, list(needs), args)
}

// OrderStep returns a step that orders an amount, for a customer who is named after the step.
func OrderStep(id string, amount int, needs ...string) string {
	return ActionStep(id, fmt.Sprintf(`{"customer":%q,"amount":%d}`, id, amount), needs...)
}

// WaitStep returns a step that waits for a signal.
func WaitStep(id, signal string, needs ...string) string {
	return fmt.Sprintf(`{"id":%q,"needs":%s,"waitFor":%q}`, id, list(needs), signal)
}

func list(names []string) string {
	if names == nil {
		return "[]"
	}
	return `["` + strings.Join(names, `","`) + `"]`
}

// Steps returns a goalSpec.
func Steps(onFailure string, steps ...string) string {
	return fmt.Sprintf(`{"onFailure":%q,"steps":[%s]}`, onFailure, strings.Join(steps, ","))
}

// Change posts under a new Idempotency-Key.
func (c *Caller) Change(path, body string) *Response {
	c.T.Helper()
	return c.Do("POST", path, body, "Idempotency-Key", rand.Text())
}

// Create asks for a mission.
func (c *Caller) Create(goalSpec, budget string) *Response {
	c.T.Helper()
	return c.Change("/v8/missions", `{"goalSpec":`+goalSpec+`,"resourceBudget":`+budget+`}`)
}

// Token returns a caller that holds a token of c's, with the given scopes.
func (c *Caller) Token(scope string) *Caller {
	c.T.Helper()
	form := url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "subject_token": {c.Key}, "scope": {scope}}
	token := c.Do("POST", "/oauth/token", form.Encode(), "Content-Type", "application/x-www-form-urlencoded").Want(http.StatusOK).Text("access_token")
	return &Caller{T: c.T, Key: token, URL: c.URL}
}

// Held returns the one action that waits for approval, once there is one.
func (c *Caller) Held() *wire.Action {
	c.T.Helper()
	var page wire.List
	Eventually(c.T, "an action waits for approval", func() bool {
		c.Do("GET", "/v1/actions?state=AWAITING_APPROVAL", nil).Decode(&page)
		return len(page.Actions) > 0
	})
	Equal(c.T, "actions that wait", len(page.Actions), 1)
	return page.Actions[0]
}

// A Mission is one that its caller has started.
type Mission struct {
	*Caller
	RunID, Path string
}

// Start is Create that must work.
func (c *Caller) Start(goalSpec, budget string) *Mission {
	c.T.Helper()
	runID := c.Create(goalSpec, budget).Want(http.StatusAccepted).Text("runId")
	return &Mission{c, runID, "/v8/missions/" + runID}
}

// Signal sends a signal.
func (m *Mission) Signal(name, payload string) *Response {
	m.T.Helper()
	return m.Change(m.Path+"/signals", fmt.Sprintf(`{"signal":%q,"payload":%s}`, name, payload))
}

// Reach waits until the mission reads as want, such as "waiting a=completed b=waiting".
func (m *Mission) Reach(want string) {
	m.T.Helper()
	got := ""
	for deadline := time.Now().Add(Patience); got != want && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		var projection mission.Projection
		m.Do("GET", m.Path, nil).Want(http.StatusOK).Decode(&projection)
		got = string(projection.Status)
		for _, step := range projection.Steps {
			got += " " + step.StepID + "=" + step.Status
		}
		if projection.Status.Ended() {
			break
		}
	}
	Equal(m.T, "the mission", got, want)
}

// Events returns the mission's whole stream, once it has ended.
func (m *Mission) Events() string {
	m.T.Helper()
	return m.Do("GET", m.Path+"/events", nil).Want(http.StatusOK).Body
}

// Problem checks that the answer is the closed problem object, with the status, the code and parts of the detail.
func (r *Response) Problem(status int, code string, parts ...string) {
	r.t.Helper()
	Equal(r.t, "the code of "+r.Body, r.Want(status).Text("code"), code)
	Equal(r.t, "the content type", r.Header.Get("Content-Type"), "application/problem+json")
	Conforms(r.t, "problem", r.Body)
	Contains(r.t, r.Text("detail"), parts...)
}

//go:embed responses.json
var responseSchemas string

// Conforms checks a body against the schema that Praxa's contract gives for an operation, or for "problem".
func Conforms(t testing.TB, operationID, body string) {
	t.Helper()
	schema, err := schemas.Compile([]byte(`{"$ref":"#/$defs/` + operationID + `","$defs":` + responseSchemas + `}`))
	Check(t, err)
	if err := schema.Validate([]byte(body)); err != nil {
		t.Fatalf("the answer to %s breaks its contract: %v\n%.3000s", operationID, err, body)
	}
}

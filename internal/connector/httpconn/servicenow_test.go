package httpconn_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector/httpconn/servicenowtest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func startServiceNow(t *testing.T) (instance *servicenowtest.Instance, url, config string) {
	instance = servicenowtest.New()
	service := httptest.NewServer(instance)
	t.Cleanup(service.Close)
	return instance, service.URL, fmt.Sprintf("connectors: {desk: {kind: servicenow, instance: acme, url: %q, username: %s, password: %s}}",
		service.URL, servicenowtest.Username, servicenowtest.Password)
}

func TestServiceNowFollowsTheContract(t *testing.T) {
	instance, _, config := startServiceNow(t)
	g := New(t, "")
	g.Reconfigure("policy: {rules: [{name: all, when: 'true', effect: allow}]}\n" + config)
	proposed := g.Agent.Propose(`{"source":"s","package":"p","model":"m","tool":"servicenow.incident.create","destination":"servicenow://acme/incident",` +
		`"effectType":"connector.servicenow.incident.create","args":{"urgency":"1","correlation_id":"mine"},"idempotencyKey":"key-0001"}`)
	a := proposed.Action(action.Succeeded)
	incident := instance.Find("correlation_id", "commander:"+markerOfTests)[0]
	Equal(t, "the incident", incident["short_description"]+incident["urgency"], "Incident opened through Writ")
	Equal(t, "the result", proposed.Text("action.result"), `{"number":"INC0010001","state":"1","sysId":"`+incident["sys_id"]+`"}`)
	request := a.Undo.CompensationRequest
	Equal(t, "the undo", fmt.Sprint(request.EffectType, " ", request.AdapterVersion, " ", request.Patch), `compensate.servicenow.incident.create 1.0.0 {"state":"7"}`)

	for _, patch := range []string{`{}`, `{"urgency":"1"}`, `{"state":"2"}`} {
		request.Patch = []byte(patch)
		g.Agent.Post(a, "compensations", request).Refused(400, "INVALID_REQUEST", "compensationPatch")
	}
	request.Patch = []byte(`{"state":6,"close_notes":"A false alarm","urgency":"1"}`)
	g.Agent.Post(a, "compensations", request).Action(action.Succeeded)
	incident = instance.Find("sys_id", incident["sys_id"])[0]
	Equal(t, "the incident", incident["state"]+incident["close_notes"]+incident["urgency"], "6A false alarm")
	// The undo itself has changed the incident, which must not spoil the answer to a repeat.
	Equal(t, "replayed", g.Agent.Post(a, "compensations", request).Want(202).Text("replayed"), "true")
}

func TestShippedFileCanBeCopied(t *testing.T) {
	t.Setenv("SERVICENOW_INSTANCE", "acme")
	t.Setenv("SERVICENOW_USERNAME", "writ")
	t.Setenv("SERVICENOW_PASSWORD", "hunter2")
	shipped, err := os.ReadFile("servicenow.yaml")
	Check(t, err)
	copied, byKind := load(t, string(shipped)), load(t, "connectors: {desk: {kind: servicenow, instance: acme, username: writ, password: hunter2}}")
	Equal(t, "the copy's operation", fmt.Sprint(copied.operation), fmt.Sprint(byKind.operation))
	Equal(t, "the copy's plan", fmt.Sprint(copied.plan("{}").Plan), fmt.Sprint(byKind.plan("{}").Plan))
	Contains(t, byKind.preview(byKind.plan("{}")).Summary, "POST https://acme.service-now.com/api/now/table/incident {")
}

func TestServiceNowLookupClaimsNoMoreThanItKnows(t *testing.T) {
	instance, _, config := startServiceNow(t)
	f := load(t, config)
	a := f.plan("{}")
	lookUp := func(access servicenowtest.Access) string {
		instance.Restrict(access)
		return describeFinding(f.Lookup(t.Context(), a))
	}
	unrelated := Field(string(f.write("{}").Outcome.Result), "sysId")
	instance.Edit(unrelated, "correlation_id", "another")
	Equal(t, "with no such incident", lookUp(servicenowtest.Access{}), "absent")
	Equal(t, "with the condition dropped", lookUp(servicenowtest.Access{Unsearchable: "correlation_id"}), "unknown")
	result := string(f.write("{}").Outcome.Result)
	Equal(t, "with the incident hidden", lookUp(servicenowtest.Access{HideRows: true}), "unknown")
	Equal(t, "with one incident", lookUp(servicenowtest.Access{}), result)
	instance.Edit(unrelated, "correlation_id", "commander:"+markerOfTests)
	Equal(t, "with two", lookUp(servicenowtest.Access{}), "unknown")
}

func TestServiceNowUndo(t *testing.T) {
	instance, _, config := startServiceNow(t)
	f := load(t, config)
	open := func() (sysID string, undo *action.Action) {
		forward := f.write(`{"short_description":"Disk full","description":"Since noon"}`)
		return Field(string(forward.Outcome.Result), "sysId"), f.undo(forward, "")
	}
	for _, field := range []string{"state", "short_description", "description", "correlation_id", "close_code", "close_notes", "assigned_to"} {
		sysID, undo := open()
		instance.Edit(sysID, field, "2")
		Contains(t, verdict(t, f, undo), "changed: ", field)
	}

	sysID, undo := open()
	f.preview(undo)
	instance.Restrict(servicenowtest.Access{ReadOnly: "state"})
	Equal(t, "an undo that is answered 200 and ignored", describe(f.Execute(t.Context(), undo)), "unknown")
	Equal(t, "its lookup", describeFinding(f.Lookup(t.Context(), undo)), "absent")
	instance.Edit(sysID, "state", "7")
	instance.Edit(sysID, "close_notes", "Fixed at the desk")
	Equal(t, "its lookup, once somebody else has closed the incident", describeFinding(f.Lookup(t.Context(), undo)), "unknown")
}

func TestServiceNowUndoSparesWorkDoneBeforeTheLookup(t *testing.T) {
	for _, state := range []string{"2", "6"} {
		instance, _, config := startServiceNow(t)
		f := load(t, config)
		forward := f.write("{}")
		instance.Edit(Field(string(forward.Outcome.Result), "sysId"), "state", state)
		found, err := f.Lookup(t.Context(), forward)
		Check(t, err)
		f.settle(forward, action.Outcome{Basis: receipt.BasisLookup, Result: found.Result})
		Contains(t, verdict(t, f, f.undo(forward, "")), "may have changed before Writ first saw it")
	}
}

func TestServiceNowUndoesAnIncidentThatBeganInProgress(t *testing.T) {
	instance, _, config := startServiceNow(t)
	instance.Restrict(servicenowtest.Access{FirstState: "2"})
	f := load(t, config)
	Equal(t, "the state", Field(describe(f.Execute(t.Context(), f.undo(f.write("{}"), ""))), "state"), "7")
}

func TestPlanOutlivesItsConfiguration(t *testing.T) {
	instance, url, config := startServiceNow(t)
	forward := load(t, config).write("{}")
	f := load(t, fmt.Sprintf("connectors: {other: {kind: http, url: %q, basic_auth: {username: %s, password: %s}, operations: {op: {method: PUT, path: /x}}}}",
		url+"/v2", servicenowtest.Username, servicenowtest.Password))
	Equal(t, "the lookup", describeFinding(f.Lookup(t.Context(), forward)), string(forward.Outcome.Result))
	undo, closed := f.undo(forward, `{"state":"8"}`), strings.Replace(string(forward.Outcome.Result), `"state":"1"`, `"state":"8"`, 1)
	f.preview(undo)
	Equal(t, "the undo", describe(f.Execute(t.Context(), undo)), closed)
	Equal(t, "its lookup", describeFinding(f.Lookup(t.Context(), undo)), closed)
	Equal(t, "canceled incidents", len(instance.Find("state", "8")), 1)
}

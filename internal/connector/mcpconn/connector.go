package mcpconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/mcp/pins"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/jsonlist"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

const (
	undoEffectType = "compensate.mcp.tool.call"
	adapterVersion = "1.0.0"
)

// A Connector is one server under today's settings. It is cheap to make.
type Connector struct {
	Settings *Settings
	Pins     *pins.Pins
	// Host is nil for a wrapped server, whose runner calls its tools: see [Errand].
	Host *Host
	// MayRead reports whether policy lets the proposer make a read. A preview must not show what a read could not.
	MayRead func(action.Errand) bool
}

// NeedsReading is Validate's error for a relayed call whose runner must make a read first, and ask again with its report.
type NeedsReading struct{ action.Errand }

func (*NeedsReading) Error() string { return "the recipe's reading has not been made" }

func (c Connector) plan(t target, readOnly bool) (plan action.Plan, err error) {
	plan = c.Settings.times
	plan.ReadOnly = readOnly
	// These describe the server, and a change in them is no reason to ask again.
	plan.Where, t.Server.Where, t.Server.Product = t.Server.Where, "", ""
	plan.Target, err = json.Marshal(&t)
	return plan, err
}

// Operations lists a hosted server's tools that can be proposed.
func (c Connector) Operations(ctx context.Context, tenant string) (operations []action.Operation, err error) {
	tools, standings, err := c.Host.tools(ctx, c.Pins, tenant)
	if err != nil {
		return nil, err
	}
	for n, tool := range tools {
		if !standings[n].Withheld {
			operations = append(operations, c.Settings.recipe(c.Host.product(), tool.Name).Operation(c.Host.Server.Name, tool))
		}
	}
	return operations, nil
}

// Validate implements [connector.Connector]. For a proposal it asks the server what the tool is today.
func (c Connector) Validate(ctx context.Context, a *action.Action) (_ action.Plan, err error) {
	t := target{Server: a.Call.Server, Tool: a.Envelope.Tool, Definition: a.Call.Definition}
	if a.Envelope.EffectType != action.ToolCall {
		return c.plan(t, true)
	}
	if !a.IsRelayed() {
		if t.Definition, err = c.Host.definition(ctx, c.Pins, a.Tenant, t.Tool); err != nil {
			return action.Plan{}, err
		}
		t.Server = c.Host.Server
		t.Server.Product = c.Host.product()
	}
	tool, err := c.Pins.Trusted(ctx, a.Tenant, t.Server.ID, t.Tool, t.Definition)
	if err == nil && !a.IsRelayed() {
		err = checkArguments(tool, a)
	}
	if err != nil {
		return action.Plan{}, err
	}
	if c.Settings.IsRead(t.Tool, tool.ReadOnly) {
		return c.plan(t, true)
	}
	if a.Call.Wrapped && t.Server.Product == action.LocalProduct {
		err = c.rehearse(a, &t)
	} else if t.Recipe = c.Settings.recipe(t.Server.Product, t.Tool); t.Recipe.Before != nil {
		err = c.readBefore(ctx, a, &t)
	}
	if err != nil {
		return action.Plan{}, err
	}
	return c.plan(t, false)
}

// readBefore notes what the write would change. If that cannot be read, the write goes on without a diff or an undo.
func (c Connector) readBefore(ctx context.Context, a *action.Action, t *target) error {
	in := scope{args: a.Envelope.Args}
	errand, fault := t.Recipe.Before.errand(in, true)
	errand.Lease = c.Settings.times.Timeout
	switch {
	case fault != nil:
	case !c.MayRead(errand):
		fault = errors.New("policy does not allow " + errand.Tool + " here")
	case a.IsRelayed() && a.Call.Reading == nil:
		return &NeedsReading{errand}
	case a.IsRelayed():
		t.Before, fault = t.Recipe.Before.value(in, *a.Call.Reading)
	default:
		report := c.runPinned(ctx, a.Tenant, errand)
		if t.Before, fault = t.Recipe.Before.value(in, report); report.Outcome == action.ReportNotSent || report.Outcome == action.ReportUnknown {
			return connector.Unavailable("the server", fault)
		}
	}
	if fault == nil && len(t.Before) > maxBeforeBytes {
		fault = fmt.Errorf("it is over %d MiB", maxBeforeBytes>>20)
	}
	if fault != nil {
		t.Before, t.Unread = nil, fault.Error()
	}
	return nil
}

func checkArguments(tool *pins.Trusted, a *action.Action) error {
	if schema := tool.Schema(); schema != nil {
		return invalid.Under(schema.Validate(a.Envelope.Args), "args")
	}
	return nil
}

// Preview implements [connector.Connector]. A wrapped server's undo is checked once its runner has made the reading.
func (c Connector) Preview(ctx context.Context, a *action.Action) (action.Preview, error) {
	change, err := changeOf(a)
	switch {
	case err != nil:
	case change.isUndo() && change.canLookUp() && !a.IsRelayed():
		err = change.checkUnchanged(c.run(ctx, a, true))
	case change.isUndo() && a.Call.Reading != nil:
		err = change.checkUnchanged(*a.Call.Reading)
	case a.IsRelayed() && change.Definition != "" && a.Decision.Effect == action.RequireApproval:
		// The server judges the arguments of a relayed call itself, unless a person would be asked first.
		var tool *pins.Trusted
		if tool, err = c.Pins.Trusted(ctx, a.Tenant, change.Server.ID, change.Tool, change.Definition); err == nil {
			err = checkArguments(tool, a)
		}
	}
	return change.preview(a.Plan.Where), err
}

// Errand returns the call that makes an action's attempt, or that looks it up.
func Errand(a *action.Action, isLookup bool) (errand action.Errand, err error) {
	change, err := changeOf(a)
	errand = action.Errand{Tool: change.Tool, Args: a.Envelope.Args}
	if err == nil && isLookup {
		errand, err = change.lookup()
	} else if change.isUndo() {
		errand.Args = change.Args
	}
	errand.RunID, errand.Lease, errand.IsLookup = a.RunID, a.Plan.Timeout, isLookup
	return errand, err
}

// Execute implements [connector.Connector].
func (c Connector) Execute(ctx context.Context, a *action.Action) (jsontext.Value, error) {
	return Outcome(c.run(ctx, a, false))
}

// Lookup implements [connector.Connector].
func (c Connector) Lookup(ctx context.Context, a *action.Action) (jsontext.Value, error) {
	return Finding(a, c.run(ctx, a, true))
}

func (c Connector) run(ctx context.Context, a *action.Action, isLookup bool) action.Report {
	errand, err := Errand(a, isLookup)
	if t, _ := connector.TargetOf[target](a); err == nil && (c.Host == nil || t.Server.RunnerKey() != c.Host.Server.RunnerKey()) {
		err = errors.New("the server of that name is no longer the one that the action was made for")
	}
	switch {
	case err != nil:
		return notSent(err)
	case isLookup || a.IsCompensation():
		return c.runPinned(ctx, a.Tenant, errand)
	default:
		return c.Host.run(ctx, errand) // its tool was checked a moment ago, when it was planned
	}
}

// runPinned calls a tool that a recipe names, unless the server has changed it.
func (c Connector) runPinned(ctx context.Context, tenant string, errand action.Errand) action.Report {
	digest, err := c.Host.definition(ctx, c.Pins, tenant, errand.Tool)
	if err == nil {
		_, err = c.Pins.Trusted(ctx, tenant, c.Host.Server.ID, errand.Tool, digest)
	}
	if err != nil {
		return notSent(err)
	}
	return c.Host.run(ctx, errand)
}

func notSent(why error) action.Report {
	return action.Report{Outcome: action.ReportNotSent, Message: why.Error()}
}

// Outcome returns what a report of an attempt says, as [connector.Connector.Execute] does.
func Outcome(report action.Report) (jsontext.Value, error) {
	fields, _ := rawjson.ParseObject(report.Result) // some reports have none
	refusal := func(code action.Code, text string) error {
		return &connector.Failure{Sent: true, Result: report.Result, Cause: action.Errorf(code, "the server reported an error: %s", clip.Text(text, 1000))}
	}
	switch {
	case report.Outcome == action.ReportNotSent:
		return nil, connector.NotSent(errors.New(report.Message))
	case report.Outcome == action.ReportError:
		return nil, refusal(action.CodeServerError, fields.Text("message"))
	case report.Outcome != action.ReportResult:
		return nil, errors.New(report.Message)
	case string(fields.Get("isError")) == "true":
		return nil, refusal(action.CodeToolError, firstText(fields))
	default:
		return report.Result, nil
	}
}

// firstText returns the text of a tool result's first content, or "".
func firstText(result rawjson.Object) string {
	content, _ := jsonlist.First[jsontext.Value](1, result.Get("content"))
	first, _ := rawjson.ParseObject(append(content, nil)[0])
	return first.Text("text")
}

// Finding returns what a report of a lookup says, as [connector.Connector.Lookup] does.
// The read's own result is not kept: it may show what the proposer is not allowed to read.
func Finding(a *action.Action, report action.Report) (jsontext.Value, error) {
	change, err := changeOf(a)
	if err != nil {
		return nil, err
	}
	inEffect, err := change.inEffect(report)
	if err == nil && inEffect == change.isUndo() {
		err = connector.ErrAbsent
	}
	return jsontext.Value("{}"), err
}

// Compensate implements [connector.Connector].
func (c Connector) Compensate(forward *action.Action, patch jsontext.Value) (action.Undo, action.Plan, error) {
	undo := action.Undo{EffectType: undoEffectType, AdapterVersion: adapterVersion, Patch: connector.NoPatch}
	change, err := changeOf(forward)
	if err = cmp.Or(err, connector.CheckFixedUndo(change.canUndo(), patch)); err != nil {
		return undo, action.Plan{}, err
	}
	in := change.scope
	if forward.Outcome.Basis != receipt.BasisLookup || change.Recipe.Rehearsed {
		in.result = forward.Outcome.Result
	}
	errand, err := change.Recipe.Undo.errand(in, false)
	if err != nil {
		return undo, action.Plan{}, err
	}
	t := change.target
	t.Server.Where, t.Definition, t.Tool, t.Args, t.WriteArgs = forward.Plan.Where, "", errand.Tool, errand.Args, forward.Envelope.Args
	plan, err := c.plan(t, false)
	return undo, plan, err
}

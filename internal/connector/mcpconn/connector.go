package mcpconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/mcp/pins"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/receipt"
)

// A Connector is one server under today's settings. It is cheap to make.
type Connector struct {
	Settings *Settings
	Pins     *pins.Pins
	// Host is nil for a wrapped server, whose runner calls its tools: see [Connector.Errand].
	Host    *Host
	MayRead connector.MayRead
}

// Operations lists a hosted server's tools that can be proposed.
func (c Connector) Operations(ctx context.Context, tenant string) (operations []action.Operation, err error) {
	tools, verdicts, err := c.Host.tools(ctx, c.Pins, tenant)
	if err != nil {
		return nil, err
	}
	for n, tool := range tools {
		if !verdicts[n].Withheld {
			operations = append(operations, c.Settings.recipe(c.Host.product(), tool.Name).Operation(c.Host.Target.Name, tool))
		}
	}
	return operations, nil
}

// Validate implements [connector.Connector]. If the gateway is to send the call, it asks the server what the tool is today, and notes the target.
func (c Connector) Validate(ctx context.Context, a *action.Action) (plan action.Plan, err error) {
	s := spec{Tool: a.Envelope.Tool, Definition: a.Call.Definition}
	if a.Envelope.EffectType != action.ToolCall {
		return c.Settings.Plan(&s, true)
	}
	if a.Sender == action.ByGateway {
		if s.Definition, err = c.Host.definition(ctx, c.Pins, a.Tenant, s.Tool); err != nil {
			return plan, err
		}
		a.Target = c.Host.Target
		a.Target.Product = c.Host.product()
	}
	tool, err := c.Pins.Trusted(ctx, a.Tenant, a.Target.ID, s.Tool, s.Definition)
	if err == nil && a.Sender == action.ByGateway {
		err = checkArguments(tool, a)
	}
	if err != nil {
		return plan, err
	}
	if c.Settings.IsRead(s.Tool, tool.ReadOnly) {
		return c.Settings.Plan(&s, true)
	}
	if s.Recipe = c.Settings.recipe(a.Target.Product, s.Tool); s.Recipe.Before != nil {
		if err := c.readBefore(ctx, a, &s); err != nil {
			return plan, err
		}
	}
	plan, err = c.Settings.Plan(&s, false)
	plan.Repeatable = c.Settings.IsRepeatable(s.Tool)
	return plan, err
}

// readBefore notes what the write would change. If that cannot be read, the write goes on without a diff or an undo.
func (c Connector) readBefore(ctx context.Context, a *action.Action, t *spec) error {
	in := scope{args: a.Envelope.Args}
	errand, fault := t.Recipe.Before.errand(in, true)
	errand.Lease = c.Settings.times.Timeout
	switch {
	case fault != nil:
	case !c.MayRead(errand):
		fault = errors.New("policy does not allow " + errand.Tool + " here")
	case a.Sender != action.ByGateway && a.Reading == nil:
		return &connector.NeedsReading{Errand: errand}
	case a.Sender != action.ByGateway:
		t.Before, fault = t.Recipe.Before.value(in, *a.Reading)
	default:
		report := c.runPinned(ctx, a.Tenant, errand)
		if t.Before, fault = t.Recipe.Before.value(in, report); report.Outcome == action.ReportNotSent || report.Outcome == action.ReportUnknown {
			return connector.Unavailable("the server", fault)
		}
	}
	if fault == nil && len(t.Before) > connector.MaxBeforeBytes {
		fault = fmt.Errorf("it is over %d MiB", connector.MaxBeforeBytes>>20)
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
	case change.isUndo() && change.canLookUp() && a.Sender == action.ByGateway:
		err = change.checkUnchanged(c.run(ctx, a, true))
	case change.isUndo() && a.Reading != nil:
		err = change.checkUnchanged(*a.Reading)
	case a.Sender != action.ByGateway && change.Definition != "" && a.Decision.Effect == action.RequireApproval:
		// The server judges the arguments of a relayed call itself, unless a person would be asked first.
		var tool *pins.Trusted
		if tool, err = c.Pins.Trusted(ctx, a.Tenant, a.Target.ID, change.Tool, change.Definition); err == nil {
			err = checkArguments(tool, a)
		}
	}
	a.Plan.Change = change.digests(a.Place())
	return change.preview(a.Target), err
}

// Errand implements [connector.Delegator].
func (Connector) Errand(a *action.Action, isLookup bool) (errand action.Errand, err error) {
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
	return connector.Outcome(c.run(ctx, a, false))
}

// Lookup implements [connector.Connector].
func (c Connector) Lookup(ctx context.Context, a *action.Action) (jsontext.Value, error) {
	return c.Finding(a, c.run(ctx, a, true))
}

func (c Connector) run(ctx context.Context, a *action.Action, isLookup bool) action.Report {
	errand, err := c.Errand(a, isLookup)
	if err == nil && (c.Host == nil || !a.Reaches(c.Host.Target)) {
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
		_, err = c.Pins.Trusted(ctx, tenant, c.Host.Target.ID, errand.Tool, digest)
	}
	if err != nil {
		return notSent(err)
	}
	return c.Host.run(ctx, errand)
}

func notSent(why error) action.Report {
	return action.Report{Outcome: action.ReportNotSent, Message: why.Error()}
}

// Finding implements [connector.Delegator].
// The read's own result is not kept: it may show what the proposer is not allowed to read.
func (Connector) Finding(a *action.Action, report action.Report) (jsontext.Value, error) {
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
	undo := connector.ToolUndo
	change, err := changeOf(forward)
	if err = cmp.Or(err, connector.CheckFixedUndo(change.canUndo(), patch)); err != nil {
		return undo, action.Plan{}, err
	}
	in := change.scope
	if forward.Outcome.Basis != receipt.BasisLookup {
		in.result = forward.Outcome.Result
	}
	errand, err := change.Recipe.Undo.errand(in, false)
	if err != nil {
		return undo, action.Plan{}, err
	}
	t := change.spec
	t.Definition, t.Tool, t.Args, t.WriteArgs = "", errand.Tool, errand.Args, forward.Envelope.Args
	plan, err := c.Settings.Plan(&t, false)
	return undo, plan, err
}

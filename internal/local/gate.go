package local

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/relay"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// A gate puts the built-in tools' calls to the gateway, and notes what that grants. With no gateway it lets reads through.
type gate struct {
	// Gate decides the calls of the other tool sets.
	relay.Gate
	r *Runtime
}

// A grant is the gateway's leave to make one call, once. The attempt is on its disk.
type grant struct {
	call string
	// rehearsal is the digest of what the call was granted to do.
	rehearsal string
	approved  bool
}

// callName is the same for calls with equal arguments, however those are spelt.
func callName(tool string, args jsontext.Value) string {
	digest, _ := receipt.Digest(args) // the gateway grants none that has no digest
	return tool + " " + digest
}

func (g gate) Call(ctx context.Context, call action.CallRequest) (*action.Ruling, error) {
	t, builtIn := g.r.tools[call.Tool]
	if !builtIn || call.EffectType != action.ToolCall {
		return g.Gate.Call(ctx, call)
	}
	gateway := g.r.options.Gateway
	op, a, err := t.parse(call.Args)
	if err != nil || op.read != nil && (gateway == nil || op.readAs == "") {
		return &action.Ruling{Proceed: err == nil}, err
	}

	made := callName(call.Tool, call.Args)
	call.Tool, call.Args = g.r.plainly(t, op, a, call.Args)
	call.Server.Product = action.LocalProduct
	if call.Definition != "" {
		call.Definition, _ = receipt.Digest(pinned(g.r.tools[call.Tool])) // it is valid JSON
	}
	ruling, err := gateway.Call(ctx, call)
	if refusal, ok := errors.AsType[*action.Error](err); ok && refusal.Code == action.CodeToolWithheld && call.Definition != "" {
		if _, err = gateway.Pin(ctx, g.listing(call.Server)); err == nil {
			ruling, err = gateway.Call(ctx, call)
		}
	}
	if err == nil && ruling.Proceed && ruling.RunID != "" {
		g.r.note(ruling.RunID, grant{call: made, rehearsal: ruling.Rehearsal, approved: ruling.Approved})
		// They would be the plain call's, which may be another tool's. The rehearsal holds the call to what was granted.
		ruling.Args = nil
	}
	return ruling, err
}

// plainly returns a call as the gateway sees it, so that no other name for a tool or a file avoids a rule.
// A path that has no plain name stays as it is, and the call then fails.
func (r *Runtime) plainly(t tool, op *operation, a *arguments, raw jsontext.Value) (name string, _ jsontext.Value) {
	args, _ := rawjson.ParseObject(raw) // it has been parsed
	name, path, plainName := t.name, a.Path, r.workspace.Writable
	switch {
	case op.read != nil:
		if path = cmp.Or(path, "."); args.Text("action") == "glob" {
			path, _ = doublestar.SplitPattern(a.Pattern)
		}
		name, args, plainName = op.readAs, args.With("action", nil), r.workspace.Resolve
	case t.aliasOf != "":
		name, args = t.aliasOf, args.With("action", rawjson.Quote(t.aliasAction))
	}
	if path != "" && name != "verify_answer" {
		if plain, err := plainName(path); err == nil {
			path = plain
		}
		args = args.With("path", rawjson.Quote(path))
	}
	return name, args.JSON()
}

// pinned is the definition that the gateway pins. It has no description or schema, so that a new version of Writ is not withheld.
func pinned(t tool) jsontext.Value {
	definition := rawjson.Object{{Name: "name", Value: rawjson.Quote(t.name)}, {Name: "inputSchema", Value: jsontext.Value(`{"type":"object"}`)}}
	if t.onlyReads() {
		definition = definition.With("annotations", jsontext.Value(`{"readOnlyHint":true}`))
	}
	return definition.JSON()
}

func (g gate) listing(server action.Server) action.Listing {
	names := slices.Sorted(maps.Keys(g.r.tools))
	listing := action.Listing{Server: server, Profile: action.Sum(names...)}
	for _, name := range names {
		listing.Tools = append(listing.Tools, pinned(g.r.tools[name]))
	}
	return listing
}

func (g gate) Report(ctx context.Context, runID string, report action.Report) (*action.Errand, error) {
	if report.Outcome != action.ReportRunning {
		g.r.drop(runID)
	}
	return g.noted(g.r.options.Gateway.Report(ctx, runID, report))
}

func (g gate) Poll(ctx context.Context, server action.Server, claim string, wait time.Duration) (*action.Errand, error) {
	if !g.r.options.AllowDangerousTools {
		return g.Gate.Poll(ctx, server, claim, wait) // an undo is a write too
	}
	return g.noted(g.r.options.Gateway.Poll(ctx, server, claim, wait))
}

func (g gate) noted(errand *action.Errand, err error) (*action.Errand, error) {
	if errand != nil && !errand.IsLookup {
		g.r.note(errand.RunID, grant{call: callName(errand.Tool, errand.Args)})
	}
	return errand, err
}

func (r *Runtime) note(runID string, g grant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.grants[runID] = g
}

func (r *Runtime) drop(runID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.grants, runID)
}

// spend takes the grant for a call. Nothing is written without one, whatever has let the call get this far.
func (r *Runtime) spend(tool string, args jsontext.Value) (grant, error) {
	call := callName(tool, args)
	r.mu.Lock()
	defer r.mu.Unlock()
	for runID, g := range r.grants {
		if g.call == call {
			delete(r.grants, runID)
			return g, nil
		}
	}
	return grant{}, errors.New("ACTION_GATEWAY_REQUIRED: the gateway has recorded no grant for this call, so nothing was done")
}

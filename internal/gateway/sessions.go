package gateway

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// Sessions lists those whose id starts with a prefix, the last active first. An agent sees its own.
func (g *Gateway) Sessions(ctx context.Context, caller identity.Caller, prefix string, limit int) ([]action.Session, error) {
	var check action.Checker
	check.Length("id", prefix, 0, 128)
	if err := cmp.Or(Permit(caller, identity.ScopeRead), check.Err()); err != nil {
		return nil, err
	}
	q := store.SessionQuery{Tenant: caller.Tenant, Prefix: prefix, Limit: limit}
	if !caller.Oversees() {
		q.Principal = caller.Principal
	}
	return g.store.Sessions(ctx, q)
}

const writesPerPage = 200

// Session returns the page of a session's writes that starts at before, which is zero for the newest.
func (g *Gateway) Session(ctx context.Context, caller identity.Caller, key string, before int64) (page action.SessionPage, _ error) {
	var check action.Checker
	check.Identifier("key", key, 1, 64)
	if err := cmp.Or(Permit(caller, identity.ScopeRead), check.Err()); err != nil {
		return page, err
	}
	found, err := g.store.Session(ctx, caller.Tenant, key)
	if found == nil || !caller.Oversees() && found.Principal != caller.Principal {
		return page, cmp.Or[error](err, action.Errorf(action.CodeSessionNotFound, "there is no session with the key %q", key))
	}
	actions, err := g.store.SessionActions(ctx, key, before, writesPerPage+1)
	if page.Session = *found; len(actions) > writesPerPage {
		actions, page.Next = actions[:writesPerPage], actions[writesPerPage-1].Seq
	}
	for _, a := range actions {
		page.Writes = append(page.Writes, writeOf(g.Show(caller, a, false)))
	}
	return page, err
}

func writeOf(a *action.Action) action.SessionWrite {
	w := action.SessionWrite{
		RunID: a.RunID, State: a.State, At: a.CreatedAt, Tool: a.Envelope.Tool, Destination: a.Envelope.Destination,
		Summary: clip.Text(cmp.Or(a.Preview.Summary, a.Call.Summary, a.Envelope.Tool), 300), Sent: a.WasSent() && !a.FailedWith(action.CodeNotSent) && !a.Plan.ReadOnly,
		HasUndo: a.HasEffect() && a.Outcome.Undo != nil, Undone: a.UndoneBy != "", Undoes: a.Compensates.RunID, Changes: connector.ChangesOf(a),
	}
	if n := len(a.UndoRequests); n > 0 {
		w.LastUndo = a.UndoRequests[n-1].RunID
	}
	if a.IsHostCall() || a.IsHostUndo() {
		w.Workspace, w.Lasting = &action.Workspace{ID: a.Target.Program, Dir: a.Target.Where}, a.Preview.Warnings
	} else if w.Changes != nil {
		w.Workspace = w.Changes.Workspace
	}
	return w
}

// Join moves the action of an MCP call to the session of the host that has made it. A call that only read has none.
func (r Runner) Join(ctx context.Context, j action.Join) error {
	if err := cmp.Or(Permit(r.caller, identity.ScopePropose), j.Validate()); err != nil {
		return err
	}
	a, err := r.findJoined(ctx, j)
	if a == nil {
		return err
	}
	return r.g.store.Update(func(tx *store.Tx) error {
		tx.MoveToSession(a, j.Session, j.Host)
		return nil
	})
}

// Hosts spell a tool's name with other punctuation than its server does.
var punctuation = regexp.MustCompile(`[^A-Za-z0-9]`)

func (r Runner) findJoined(ctx context.Context, j action.Join) (*action.Action, error) {
	s, since := r.g.store, r.g.store.Now().Add(-j.Took-action.Second)
	args, _ := rawjson.ParseObject(j.Args) // they have been checked
	if key := args.Text("idempotencyKey"); key != "" {
		seen, err := s.Glance(ctx, action.RunID(r.caller.Tenant, key))
		if a := seen.Action; err != nil || a != nil && a.Proposer == r.caller.Principal && a.CreatedAt >= since {
			return a, err
		}
	}
	// A host makes few calls at once, so the one that has just ended is among the last.
	const recent = 16
	sessions, err := s.Sessions(ctx, store.SessionQuery{Tenant: r.caller.Tenant, Principal: r.caller.Principal, Since: since, Limit: recent})
	for _, session := range slices.DeleteFunc(sessions, func(other action.Session) bool { return other.ID == j.Session }) {
		actions, err := s.SessionActions(ctx, session.Key, 0, recent)
		if err != nil {
			return nil, err
		}
		for _, a := range actions {
			isTool := strings.HasSuffix(punctuation.ReplaceAllString(j.Tool, ""), punctuation.ReplaceAllString(a.Envelope.Tool, ""))
			isTool = isTool || strings.HasSuffix(j.Tool, action.Sum(a.Envelope.Destination, a.Envelope.Tool)[:8]) // a name that has been cut short
			if !isTool || a.Session != session.ID || a.UpdatedAt < since || a.IsToolUse() {
				continue
			}
			if args, _ := receipt.Digest(j.Args); a.FingerprintWith(args) == a.Call.Fingerprint {
				return a, nil
			}
		}
	}
	return nil, err
}

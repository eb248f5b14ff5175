package relay

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/rawjson"
)

// leastPatience is what a question to the gateway gets, with the list before it, however little of the wait is left.
const leastPatience = 10 * time.Second

// ask puts a call to the gateway, with the server and the tool as they are now.
func (s *session) ask(ctx context.Context, c *call) (*action.Ruling, error) {
	limit := time.Now().Add(max(time.Until(c.deadline), leastPatience))
	ctx, cancel := context.WithDeadline(ctx, limit)
	defer cancel()
	// What came of a write that has been sent does not depend on the server, which may be busy with it, or gone.
	sent := func() (*action.Ruling, error) {
		question := *c
		question.Definition = "" // without one, nothing can start
		if !c.attempted {
			question.Server = s.server(ctx)
		}
		question.Claim = rand.Text()
		return s.put(context.WithoutCancel(ctx), &question, time.Now().Add(leastPatience/2))
	}
	if _, running := s.running.Load(c.key); c.attempted || running {
		if ruling, err := sent(); c.attempted || err == nil && ruling.State != action.AwaitingApproval {
			return ruling, err
		}
	}
	if c.EffectType == action.ToolCall {
		if fault := s.findTool(ctx, c); fault != nil {
			if _, gatewayDown := errors.AsType[gateError](fault); !gatewayDown {
				if ruling, err := sent(); err == nil && ruling.State != action.AwaitingApproval {
					return ruling, nil
				}
			}
			return nil, fault
		}
	}
	c.Server = s.server(ctx)
	c.Server.Product = clip.Text(cmp.Or(c.host.product, c.product), 128)
	if c.Claim = s.claim(c.key); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	ruling, err := s.put(ctx, c, limit)
	if err != nil {
		s.keepClaim(c.key, c.Claim)
	}
	return ruling, err
}

func (s *session) put(ctx context.Context, c *call, limit time.Time) (*action.Ruling, error) {
	s.awaitDelivery(ctx, c.key)
	// The answer may hold a claim, so it is awaited even if the host goes.
	answer, cancel := context.WithDeadline(context.WithoutCancel(ctx), limit)
	defer cancel()
	ruling, err := c.gate.Call(answer, c.CallRequest)
	if err == nil && ruling.Read != nil {
		informed := c.CallRequest
		informed.Reading = s.reading(ctx, c, ruling.Read)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		ruling, err = c.gate.Call(answer, informed)
	}
	if refusal, refused := errors.AsType[*action.Error](err); refused && refusal.Code == action.CodeToolWithheld && c.Definition != "" {
		s.tools.clear()
	}
	if err != nil {
		return nil, gateError{err}
	}
	return ruling, nil
}

// readingTimeout leaves most of a host's patience to the write.
const readingTimeout = leastPatience / 2

// reading makes the read that a recipe needs before a write, and reports it within the room that the arguments leave.
func (s *session) reading(ctx context.Context, c *call, read *action.Errand) *action.Report {
	ctx, cancel := context.WithTimeout(ctx, readingTimeout)
	defer cancel()
	report := s.runErrand(ctx, c.gate, c.host, read)
	// In the request it lies a level deeper than in a report.
	if _, fits := action.Storable(rawjson.Array(c.Args, rawjson.Array(report.Result))); report.Result != nil && !fits {
		report = action.Report{Outcome: action.ReportUnknown, Message: "its result is too large"}
	}
	report.Claim = c.Claim
	return &report
}

// findTool enforces the pins when a tool is called, whatever list the host has kept.
func (s *session) findTool(ctx context.Context, c *call) error {
	now := time.Now()
	l, err := s.list(ctx, c.gate, c.host, now.Add(-readListAge), nil)
	if err == nil && l.unchecked == nil && (!l.tools[c.Tool].ReadOnly || l.tools[c.Tool].Withheld) {
		if !s.HideRoots {
			s.roots.learn(c.host, c.related)
		}
		l, err = s.list(ctx, c.gate, c.host, now, nil)
	}
	if err != nil {
		return err
	}
	t, listed := l.tools[c.Tool]
	switch {
	case l.unchecked != nil:
		return gateError{l.unchecked}
	case !listed:
		return jsonrpc.Errorf(c.ID, jsonrpc.CodeInvalidParams, "unknown tool %.128q", c.Tool)
	case t.Withheld:
		return action.Withheld(c.Tool)
	}
	c.definition, c.Definition, c.product = t.definition, t.Digest, l.product
	if c.header != nil {
		if mismatch := protocol.MirrorArguments(t.definition, c.Args).Check(c.header, protocol.IsStateless(c.host.Revision), c.ID); mismatch != nil {
			return mismatch
		}
	}
	return nil
}

// A gateError is the gateway's refusal, or the failure to reach it.
type gateError struct{ error }

func (e gateError) Unwrap() error { return e.error }

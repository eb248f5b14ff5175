package runner_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/toolset"
	"writ.example/writ/toolset/runner"
)

const rules = `policy:
  rules:
    - {name: notes, when: 'destination == "function://shop" && tool == "note"', effect: allow}
    - {name: mail, when: 'tool == "mail"', effect: confirm}
    - {name: purges, when: 'tool == "purge"', effect: deny}
`

type order struct {
	ID     int64  `json:"id"`
	Hidden string `json:"-"`
}

// A shop is a runner, with the line between it and a real gateway.
type shop struct {
	*Gateway
	runner *runner.Runner
	client *toolset.Client
	// tamper, if set, may change or lose each answer, after the gateway has acted on the request.
	tamper func(toolset.Request, *toolset.Response) error
	away   atomic.Bool
	runs   atomic.Int32
}

func newShop(t *testing.T, options runner.Options) *shop {
	t.Parallel()
	s := &shop{Gateway: New(t, rules)}
	Check(t, keyring.Of(s.Store).SetProfile(identity.DefaultTenant, "agent", action.Profile{Groups: []string{action.AttendedGroup}}))
	var err error
	s.client, err = toolset.NewClient(s.URL, toolset.ClientOptions{APIKey: s.Agent.Key})
	Check(t, err)
	s.runner = runner.New(s, "shop", options)
	return s
}

func (s *shop) Send(ctx context.Context, request toolset.Request) (toolset.Response, error) {
	if s.away.Load() {
		return toolset.Response{}, toolset.ErrUnreachable
	}
	response, err := s.client.Send(ctx, request)
	if err == nil && s.tamper != nil {
		err = s.tamper(request, &response)
	}
	return response, err
}

// tool wraps a function that counts its runs, and returns its arguments.
func (s *shop) tool(name string) runner.Func[order, order] {
	tool := runner.Tool[order]{Name: name, ReadOnly: name == "count", Summary: func(o order) string { return fmt.Sprint("Order ", o.ID) }}
	return runner.Wrap(s.runner, tool, func(_ context.Context, o order) (order, error) {
		s.runs.Add(1)
		return o, nil
	})
}

func (s *shop) note(ctx context.Context, run func(context.Context) (any, error)) (any, error) {
	return runner.Wrap(s.runner, runner.Tool[order]{Name: "note"}, func(ctx context.Context, _ order) (any, error) { return run(ctx) })(ctx, order{})
}

func (s *shop) newest(state action.State) *wire.Action {
	s.Agent.T.Helper()
	return s.Agent.Get(s.Agent.Do("GET", "/v1/actions?limit=1", nil).Text("actions.0.runId")).Action(state)
}

func (s *shop) approve(a *wire.Action) {
	s.Alice.Do("POST", "/v1/actions/"+a.RunID+"/approve", a.Binding()).Want(200)
}

func failsAs(t *testing.T, err error, kind runner.Kind, parts ...string) runner.Error {
	t.Helper()
	e, ok := errors.AsType[*runner.Error](err)
	Equal(t, fmt.Sprintf("%v being %s", err, kind), ok && e.Kind == kind, true)
	Contains(t, e.Error(), parts...)
	Lacks(t, e.Error(), "writ approve", "/approve", "console")
	return *e
}

func TestAFunctionRunsOnceForAnID(t *testing.T) {
	s := newShop(t, runner.Options{})
	ctx := runner.WithCall(t.Context(), runner.Call{ID: "call_1", Session: "chat"})
	got, err := s.tool("note")(ctx, order{ID: 1<<60 + 1, Hidden: "no rule saw this"})
	Check(t, err)
	Equal(t, "the result", got, order{ID: 1<<60 + 1})
	done := s.newest(action.Succeeded)
	Equal(t, "the record", done.Session+string(done.Result), `chat{"value":{"id":1152921504606846977}}`)

	_, err = s.tool("note")(ctx, got)
	Equal(t, "the action", failsAs(t, err, runner.AlreadyDone).RunID, done.RunID)
	_, err = s.tool("note")(ctx, order{ID: 2})
	failsAs(t, err, runner.Invalid, "new id")
	Equal(t, "runs", s.runs.Load(), 1)

	for _, name := range []string{"note", "note", "count"} {
		_, err = s.tool(name)(t.Context(), got)
		Check(t, err)
	}
	_, err = s.note(runner.WithCall(ctx, runner.Call{ID: "outer"}), func(ctx context.Context) (any, error) { return s.tool("note")(ctx, got) })
	Check(t, err)
	Equal(t, "runs without ids", s.runs.Load(), 5)
}

func TestNothingRunsWithoutAYes(t *testing.T) {
	s := newShop(t, runner.Options{Wait: -1})
	_, err := s.tool("purge")(t.Context(), order{})
	Equal(t, "the code", failsAs(t, err, runner.Refused, "purges").Code, "ACTION_POLICY_DENIED")

	_, err = s.tool("mail")(t.Context(), order{})
	failsAs(t, err, runner.Waiting, "same arguments")
	s.Alice.Post(s.newest(action.AwaitingApproval), "reject", `{"reason":"wrong order"}`).Action(action.Failed)
	_, err = s.tool("mail")(t.Context(), order{})
	failsAs(t, err, runner.Refused, "wrong order")

	_, err = runner.Wrap(s.runner, runner.Tool[map[string]any]{Name: "note"}, func(context.Context, map[string]any) (int32, error) {
		return s.runs.Add(1), nil
	})(t.Context(), map[string]any{"id": int64(1<<60 + 1)})
	failsAs(t, err, runner.Invalid, "would change them")

	s.Admin.Do("PUT", "/v1/actions/kill-switches/tool/note", `{"enabled":true}`).Want(200)
	_, err = s.tool("note")(t.Context(), order{})
	Equal(t, "the code", failsAs(t, err, runner.Refused).Code, "KILL_SWITCH_ACTIVE")

	for _, answer := range []toolset.Response{{Status: 200, Body: []byte("<html>")}, {Status: 200, Body: []byte("{}")}, {Status: 500, Body: []byte(`{"proceed":true}`)}} {
		s.tamper = func(_ toolset.Request, r *toolset.Response) error { *r = answer; return nil }
		_, err = s.tool("count")(t.Context(), order{})
		failsAs(t, err, runner.Unavailable)
	}
	s.away.Store(true)
	_, err = s.tool("count")(t.Context(), order{})
	failsAs(t, err, runner.Unavailable, "GATEWAY_UNREACHABLE")
	Equal(t, "runs", s.runs.Load(), 0)
}

func TestACallWaitsForItsApproval(t *testing.T) {
	s := newShop(t, runner.Options{})
	var lost atomic.Bool
	s.tamper = func(_ toolset.Request, r *toolset.Response) error {
		if bytes.Contains(r.Body, []byte(`"proceed"`)) && !lost.Swap(true) {
			return io.ErrUnexpectedEOF
		}
		return nil
	}
	done := make(chan error)
	go func() {
		_, err := s.tool("refund")(t.Context(), order{ID: 7})
		done <- err
	}()
	held := s.Alice.Held()
	Contains(t, s.Alice.Get(held.RunID).Body, "Order 7")
	Equal(t, "runs before the approval", s.runs.Load(), 0)
	s.approve(held)
	Check(t, <-done)
	Equal(t, "runs", s.runs.Load(), 1)
	s.newest(action.Succeeded)
}

func TestALateApprovalRunsTheApprovedSpelling(t *testing.T) {
	s := newShop(t, runner.Options{Wait: 20 * time.Millisecond})
	refund := runner.Wrap(s.runner, runner.Tool[json.RawMessage]{Name: "refund"}, func(_ context.Context, args json.RawMessage) (string, error) {
		return string(args), nil
	})
	_, err := refund(t.Context(), json.RawMessage(`{"a":1,"b":2}`))
	failsAs(t, err, runner.Waiting)
	s.approve(s.newest(action.AwaitingApproval))
	ran, err := refund(t.Context(), json.RawMessage(`{"b":2,"a":1.0}`))
	Check(t, err)
	Equal(t, "the arguments", ran, `{"a":1,"b":2}`)
}

func TestACallThatIsCancelledBeforeItRunsIsNotSent(t *testing.T) {
	s := newShop(t, runner.Options{})
	// The first is cancelled as it is allowed, and the second loses the answer that brings its approval.
	for _, name := range []string{"note", "refund"} {
		ctx, cancel := context.WithCancel(t.Context())
		s.tamper = func(_ toolset.Request, r *toolset.Response) error {
			if bytes.Contains(r.Body, []byte("AWAITING_APPROVAL")) {
				s.approve(s.newest(action.AwaitingApproval))
			} else if cancel(); bytes.Contains(r.Body, []byte(`"approved"`)) {
				return ctx.Err()
			}
			return nil
		}
		_, err := s.tool(name)(ctx, order{})
		failsAs(t, err, runner.Unavailable)
		Equal(t, "the cause", errors.Is(err, context.Canceled), true)
		Equal(t, "the code", s.newest(action.Failed).Error.Code, action.CodeNotSent)
	}
	Equal(t, "runs", s.runs.Load(), 0)
}

func TestThePersonConfirms(t *testing.T) {
	s := newShop(t, runner.Options{Confirm: func(_ context.Context, q runner.Question) (bool, error) {
		Contains(t, q.Reason, "mail")
		if q.Summary == "Order 3" {
			return true, errors.New("no terminal")
		}
		return q.Args == `{"id":1}`, nil
	}})
	_, err := s.tool("mail")(t.Context(), order{ID: 1})
	Check(t, err)
	Equal(t, "confirmed", s.newest(action.Succeeded).Confirmed, true)
	_, err = s.tool("mail")(t.Context(), order{ID: 2})
	failsAs(t, err, runner.Refused, "declined")
	Contains(t, s.newest(action.Failed).Error.Message, "declined")
	_, err = s.tool("mail")(t.Context(), order{ID: 3})
	failsAs(t, err, runner.Unavailable, "no terminal")
	Equal(t, "runs", s.runs.Load(), 1)
}

func TestOutcomesAreReportedTruthfully(t *testing.T) {
	s := newShop(t, runner.Options{})
	for _, definite := range []error{errors.New("no such order"), &fs.PathError{Op: "open", Path: "orders", Err: syscall.ENOENT}} {
		_, err := s.note(t.Context(), func(context.Context) (any, error) { return nil, definite })
		Equal(t, "the error", err, definite)
		Contains(t, s.newest(action.Failed).Error.Message, definite.Error())
	}

	for _, doubtful := range []error{
		context.DeadlineExceeded, context.Canceled, io.EOF, &net.OpError{Op: "read", Err: errors.New("down")},
		errors.New("the bank answered 503"), fmt.Errorf("half way: %w", runner.ErrUnknown),
	} {
		_, err := s.note(t.Context(), func(context.Context) (any, error) { return nil, doubtful })
		failsAs(t, err, runner.Unknown, "Do not repeat")
		Equal(t, "the cause", errors.Is(err, doubtful), true)
		s.newest(action.Escalated)
	}

	ctx, cancel := context.WithCancel(t.Context())
	_, err := s.note(ctx, func(context.Context) (any, error) { cancel(); return nil, errors.New("stopped") })
	failsAs(t, err, runner.Unknown)
	ctx, cancel = context.WithCancel(t.Context())
	_, err = s.note(ctx, func(context.Context) (any, error) { cancel(); return map[string]bool{"isError": true}, nil })
	Check(t, err)
	s.newest(action.Succeeded)

	for _, unrecordable := range []any{make(chan int), strings.Repeat("x", 2<<20), new(json.RawMessage(`{"a":1,"a":2}`))} {
		got, err := s.note(t.Context(), func(context.Context) (any, error) { return unrecordable, nil })
		Equal(t, "the function's own result", err == nil && got == unrecordable, true)
		Equal(t, "the record", string(s.newest(action.Succeeded).Result), `{"omitted":true}`)
	}

	defer func() {
		Equal(t, "the panic", recover(), "oops")
		s.newest(action.Escalated)
	}()
	_, _ = s.note(t.Context(), func(context.Context) (any, error) { panic("oops") })
}

func TestTheLeaseIsRenewed(t *testing.T) {
	s := newShop(t, runner.Options{})
	var renewals atomic.Int32
	s.tamper = func(request toolset.Request, r *toolset.Response) error {
		if r.Body = bytes.Replace(r.Body, []byte(`"lease":60000`), []byte(`"lease":30`), 1); r.Status == 200 && bytes.Contains(request.Body, []byte(`"running"`)) {
			renewals.Add(1)
		}
		return nil
	}
	_, err := s.note(t.Context(), func(context.Context) (any, error) {
		Eventually(t, "the lease is renewed twice", func() bool { return renewals.Load() >= 2 })
		return nil, nil
	})
	Check(t, err)
	s.newest(action.Succeeded)
}

func TestAResultOutlivesTheGatewaysAbsence(t *testing.T) {
	var log Buffer
	s := newShop(t, runner.Options{})
	leave := func(context.Context) (any, error) { s.away.Store(true); return "kept", nil }
	got, err := s.note(t.Context(), leave)
	Equal(t, "the result", err == nil && got == "kept", true)
	s.newest(action.Running)
	s.away.Store(false)
	Check(t, s.runner.Flush(t.Context()))
	Equal(t, "the record", string(s.newest(action.Succeeded).Result), `{"value":"kept"}`)

	s.runner = runner.New(s, "shop", runner.Options{ReportFor: time.Millisecond, Log: slog.New(slog.NewTextHandler(&log, nil))})
	got, err = s.note(t.Context(), leave)
	Equal(t, "the result", err == nil && got == "kept", true)
	Check(t, s.runner.Flush(t.Context()))
	Contains(t, log.String(), s.newest(action.Running).RunID)
}

// Package connector is the seam between the gateway and the systems that it changes.
//
// The HTTP connector and recipes for MCP tools need no code, so try those first. To add a kind of connector:
//
//  1. Implement [Connector] in a package beside githubconn, with an Operations method that gives each
//     operation's destination and schema.
//  2. Send writes through [sendonce], never through a client that retries. Put [action.Action.Marker] into the write.
//  3. Return a [Failure] only when the write is known not to have been applied, and [action.ErrAbsent] only
//     when the system says so. Any other error means that the outcome is unknown.
//  4. Keep in the plan all that the approval is for, and that a lookup or an undo needs. The plan is stored,
//     so it must hold no credential.
//  5. Add the kind to the package kinds, and a subject to the suite in e2e/suite_test.go.
package connector

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/sendonce"
)

// A Connector carries actions to one outside system. It is safe for concurrent
// use. It keeps its credentials out of every result, error and preview.
type Connector interface {
	// Validate checks an action's arguments and resolves them to a plan. It changes nothing.
	// The same action under the same configuration gives the same plan.
	// It may read the target, to pin in the plan what the approval is for: if the plan's
	// Spec differs at dispatch, the action needs a fresh approval.
	// Faulty arguments are an [invalid.Issues], an operation that it lacks is [NotOffered],
	// and a target that cannot be asked just now is [action.Unreachable].
	Validate(ctx context.Context, a *action.Action) (action.Plan, error)

	// Preview says what the action's plan would do. It changes nothing, and its errors are Validate's.
	// For an undo it reads the target. If that is no longer as the write left it, it sets the plan's Drift
	// and a.Since, so that a person can decide, or returns [action.Changed] if the undo cannot be made at all.
	// It is called when an action is proposed, and again just before one that has waited is sent.
	// It may note what it saw in a.Plan.Where, which is stored before the attempt, for Execute and Lookup.
	Preview(ctx context.Context, a *action.Action) (action.Preview, error)

	// Execute makes one attempt at the action's plan, and sends nothing once ctx is done.
	// A [*Failure] says that the write was not applied; after any other error that is unknown.
	// [action.ErrAccepted] adds that the system has taken it, to apply later.
	Execute(ctx context.Context, a *action.Action) (result jsontext.Value, err error)

	// Lookup asks the system whether it shows the write, and changes nothing.
	// It returns [action.ErrAbsent] if the system says that it does not, so far.
	Lookup(ctx context.Context, a *action.Action) (action.Finding, error)

	// Compensate plans the undo of an action that succeeded, from its stored plan and result.
	// With a nil patch it proposes one, and may leave the plan empty. It does no I/O; the plan runs through Execute.
	Compensate(forward *action.Action, patch jsontext.Value) (action.Undo, action.Plan, error)
}

// A Reader is a connector some of whose operations are ReadOnly. Validate sets ReadOnly in the plan of such a one,
// and Read then takes the place of Execute. Preview is called only for a read that is simulated, or becomes an action.
type Reader interface {
	// Read returns what the plan asks for, as any JSON value, and changes nothing. It stops when ctx is done.
	// The words of its error reach the caller. The gateway masks and counts the result; a large one is better counted
	// as it comes, through the package room.
	Read(ctx context.Context, a *action.Action) (jsontext.Value, error)
}

// A Rehearser is a connector that learns what a write would do by making it, in a transaction that it can roll back.
// The gateway calls it between Validate and the decision, and for a write only once that is in the log.
type Rehearser interface {
	// Rehearse completes a.Plan, and returns the connector that takes its place for this one try: for a write, a [Staged].
	// shown is the plan that an action which has waited was approved with. Its errors are those of Validate and Preview.
	Rehearse(ctx context.Context, a *action.Action, shown action.Plan, mayRead MayQuery) (Connector, error)
}

// MayQuery reports whether policy lets an action's proposer make a read of the given tables.
type MayQuery func(read action.Envelope, tables []string) bool

// A Staged connector holds one write that has been made but not committed, and so holds its locks. Execute commits it.
type Staged interface {
	Connector
	// Abandon rolls it back, unless Execute has been called, and returns the connector that has staged it.
	Abandon() Connector
}

// A Rereader is a connector that cannot tell from a plan alone how a write leaves its record.
type Rereader interface {
	// Left reads that, for an action that has just been given its outcome. It returns the zero value if no undo will need it.
	Left(ctx context.Context, done *action.Action) (action.Left, error)
}

// ErrNoUndo means that the operation has no undo.
var ErrNoUndo = errors.New("this operation has no undo")

// A Failure is an attempt that is known not to have been applied.
type Failure struct {
	// Sent is true if the system received the write and refused it.
	Sent  bool
	Cause *action.Error
	// Result is the refusal as the system worded it, if that is kept.
	Result jsontext.Value
}

func (f *Failure) Error() string { return f.Cause.Error() }

// NotSent reports an attempt that never left the gateway.
func NotSent(cause error) error {
	return &Failure{Cause: action.Errorf(action.CodeNotSent, "the write was not sent: %v", cause)}
}

// Answered returns what a status that is no success shows of a write, with the words that came with it.
func Answered(status int, words string) error {
	if sendonce.LeavesDoubt(status) || sendonce.TellsOfBreak(words) {
		return errors.New(words)
	}
	return Refusal(status, words)
}

// Refusal reports a status that is known to be the system's own refusal.
func Refusal(status int, words string) error {
	return &Failure{Sent: true, Cause: &action.Error{Code: action.CodeTargetRefused, Message: words, Details: map[string]int{"httpStatus": status}}}
}

// NotOffered says that there is no such operation, and what there is.
type NotOffered string

func (n NotOffered) Error() string { return string(n) }

// SpecOf reads a stored plan's spec.
func SpecOf[T any](a *action.Action) (spec T, err error) {
	if err := json.Unmarshal(a.Plan.Spec, &spec); err != nil {
		return spec, fmt.Errorf("read the stored plan: %w", err)
	}
	return spec, nil
}

// NoPatch is the patch of an undo that the configuration fixes in full.
var NoPatch = jsontext.Value("{}")

// CheckFixedUndo refuses a patch for such an undo: it would make the undo a free write.
func CheckFixedUndo(hasUndo bool, patch jsontext.Value) error {
	if !hasUndo {
		return ErrNoUndo
	}
	if patch != nil && !bytes.Equal(patch, NoPatch) {
		return invalid.Errorf("compensationPatch", "must be {}: this undo takes no arguments")
	}
	return nil
}

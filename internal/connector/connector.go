// Package connector is the seam between the gateway and the systems that it changes.
package connector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/invalid"
)

// A Connector carries actions to one outside system. It is safe for concurrent
// use. It keeps its credentials out of every result, error and preview.
type Connector interface {
	// Validate checks an action's arguments and resolves them to a plan. It changes nothing.
	// The same action under the same configuration gives the same plan.
	// It may read the target, to pin in the plan what the approval is for: if the plan's
	// Spec differs at dispatch, the action needs a fresh approval.
	// Faulty arguments are an [invalid.Issues], an operation that it lacks is [NotOffered],
	// and a target that cannot be asked just now is [Unavailable].
	Validate(ctx context.Context, a *action.Action) (action.Plan, error)

	// Preview says what the action's plan would do. It changes nothing, and its errors are Validate's.
	// For an undo it checks that the target is still as the write left it, and otherwise returns [Changed].
	// It is called when an action is proposed, and again just before one that has waited is sent.
	// It may note what it saw in a.Plan.Where, which is stored before the attempt, for Execute and Lookup.
	Preview(ctx context.Context, a *action.Action) (action.Preview, error)

	// Execute makes one attempt at the action's plan, and sends nothing once ctx is done.
	// A [*Failure] says that the write was not applied; after any other error that is unknown.
	Execute(ctx context.Context, a *action.Action) (result jsontext.Value, err error)

	// Lookup asks the system whether the write was applied, and changes nothing.
	// It returns [ErrAbsent] if the system says that it was not, so far.
	Lookup(ctx context.Context, a *action.Action) (result jsontext.Value, err error)

	// Compensate plans the undo of an action that succeeded, from its stored plan and result.
	// With a nil patch it proposes one, and may leave the plan empty. It does no I/O; the plan runs through Execute.
	Compensate(forward *action.Action, patch jsontext.Value) (action.Undo, action.Plan, error)
}

var (
	// ErrAbsent is a lookup's answer that the write has not been applied.
	ErrAbsent = errors.New("the write was not found")
	// ErrNoUndo means that the operation has no undo.
	ErrNoUndo = errors.New("this operation has no undo")
)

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

// Unavailable reports a target that cannot be asked just now. An approved action is tried again later.
func Unavailable(target string, cause error) error {
	return action.Errorf(action.CodeServerUnavailable, "%s cannot be reached: %v", target, cause)
}

// Changed reports a target that is no longer as an undo, or an approval, takes it to be.
// From Execute it must be the Cause of a [Failure].
func Changed(format string, args ...any) *action.Error {
	return action.Errorf(action.CodeTargetChanged, format, args...)
}

// ErrUnreadable marks an undo's check that could not read the record, as a server that has been given other roots cannot.
var ErrUnreadable = errors.New("the record could not be read")

// Unreadable is [Changed] for such a check.
func Unreadable(cause error) error {
	return errors.Join(ErrUnreadable, Changed("the target can no longer be read as the write left it: %v", cause))
}

// maxDiffBytes is more than anyone reads. The arguments are there in full.
const maxDiffBytes = 64 << 10

// Diff returns a preview's diff of a text, or "" if it does not change.
func Diff(name, before, after string) string {
	return clip.Text(strings.ToValidUTF8(udiff.Unified(name, name, before, after), "\uFFFD"), maxDiffBytes)
}

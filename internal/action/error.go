package action

import (
	"fmt"
	"strconv"
	"time"
)

// An Error is a refusal of a request, or the reason that an action failed.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Details any    `json:"details,omitzero"`
	// RetryAfter is set by [TryLater], as the value of that header.
	RetryAfter string `json:"-"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// TryLater returns a limit's refusal, which asks for a pause of whole seconds.
func TryLater(code Code, pause time.Duration, format string, args ...any) *Error {
	seconds := strconv.FormatInt(max(1, int64((pause+time.Second-1)/time.Second)), 10)
	return &Error{Code: code, Message: fmt.Sprintf(format, args...) + "; try again in " + seconds + " s", RetryAfter: seconds}
}

// A Code is the stable name of an Error.
type Code string

// Refusals of a request.
const (
	CodeUnauthenticated      Code = "AUTHENTICATION_REQUIRED"
	CodeTenantMismatch       Code = "TENANT_MISMATCH"
	CodeScopeRequired        Code = "SCOPE_REQUIRED"
	CodeApprovalForbidden    Code = "ACTION_APPROVAL_FORBIDDEN"
	CodeReconcileForbidden   Code = "ACTION_RECONCILE_FORBIDDEN"
	CodeKillForbidden        Code = "KILL_SWITCH_FORBIDDEN"
	CodeSignatureRequired    Code = "APPROVAL_SIGNATURE_REQUIRED"
	CodeSignatureInvalid     Code = "APPROVAL_SIGNATURE_INVALID"
	CodeInvalidRequest       Code = "INVALID_REQUEST"
	CodeTooLarge             Code = "REQUEST_TOO_LARGE"
	CodeNoRoute              Code = "ROUTE_NOT_FOUND"
	CodeWrongMethod          Code = "METHOD_NOT_ALLOWED"
	CodeNotFound             Code = "ACTION_NOT_FOUND"
	CodeKeyConflict          Code = "IDEMPOTENCY_KEY_CONFLICT"
	CodeApprovalNotRequired  Code = "ACTION_APPROVAL_NOT_REQUIRED"
	CodeDigestMismatch       Code = "ACTION_DIGEST_MISMATCH"
	CodeBindingMismatch      Code = "APPROVAL_BINDING_MISMATCH"
	CodeAlreadyReviewed      Code = "ACTION_ALREADY_REVIEWED"
	CodeNotResolvable        Code = "ACTION_NOT_RESOLVABLE"
	CodeNothingToReconcile   Code = "NO_RECONCILABLE_EFFECT"
	CodeEscalated            Code = "RECONCILIATION_ESCALATED"
	CodeForwardNotFound      Code = "FORWARD_EFFECT_NOT_FOUND"
	CodeForwardMismatch      Code = "FORWARD_RECEIPT_MISMATCH"
	CodeForwardInvalid       Code = "FORWARD_EFFECT_INVALID"
	CodeUndoDenied           Code = "POLICY_DENIED"
	CodeAuthorizationMissing Code = "COMPENSATION_AUTHORIZATION_NOT_FOUND"
	CodeAuthorizationExpired Code = "AUTHORIZATION_EXPIRED"
	CodeEvidenceNotReady     Code = "EVIDENCE_NOT_READY"
	CodeEvidenceInvalid      Code = "EVIDENCE_INVALID"
	CodeCursorPastEnd        Code = "CURSOR_PAST_END"
	CodeInvalidKillScope     Code = "INVALID_SCOPE"
	CodeForeignKillSwitch    Code = "INVALID_TENANT_KILL_SWITCH"
	CodeToolWithheld         Code = "TOOL_WITHHELD"
	CodeToolUnknown          Code = "TOOL_UNKNOWN"
	CodeChangeNotFound       Code = "TOOL_CHANGE_NOT_FOUND"
	CodeServerNotFound       Code = "SERVER_NOT_FOUND"
	CodeServerUnavailable    Code = "SERVER_UNAVAILABLE"
	CodeAccountNotFound      Code = "ACCOUNT_NOT_FOUND"
	CodeSessionNotFound      Code = "SESSION_NOT_FOUND"
	CodeNotClaimed           Code = "CLAIM_NOT_HELD"
	CodeOriginForbidden      Code = "ORIGIN_FORBIDDEN"
	CodeGrantNotFound        Code = "GRANT_NOT_FOUND"
	CodeGrantForbidden       Code = "GRANT_FORBIDDEN"
	CodeReadHeld             Code = "READ_NEEDS_APPROVAL"
	CodeUnavailable          Code = "KERNEL_UNAVAILABLE"
)

// Refusals by a limit. Nothing was done, and the same request can be made again later.
const (
	CodeRateLimited     Code = "RATE_LIMITED"
	CodeTooManyInFlight Code = "TOO_MANY_IN_FLIGHT"
	CodeTooManyWaiting  Code = "TOO_MANY_WAITING"
	CodeBusy            Code = "GATEWAY_BUSY"
)

// LimitCodes lists the refusals by a limit.
var LimitCodes = []Code{CodeRateLimited, CodeTooManyInFlight, CodeTooManyWaiting, CodeBusy}

// IsTransient reports whether a refusal says nothing about the request, only that the gateway cannot take it just now.
func (c Code) IsTransient() bool {
	return c == CodeUnavailable || c == CodeRateLimited || c == CodeTooManyInFlight || c == CodeBusy
}

// Reasons that an action failed or is in doubt. The first three also refuse requests.
const (
	CodeDenied        Code = "ACTION_POLICY_DENIED"
	CodeKillSwitch    Code = "KILL_SWITCH_ACTIVE"
	CodeExpired       Code = "ACTION_EXPIRED"
	CodeRejected      Code = "ACTION_REJECTED"
	CodeWithdrawn     Code = "ACTION_WITHDRAWN"
	CodeNotSent       Code = "NOT_SENT"
	CodeTargetRefused Code = "ADAPTER_HTTP_ERROR"
	CodeRolledBack    Code = "ROLLED_BACK"
	// CodeToolError is an isError result, and CodeServerError a JSON-RPC error. The action's result holds it.
	CodeToolError     Code = "TOOL_ERROR"
	CodeServerError   Code = "SERVER_ERROR"
	CodeInputNotGiven Code = "INPUT_NOT_GIVEN"
	// CodeTargetChanged also refuses a request for an undo.
	CodeTargetChanged  Code = "TARGET_CHANGED"
	CodeAlreadyUndone  Code = "ALREADY_UNDONE"
	CodeNotApplied     Code = "CONFIRMED_NOT_APPLIED"
	CodeResolvedFailed Code = "RESOLVED_NOT_APPLIED"
	CodeOutcomeUnknown Code = "OUTCOME_UNKNOWN"
	// CodeReadFailed is any failure of a connector's read. It also answers a read that has no action.
	CodeReadFailed Code = "READ_FAILED"
	// CodeAlreadyDone answers a call that repeats a write whose result can no longer stand for it.
	CodeAlreadyDone Code = "ALREADY_DONE"
)

package githubconn

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/sendonce"
)

// These codes are Praetor's.
const (
	codeMultiMarker    action.Code = "GITHUB_MULTI_MARKER"
	codeConflict       action.Code = "GITHUB_IDEMPOTENCY_CONFLICT"
	codePagination     action.Code = "GITHUB_PAGINATION_INVALID"
	codeActorMismatch  action.Code = "GITHUB_ACTOR_MISMATCH"
	codeMerged         action.Code = "GITHUB_COMPENSATE_MERGED"
	codeMarkerMismatch action.Code = "GITHUB_COMPENSATE_MARKER_MISMATCH"
)

// changedBecause is [action.Changed], with Praetor's name for the reason.
func changedBecause(reason action.Code, message string) *action.Error {
	err := action.Changed("%s (%s)", message, reason)
	err.Details = map[string]action.Code{"reason": reason}
	return err
}

// errUnreadable is a 2xx reply that lacks what GitHub always sends, as a proxy's might.
var errUnreadable = errors.New("the reply is not what GitHub's API sends")

// A statusError is a reply that is not a success.
type statusError struct {
	status  int
	message string
	// rateLimited is true if GitHub itself says so. A proxy may answer 429 after passing a write on.
	rateLimited bool
}

func (e *statusError) Error() string {
	return fmt.Sprintf("GitHub answered HTTP %d: %s", e.status, e.message)
}

func hasStatus(err error, statuses ...int) bool {
	reply, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(statuses, reply.status)
}

// isMissing reports whether what was read is not at that address, as far as this account can see.
func isMissing(err error) bool {
	return hasStatus(err, http.StatusNotFound, http.StatusGone, http.StatusMovedPermanently)
}

// planningError words an error of Validate or Preview. What is not the proposal's fault may pass.
func planningError(err error) error {
	_, faulty := errors.AsType[invalid.Issues](err)
	if _, coded := errors.AsType[*action.Error](err); err == nil || faulty || coded {
		return err
	}
	return action.Unreachable("GitHub", err)
}

// unsentError words an error that came before the write.
func unsentError(err error) error {
	if cause, coded := errors.AsType[*action.Error](err); coded {
		return &connector.Failure{Cause: cause}
	}
	return connector.NotSent(err)
}

// sendError says what an error of the write itself shows.
func sendError(err error) error {
	if errors.Is(err, sendonce.ErrNotSent) {
		return connector.NotSent(err)
	}
	if cause, coded := errors.AsType[*action.Error](err); coded {
		return &connector.Failure{Sent: true, Cause: cause}
	}
	if reply, ok := errors.AsType[*statusError](err); ok && reply.rateLimited {
		return connector.Refusal(reply.status, reply.Error())
	} else if ok {
		return connector.Answered(reply.status, reply.Error())
	}
	return err
}

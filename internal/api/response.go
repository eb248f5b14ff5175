package api

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/x/invalid"
)

// A refusal that is not listed here is a conflict.
var statuses = map[action.Code]int{
	action.CodeInvalidRequest:       http.StatusBadRequest,
	action.CodeInvalidKillScope:     http.StatusBadRequest,
	action.CodeForeignKillSwitch:    http.StatusBadRequest,
	action.CodeUnauthenticated:      http.StatusUnauthorized,
	action.CodeTenantMismatch:       http.StatusForbidden,
	action.CodeScopeRequired:        http.StatusForbidden,
	action.CodeApprovalForbidden:    http.StatusForbidden,
	action.CodeReconcileForbidden:   http.StatusForbidden,
	action.CodeKillForbidden:        http.StatusForbidden,
	action.CodeSignatureRequired:    http.StatusForbidden,
	action.CodeSignatureInvalid:     http.StatusForbidden,
	action.CodeKillSwitch:           http.StatusForbidden,
	action.CodeOriginForbidden:      http.StatusForbidden,
	action.CodeDenied:               http.StatusForbidden,
	action.CodeToolWithheld:         http.StatusForbidden,
	action.CodeGrantForbidden:       http.StatusForbidden,
	action.CodeReadHeld:             http.StatusForbidden,
	action.CodeReadFailed:           http.StatusBadGateway,
	action.CodeGrantNotFound:        http.StatusNotFound,
	action.CodeServerNotFound:       http.StatusNotFound,
	action.CodeAccountNotFound:      http.StatusNotFound,
	action.CodeSessionNotFound:      http.StatusNotFound,
	action.CodeChangeNotFound:       http.StatusNotFound,
	action.CodeServerUnavailable:    http.StatusServiceUnavailable,
	action.CodeNoRoute:              http.StatusNotFound,
	action.CodeNotFound:             http.StatusNotFound,
	action.CodeForwardNotFound:      http.StatusNotFound,
	action.CodeAuthorizationMissing: http.StatusNotFound,
	action.CodeWrongMethod:          http.StatusMethodNotAllowed,
	action.CodeTooLarge:             http.StatusRequestEntityTooLarge,
	action.CodeRateLimited:          http.StatusTooManyRequests,
	action.CodeTooManyInFlight:      http.StatusTooManyRequests,
	action.CodeTooManyWaiting:       http.StatusTooManyRequests,
	action.CodeBusy:                 http.StatusServiceUnavailable,
	action.CodeEvidenceNotReady:     http.StatusServiceUnavailable,
	action.CodeEvidenceInvalid:      http.StatusServiceUnavailable,
	action.CodeUnavailable:          http.StatusServiceUnavailable,
}

// fail is the one place where an error becomes a status.
func (a *API) fail(w http.ResponseWriter, r *http.Request, err error) {
	refusal, ok := errors.AsType[*action.Error](err)
	if issues, faulty := errors.AsType[invalid.Issues](err); faulty {
		refusal = &action.Error{Code: action.CodeInvalidRequest, Message: issues.Error(), Details: issues}
	} else if !ok {
		a.log.Error("cannot serve a request", "route", r.Pattern, "error", err)
		refusal = action.Errorf(action.CodeUnavailable, "the gateway cannot serve this now, and its log says why. It is safe to repeat the request unchanged")
		refusal.RetryAfter = "1"
	}
	if refusal.RetryAfter != "" {
		w.Header().Set("Retry-After", refusal.RetryAfter)
	}
	if refusal.Code == action.CodeUnauthenticated {
		a.challenge(w, r)
	}
	a.write(w, cmp.Or(statuses[refusal.Code], http.StatusConflict), wire.Reply{Error: refusal.Masked(a.gateway.Masker())})
}

// An error may quote bytes that the caller sent. Arguments and results were checked for repeated names when they came.
var answerForm = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

func (a *API) write(w http.ResponseWriter, status int, body any) {
	if body == nil {
		w.WriteHeader(status)
		return
	}
	encoded, err := json.Marshal(body, answerForm)
	if err != nil {
		a.log.Error("cannot encode a response", "error", err)
		http.Error(w, "the gateway cannot encode its answer", http.StatusInternalServerError)
		return
	}
	writeRaw(w, status, encoded)
}

func writeRaw(w http.ResponseWriter, status int, encoded []byte) {
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(encoded)+1))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(encoded, '\n')) // the caller may have gone
}

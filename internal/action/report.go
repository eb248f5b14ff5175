package action

import (
	"github.com/go-json-experiment/json/jsontext"
)

// What a runner can report.
const (
	// ReportRunning renews the lease.
	ReportRunning = "running"
	// ReportResult carries the server's result, which may be an isError one.
	ReportResult = "result"
	// ReportError carries the server's JSON-RPC error.
	ReportError = "error"
	// ReportInputRequired carries the digest of the request state.
	ReportInputRequired = "input_required"
	ReportNotSent       = "not_sent"
	ReportUnknown       = "unknown"
)

// A Report is a runner's word on a call that it claimed.
type Report struct {
	Claim string `json:"claim"`
	// NextClaim is the secret for an errand that the gateway gives in answer.
	NextClaim    string         `json:"nextClaim,omitzero"`
	Outcome      string         `json:"outcome"`
	Result       jsontext.Value `json:"result,omitzero"`
	Message      string         `json:"message,omitzero"`
	RequestState string         `json:"requestState,omitzero"`
	// RunID and Position are those of the errand, in the report of a read that a ruling has asked for.
	RunID    string `json:"runId,omitzero"`
	Position int64  `json:"position,omitzero"`
}

// Validate checks the report's form.
func (r *Report) Validate() error {
	var check Checker
	check.Identifier("claim", r.Claim, 16, 128)
	check.Identifier("nextClaim", r.NextClaim, 0, 128)
	check.Identifier("runId", r.RunID, 0, 128)
	check.Length("message", r.Message, 0, MaxReasonLength)
	switch r.Outcome {
	case ReportResult, ReportError:
		check.Object("result", &r.Result)
	case ReportInputRequired:
		check.Digest("requestState", r.RequestState)
	default:
		check.That("outcome", r.Outcome == ReportRunning || r.Outcome == ReportNotSent || r.Outcome == ReportUnknown, "is not one that a runner reports")
	}
	return check.Err()
}

// An Errand is a tool call that the gateway asks a runner to make and report: a lookup, or an approved undo.
type Errand struct {
	RunID string         `json:"runId,omitzero"`
	Tool  string         `json:"tool"`
	Args  jsontext.Value `json:"args"`
	Lease Duration       `json:"lease"`
	// Position is where the log stood when a reading was asked for. The report repeats it.
	Position int64 `json:"position,omitzero"`
	// IsLookup is true if the call only reads.
	IsLookup bool `json:"isLookup,omitzero"`
}

// HasErrand reports whether a runner that polls would be given work on the action.
func (a *Action) HasErrand() bool {
	return a.Lookup.Wanted || a.State == Admitted && a.Trigger == OnPoll
}

package action

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/receipt"
)

// The effect types of what passes through the relay.
const (
	ToolCall     = "mcp.tool.call"
	ResourceRead = "mcp.resource.read"
	PromptGet    = "mcp.prompt.get"
)

// ServerScheme starts the destination of an MCP server.
const ServerScheme = "mcp://"

// A Server is an MCP server: its name, and what it points at.
type Server struct {
	Name string `json:"name"`
	// ID is a digest of the name and the URL, or the command, arguments and directory.
	ID string `json:"id"`
	// Roots is a digest of the roots that its host has given it, if any.
	Roots string `json:"roots,omitzero"`
	// Where says the same for a person, without secrets.
	Where string `json:"where"`
	// Product is what the server calls itself. It selects the shipped recipes.
	Product string `json:"product,omitzero"`
}

// Check checks the server's form.
func (s Server) Check(check *Checker) {
	check.Length("server.name", s.Name, 1, 128)
	check.Digest("server.id", s.ID)
	check.Length("server.roots", s.Roots, 0, 64)
	check.Length("server.product", s.Product, 0, 128)
	check.Length("server.where", s.Where, 1, 2000)
}

// A Call is what an action has more if it came as a tool call, with no key. If it has a
// Server, the relay runs it: it claims the one attempt under a lease, and reports the outcome.
type Call struct {
	Server Server `json:"server"`
	// Definition is the digest of the tool's definition.
	Definition string `json:"definition,omitzero"`
	// Wrapped is true if the runner is outside the gateway, so that the outcome is its word.
	Wrapped bool `json:"wrapped,omitzero"`
	// Fingerprint is the same for identical calls. It is empty for an undo.
	Fingerprint string `json:"fingerprint,omitzero"`
	// Claim is the secret of the runner that has the attempt. It is dropped once the runner has reported.
	Claim string `json:"claim,omitzero"`
	// Delivered says that the outcome has reached a host, so that an identical call is a new one.
	Delivered bool `json:"delivered,omitzero"`

	// AwaitsInput is the digest of the request state of an input_required result that has not been answered.
	AwaitsInput string `json:"awaitsInput,omitzero"`
	// Answer is the digest of the input that the newest round carried.
	Answer string `json:"answer,omitzero"`

	// Reading is the runner's report of a read that the recipe asks for before the attempt. It is not stored.
	Reading *Report `json:"-"`

	// LookupWanted offers a lookup to a runner, and LookupClaim and LookupAt say who took the newest, and when.
	LookupWanted bool   `json:"lookupWanted,omitzero"`
	LookupClaim  string `json:"lookupClaim,omitzero"`
	LookupAt     Time   `json:"lookupAt,omitzero"`
}

// IsRelayed reports whether a runner makes the action's attempt.
func (a *Action) IsRelayed() bool { return a.Call.Server.ID != "" }

// StartsOnCall reports whether the action starts only when a runner asks for it.
func (a *Action) StartsOnCall() bool { return a.IsRelayed() || a.Call.Fingerprint != "" }

// WaitsForRunner reports whether the action may run, and will once a runner asks.
func (a *Action) WaitsForRunner() bool { return a.State == Admitted && a.StartsOnCall() }

// HasErrand reports whether a runner that polls would be given work on the action.
func (a *Action) HasErrand() bool {
	return a.Call.LookupWanted || a.WaitsForRunner() && a.IsCompensation()
}

// RunnerKey is the same for a runner and for the actions whose errands it may take.
func (s Server) RunnerKey() string { return s.ID + s.Roots }

// JoinWindow is how long an outcome that has reached no host is kept for an identical call.
const JoinWindow = 10 * Minute

// Joinable reports whether an identical call is still this action.
func (a *Action) Joinable(now Time) bool {
	return !a.State.Settled() || !a.Call.Delivered && now < a.UpdatedAt.Add(JoinWindow)
}

// A CallRequest asks the gateway about one relayed call. It has no idempotency key.
type CallRequest struct {
	// Server is set for a server's tool. Destination is set in its place for a connector's operation, which the gateway runs.
	Server      Server         `json:"server,omitzero"`
	Destination string         `json:"destination,omitzero"`
	EffectType  string         `json:"effectType"`
	Tool        string         `json:"tool"`
	Definition  string         `json:"definition,omitzero"`
	Args        jsontext.Value `json:"args"`
	// Host is the name that the MCP host gives itself.
	Host string `json:"host"`
	// Claim is a secret that the runner makes up. With the same one, the request can be repeated.
	Claim string `json:"claim"`
	// RunID names the action that this call has been waiting for, if it has.
	RunID string `json:"runId,omitzero"`
	// Reading reports the read that an earlier ruling asked for.
	Reading *Report `json:"reading,omitzero"`
	// Answer and RequestState are digests, if the call answers an input_required result.
	Answer       string `json:"answer,omitzero"`
	RequestState string `json:"requestState,omitzero"`
	// UpdatesTask says that the call has been made, and that the host has input for its task. Only kill switches are asked.
	UpdatesTask bool `json:"updatesTask,omitzero"`
}

// Validate checks what the request has beside an envelope.
func (r *CallRequest) Validate() error {
	var check Checker
	check.That("server", r.Destination == "" || r.Server == Server{}, "cannot go with a destination")
	check.That("destination", !strings.HasPrefix(r.Destination, ServerScheme), "must be a connector's; an MCP server is named by server")
	check.That("effectType", r.Destination != "" || r.EffectType == ToolCall || r.EffectType == ResourceRead || r.EffectType == PromptGet, "is not one that the relay makes")
	check.That("updatesTask", r.Destination == "" || !r.UpdatesTask, "cannot go with a destination")
	check.Identifier("claim", r.Claim, 16, 128)
	check.Identifier("runId", r.RunID, 0, 128)
	check.Identifier("definition", r.Definition, 0, 64)
	check.Identifier("answer", r.Answer, 0, 64)
	check.Identifier("requestState", r.RequestState, 0, 64)
	if r.Reading != nil && check.Err() == nil {
		return invalid.Under(r.Reading.Validate(), "reading")
	}
	return check.Err()
}

// A Ruling answers a [CallRequest].
type Ruling struct {
	// Read asks the runner to make a read, and to ask again with its report. Nothing has been decided.
	Read *Errand `json:"read,omitzero"`
	// Proceed tells the runner to make the call. With a RunID it has the claim, and must report.
	Proceed bool   `json:"proceed,omitzero"`
	RunID   string `json:"runId,omitzero"`
	// Args, if set, are what was approved, and must be sent in place of the call's own spelling of them.
	Args jsontext.Value `json:"args,omitzero"`
	// Lease is how long the claim lasts unless the runner reports that it is still running.
	Lease Duration `json:"lease,omitzero"`
	// Approved says that the claim rests on a person's approval, and not on policy alone.
	Approved bool `json:"approved,omitzero"`
	// Rehearsal is the digest of the [Rehearsal] that was granted, if the plan has one.
	Rehearsal string `json:"rehearsal,omitzero"`

	// Joined says that the call repeats an earlier one. The rest says where that, or this one, stands.
	Joined    bool           `json:"joined,omitzero"`
	State     State          `json:"state,omitzero"`
	Reason    string         `json:"reason,omitzero"`
	ExpiresAt Time           `json:"expiresAt,omitzero"`
	Basis     receipt.Basis  `json:"basis,omitzero"`
	Result    jsontext.Value `json:"result,omitzero"`
	Error     *Error         `json:"error,omitzero"`
}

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
}

// Validate checks the report's form.
func (r *Report) Validate() error {
	var check Checker
	check.Identifier("claim", r.Claim, 16, 128)
	check.Identifier("nextClaim", r.NextClaim, 0, 128)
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
	// IsLookup is true if the call only reads.
	IsLookup bool `json:"isLookup,omitzero"`
}

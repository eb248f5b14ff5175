package action

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/receipt"
)

// The effect types of what passes through the relay.
const (
	ToolCall     = "mcp.tool.call"
	ResourceRead = "mcp.resource.read"
	PromptGet    = "mcp.prompt.get"
)

// UnknownTool stands for that of a task which began before its relay did.
const UnknownTool = "tasks/update"

// A Call holds the fields that only a tool call has.
type Call struct {
	// Fingerprint is the same for identical calls: those of one principal, server name, tool and arguments.
	Fingerprint string `json:"fingerprint"`
	// Definition is the digest of a pinned tool's definition.
	Definition string `json:"definition"`
	Paths      Paths  `json:"paths"`
	// Reads is the word of a runner that has the tool itself, that the call changes nothing. With a connector's operation, it refuses a write.
	Reads bool `json:"reads"`
	// Reach and Summary are those of a [ToolUse].
	Reach   *Reach `json:"reach"`
	Summary string `json:"summary"`
	// Doubles lists the identical writes that it follows in spite of a warning.
	Doubles []string `json:"doubles"`
}

// FingerprintWith returns that of the action's call, if its arguments had the given digest.
func (a *Action) FingerprintWith(argsDigest string) string {
	return Sum(a.Tenant, a.Proposer, a.Envelope.EffectType, a.Envelope.Destination, a.Envelope.Tool, argsDigest)[:40]
}

// A Round is where a call stands whose server asks for more input.
type Round struct {
	// AwaitsInput is the digest of the request state of an input_required result that has not been answered.
	AwaitsInput string `json:"awaitsInput"`
	// Answer is the digest of the input that the newest round carried.
	Answer string `json:"answer"`
}

// WaitsForRunner reports whether the action may run, and will once a call or a runner comes for it.
func (a *Action) WaitsForRunner() bool { return a.State == Admitted && a.Trigger != OnSchedule }

// A CallRequest asks the gateway about one tool call. It has no idempotency key.
type CallRequest struct {
	// Target is set if the relay makes the call. Destination is set in its place for a connector's operation, which the gateway runs.
	Target      Target         `json:"target,omitzero"`
	Destination string         `json:"destination,omitzero"`
	EffectType  string         `json:"effectType"`
	Tool        string         `json:"tool"`
	Args        jsontext.Value `json:"args"`
	// Definition, Paths and Reads are those of a [Call].
	Definition string `json:"definition,omitzero"`
	Paths      Paths  `json:"paths,omitzero"`
	Reads      bool   `json:"reads,omitzero"`

	Session string `json:"session"`
	Host    string `json:"host"`
	Project string `json:"project,omitzero"`
	// ID is the same for every request about one call of the host's, and Wait is how much longer that call waits.
	ID   string   `json:"id"`
	Wait Duration `json:"wait,omitzero"`
	// Claim is a secret that the runner makes up. With the same one, the request can be repeated.
	Claim string `json:"claim"`
	// RunID names the action that this call has been waiting for, if it has.
	RunID string `json:"runId,omitzero"`
	// Twin names the action of an identical call that was open in the session when this one came.
	Twin string `json:"twin,omitzero"`
	// Previous is what the session's last identical call was told, in case the gateway has not heard.
	Previous *Delivery `json:"previous,omitzero"`
	// Unchecked says that the server has not been asked about the tool. The call can then get an outcome, and start nothing.
	Unchecked bool `json:"unchecked,omitzero"`

	// Dialog says that the relay can put a [Question] to the person at its host, and Reply is what they have said to one.
	Dialog bool  `json:"dialog,omitzero"`
	Reply  Reply `json:"reply,omitzero"`

	// Readings are those that rulings have asked for: of what the call would replace, and of earlier writes.
	Readings Readings `json:"readings,omitempty"`
	// Answer and RequestState are digests, if the call answers an input_required result.
	Answer       string `json:"answer,omitzero"`
	RequestState string `json:"requestState,omitzero"`
	// UpdatesTask says that the call has been made, and that the host has input for its task. Only kill switches are asked.
	UpdatesTask bool `json:"updatesTask,omitzero"`
}

// Validate checks what the request has beside an envelope and a target.
func (r *CallRequest) Validate() error {
	var check Checker
	check.That("target", r.Destination == "" || r.Target.ID == "", "cannot go with a destination")
	check.That("destination", !strings.HasPrefix(r.Destination, ServerScheme), "must be a connector's; an MCP server is named by target")
	check.That("effectType", r.Destination != "" || r.EffectType == ToolCall || r.EffectType == ResourceRead || r.EffectType == PromptGet, "is not one that the relay makes")
	check.That("updatesTask", r.Destination == "" || !r.UpdatesTask, "cannot go with a destination")
	check.That("paths", r.Paths == NoPaths || r.Paths == AbsolutePaths || r.Paths == RelativePaths, "must be absolute or relative")
	check.That("wait", r.Wait >= 0 && r.Wait <= 365*24*Hour, "must be from 0 to a year")
	check.Identifier("session", r.Session, 1, 128)
	check.Length("project", r.Project, 0, 4096)
	check.Identifier("id", r.ID, 1, 64)
	check.Identifier("claim", r.Claim, 16, 128)
	check.Identifier("runId", r.RunID, 0, 128)
	check.Identifier("twin", r.Twin, 0, 128)
	check.Identifier("definition", r.Definition, 0, 64)
	check.Identifier("answer", r.Answer, 0, 64)
	check.Identifier("requestState", r.RequestState, 0, 64)
	check.Identifier("reply.question", r.Reply.Question, 0, 64)
	faults := []error{check.Err(), r.Readings.validate()}
	if r.Previous != nil {
		faults = append(faults, invalid.Under(r.Previous.Validate(), "previous"))
	}
	return cmp.Or(faults...)
}

// A Ruling answers a [CallRequest].
type Ruling struct {
	// Read asks the runner to make a read, and to ask again with its reading. Nothing has been decided.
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
	// Confirm says that the claim rests on the yes of the person at the runner's side. Unless it has brought that, it must get it first. Reason says why.
	Confirm bool `json:"confirm,omitzero"`
	// Question is set while the action waits for a yes that the call's host can ask for.
	Question *Question `json:"question,omitzero"`
	// Rehearsal is that of the [Plan].
	Rehearsal string `json:"rehearsal,omitzero"`

	// Mask is for all that the relay passes to its host.
	Mask secret.Rules `json:"mask"`

	// Repeat says that the action is another call's.
	Repeat bool `json:"repeat,omitzero"`
	// Stale says why a success may no longer hold, or where else a write without an outcome was sent.
	Stale string `json:"stale,omitzero"`
	// Repeatable is that of the [Plan]. The rest says where the action stands.
	Repeatable bool           `json:"repeatable,omitzero"`
	State      State          `json:"state,omitzero"`
	Reason     string         `json:"reason,omitzero"`
	SentAt     Time           `json:"sentAt,omitzero"`
	ExpiresAt  Time           `json:"expiresAt,omitzero"`
	Basis      receipt.Basis  `json:"basis,omitzero"`
	Result     jsontext.Value `json:"result,omitzero"`
	Error      *Error         `json:"error,omitzero"`
}

// A Delivery says what a call has been told of its action.
type Delivery struct {
	RunID   string `json:"runId"`
	Session string `json:"session"`
	Call    string `json:"call"`
	Told    Told   `json:"told,omitzero"`
	// Open says that the call still waits. It answers a ping.
	Open bool `json:"open,omitzero"`
	// Asks says that the call was answered with a [Question], and so its host's dialog outlasts it.
	Asks bool `json:"asks,omitzero"`
}

// Validate checks the delivery's form.
func (d *Delivery) Validate() error {
	var check Checker
	check.Identifier("runId", d.RunID, 1, 128)
	check.Identifier("session", d.Session, 1, 128)
	check.Identifier("call", d.Call, 1, 64)
	check.That("told", slices.Contains([]Told{ToldNothing, ToldToReturn, ToldLate, ToldOutcome, ToldNotToRepeat}, d.Told), "is not one that a relay reports")
	return check.Err()
}

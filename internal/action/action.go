// Package action defines a governed write: its envelope, identifiers and states. It does no I/O.
package action

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/receipt"
)

// An Action is one write and all that is known about it. The store keeps
// the JSON of its two parts, so a renamed field needs a migration.
type Action struct {
	// Seq orders actions by arrival. It is zero until the action is stored.
	Seq    int64
	RunID  string
	Tenant string
	State  State
	// DueAt is when the gateway must next attend to the action, or zero for never.
	DueAt Time
	Proposal
	Progress

	// ArgsDigest is the digest of a new action's arguments. It is not stored.
	ArgsDigest string
	// Charges come with a fresh decision, and are not stored.
	Charges []Charge
	// Readings is set while a runner is at hand to make the action's reads. It is not stored.
	Readings *Readings
	// ReadAt is how long the log was before the reads that the plan rests on, whoever has made them. It is not stored.
	ReadAt int64
	// Since is a diff of what has happened to an undo's record since the write. It is not stored.
	Since string
	// Obstacle is why a waiting action could not run now, where a person has asked. It is not stored.
	Obstacle *Error
	// Simulated says that it is only being asked about. It is not stored.
	Simulated bool
	// Deferred says that the target has taken the write as a task, whatever has come of that. It is not stored.
	Deferred bool
	// Stored is the store's own note of what it has written.
	Stored any
}

// A Proposal is what was asked for and what was decided. It changes only if the
// action is decided again before it starts, or if retention removes its content.
type Proposal struct {
	Proposer string `json:"proposer"`
	// ProposerKey is the key that it was proposed with, and Profile the proposer's at that time.
	ProposerKey string `json:"proposerKey"`
	Profile
	Envelope Envelope `json:"envelope"`
	Digest   string   `json:"digest"`
	// Trace is the W3C traceparent of the request that proposed it, if that had one.
	Trace string `json:"trace"`

	Sender  Sender  `json:"sender"`
	Trigger Trigger `json:"trigger"`
	// Session and Host are where a tool call came from. Host is the name that the MCP host gives itself.
	Session string `json:"session"`
	Host    string `json:"host"`
	// Project is the directory in which that host works, by its runner's word.
	Project string `json:"project,omitzero"`
	// Target is empty for a connector's operation, whose destination says all.
	Target Target `json:"target"`
	Call   Call   `json:"call"`
	// Compensates is set on an action that undoes another.
	Compensates Compensation `json:"compensates"`

	// PolicySnapshotID is the policy at the proposal. Approvals bind to it, and it never changes.
	PolicySnapshotID string   `json:"policySnapshotId"`
	Decision         Decision `json:"decision"`
	// Wiring is a digest of the connectors and servers when it was held. A grant does not outlast them.
	Wiring  string  `json:"wiring"`
	Plan    Plan    `json:"plan"`
	Preview Preview `json:"preview"`
}

// Progress is the small part of an action that each step changes.
type Progress struct {
	// Version counts the times that the action has been saved.
	Version   int64 `json:"version"`
	CreatedAt Time  `json:"createdAt"`
	UpdatedAt Time  `json:"updatedAt"`
	// History holds the places of its entries in the log.
	History []int64 `json:"history"`

	// Asked says that it has needed a person.
	Asked     bool       `json:"asked"`
	Approvals []Approval `json:"approvals"`
	// Confirmed says that its attempt rests on the yes of the person at its host, and not on approvals.
	Confirmed bool `json:"confirmed"`
	// ExpiresAt is when the action may no longer start. It is set once approval is required.
	ExpiresAt Time `json:"expiresAt"`
	// WantedUntil, if set, is when its proposer withdraws it, unless it has started.
	WantedUntil Time `json:"wantedUntil"`
	// Replans counts the times that the plan changed while the action waited.
	Replans int `json:"replans"`

	// Askers are the sessions that have called for it, for as long as one of them may not know its outcome.
	Askers  []Asker `json:"askers"`
	Lock    Lock    `json:"lock"`
	Attempt Attempt `json:"attempt"`
	Round   Round   `json:"round"`
	Lookup  Lookup  `json:"lookup"`
	Outcome Outcome `json:"outcome"`
	// Receipt points at the log entry that holds the newest receipt.
	Receipt ReceiptRef `json:"receipt"`

	// UndoRequests lists the tries to undo this action, oldest first.
	UndoRequests []UndoRequest `json:"undoRequests"`
	UndoneBy     string        `json:"undoneBy"`
	// PrunedAt is when retention removed its arguments and result.
	PrunedAt Time `json:"prunedAt"`
}

// A Sender is who makes an action's attempt.
type Sender string

const (
	// ByGateway is the gateway, through a connector.
	ByGateway Sender = "gateway"
	// ByRelay is the gateway's own relay, on a host's connection to a hosted server. It claims and reports as a runner does.
	ByRelay Sender = "relay"
	// ByRunner is a program outside the gateway. The outcome is its word, and only it can look up or undo the write.
	ByRunner Sender = "runner"
)

// A Trigger is what starts an action that may run.
type Trigger string

const (
	// OnSchedule starts as soon as it may.
	OnSchedule Trigger = "scheduler"
	// OnCall starts only while a tool call waits for it.
	OnCall Trigger = "call"
	// OnPoll is an undo that starts when a runner of its target asks for work.
	OnPoll Trigger = "poll"
)

// A Profile is what rules know of a principal, beside its name.
type Profile struct {
	// Owner is the person who answers for an agent.
	Owner  string   `json:"owner,omitzero"`
	Groups []string `json:"groups,omitempty"`
}

// A person sits at the hosts of the local gateway's own agent, and of the agents that an operator has put in the AttendedGroup.
const (
	LocalTenant   = "local"
	LocalAgent    = "local-agent"
	AttendedGroup = "attended"
)

// Clone returns a copy that can be edited, or nil for nil.
func (a *Action) Clone() *Action {
	if a == nil {
		return nil
	}
	clone := *a
	clone.Approvals, clone.History, clone.UndoRequests = slices.Clone(a.Approvals), slices.Clip(a.History), slices.Clip(a.UndoRequests)
	clone.Askers = slices.Clone(a.Askers)
	return &clone
}

// FailedWith reports whether the action has failed for the given reason.
func (a *Action) FailedWith(code Code) bool {
	return a.State == Failed && a.Outcome.Error != nil && a.Outcome.Error.Code == code
}

// IsConnectorRead reports whether the action is a read that a connector makes. That a server's tool only reads is just that server's word.
func (a *Action) IsConnectorRead() bool {
	return a.Plan.ReadOnly && a.Sender == ByGateway && !strings.HasPrefix(a.Envelope.Destination, ServerScheme)
}

// IsCompensation reports whether the action undoes another.
func (a *Action) IsCompensation() bool { return a.Compensates.RunID != "" }

// Prune removes all that holds or may quote the arguments and the result. Their digests stay.
func (a *Action) Prune(now Time) {
	a.PrunedAt, a.Envelope.Args, a.Readings, a.Call.Reach, a.Call.Summary = now, nil, nil, nil, ""
	a.Plan, a.Preview = Plan{ReadOnly: a.Plan.ReadOnly, Repeatable: a.Plan.Repeatable, Undoable: a.Plan.Undoable, Impact: a.Plan.Impact}, Preview{}
	a.Outcome.Result, a.Outcome.Undo, a.Outcome.Left, a.Outcome.Reason = nil, nil, Left{}, ""
	if a.Decision.Effect == Deny || a.Decision.Observed == Deny {
		a.Decision.Reason = "denied by " + a.Decision.ID
	}
	if cause := a.Outcome.Error; cause != nil {
		a.Outcome.Error = &Error{Code: cause.Code, Message: "retention has removed the details"}
	}
}

// A Plan is what an envelope resolved to under the configuration of the moment.
type Plan struct {
	// Spec says exactly what is sent where, and how to look it up and undo it.
	// Only its connector reads it. It may hold secrets, so it is never shown.
	Spec jsontext.Value `json:"spec,omitzero"`
	// Terms, if set, is a digest of all in Spec that an approval is for, where that is less than the whole.
	Terms string `json:"terms,omitzero"`
	// SpecDigest is set by the store for a large Spec, which it keeps apart and reads only with the arguments.
	SpecDigest string `json:"specDigest,omitzero"`
	// Where and Credentials are the connector's too, but a change in them needs no fresh approval.
	Where       string `json:"where,omitzero"`
	Credentials string `json:"credentials,omitzero"`
	// ReadOnly says that the call changes nothing.
	ReadOnly bool `json:"readOnly,omitzero"`
	// Repeatable says that an identical call is a new write: a second run does no harm, or each call has an id.
	Repeatable bool `json:"repeatable,omitzero"`
	// Undoable says that there is an undo, which Writ can check before it sends it. Rules see it.
	Undoable bool `json:"undoable,omitzero"`
	// Caution says why an undo may destroy what its write did not make. A person has to be told, and agree.
	Caution string `json:"caution,omitzero"`
	// Lookup is a digest of how the operation is looked up, where the operator can change that.
	Lookup string `json:"lookup,omitzero"`
	// Change is set if a recipe reads the record that the write would change.
	Change Change `json:"change,omitzero"`
	// Impact is set for a database's statement.
	Impact *Impact `json:"impact,omitzero"`
	// Rehearsal is the digest of the [Rehearsal] that the runner must keep to.
	Rehearsal string `json:"rehearsal,omitzero"`

	// Timeout is how long the attempt may take, or for a runner, how long it may be silent.
	Timeout Duration `json:"timeout"`
	// Settle is how long a write may still land after its sender has stopped.
	Settle Duration `json:"settle"`
	// EscalateAfter is how long, past Settle, lookups may fail before a person is asked.
	EscalateAfter Duration `json:"escalateAfter"`
}

// An Impact is what rules see of a database's statement.
type Impact struct {
	// Tables are those that a write changes, or a query reads. Without a rehearsal, they are those that a write may change.
	Tables []string `json:"tables"`
	// Rows counts the changed rows of all tables. It is known only if the write has been Rehearsed.
	Rows      int64 `json:"rows"`
	Rehearsed bool  `json:"rehearsed"`
	// Copies says that the write reads a table which its proposer may not, and writes to one which they may.
	Copies bool `json:"copies,omitzero"`
}

// HasSpecOf reports whether a plan that has its Spec is for the same as a stored one.
func (p Plan) HasSpecOf(stored Plan) bool {
	if p.Terms != "" && stored.Terms != "" {
		return p.Terms == stored.Terms
	}
	if stored.SpecDigest != "" {
		return DigestOfSpec(p.Spec) == stored.SpecDigest
	}
	return bytes.Equal(p.Spec, stored.Spec)
}

// DigestOfSpec returns a plan's SpecDigest.
func DigestOfSpec(spec jsontext.Value) string { return fmt.Sprintf("%x", sha256.Sum256(spec)) }

// A Preview tells the proposer and the approver what an action would do.
type Preview struct {
	Summary string `json:"summary"`
	// Diff is a unified diff of what would change, where the connector can tell.
	Diff      string   `json:"diff,omitzero"`
	Warnings  []string `json:"warnings,omitempty"`
	CanLookUp bool     `json:"canLookUp"`
	CanUndo   bool     `json:"canUndo"`
	// Private says that the diff holds what its proposer may not read, and so is only for those who oversee.
	Private bool `json:"private,omitzero"`
}

// An Attempt is the one time that a write is sent.
type Attempt struct {
	StartedAt Time `json:"startedAt"`
	// Node is the gateway that began it, and Nonce tells that one commit from every other.
	Node  string `json:"node,omitzero"`
	Nonce string `json:"nonce,omitzero"`
	// Call is the tool call that began it, if one did.
	Call string `json:"call,omitzero"`
	// Claim is the secret of the runner that makes it. It is dropped once the runner has reported.
	Claim string `json:"claim,omitzero"`
	// Follows is the write that was last sent to the same record.
	Follows string `json:"follows,omitzero"`
	// Restored says that a restored backup does not tell whether it was made.
	Restored bool `json:"restored,omitzero"`
	// Deadline is when the sender gives up.
	Deadline Time `json:"deadline"`
	// StoppedAt is when the sender was known to have stopped without an answer.
	StoppedAt Time `json:"stoppedAt,omitzero"`
	Lookups   int  `json:"lookups,omitzero"`
	// AbsentAt is when a lookup first found it absent.
	AbsentAt Time `json:"absentAt,omitzero"`
}

// A Lookup is where the looking up of an attempt stands. Wanted offers it to a runner; Claim and At say who took the newest offer, and when.
type Lookup struct {
	Wanted bool   `json:"wanted"`
	Claim  string `json:"claim"`
	At     Time   `json:"at"`
	// TrialUntil is set while the lookup is being tried on this write, which has succeeded.
	TrialUntil Time `json:"trialUntil"`
}

// WasSent reports whether the action's attempt has begun.
func (a *Action) WasSent() bool { return a.Attempt.StartedAt != 0 }

// AbsenceProvenAt returns the time after which a lookup that finds nothing
// proves that the write failed. ok is false while the sender may still send.
func (a *Action) AbsenceProvenAt() (at Time, ok bool) {
	stopped := max(a.Attempt.Deadline, a.Attempt.StoppedAt)
	return stopped.Add(a.Plan.Settle), a.Attempt.StoppedAt != 0
}

// LongestLookupPause is where the pause between lookups stops doubling.
const LongestLookupPause = 15 * Minute

// LookupPause returns how long to wait after a lookup that follows the given number of earlier ones.
func LookupPause(earlier int) Duration { return min(Second/10<<min(earlier, 20), LongestLookupPause) }

// An Outcome is how an action ended, or for an unknown one, why that is not known.
type Outcome struct {
	Basis        receipt.Basis  `json:"basis,omitzero"`
	Result       jsontext.Value `json:"-"`
	ResultDigest string         `json:"resultDigest,omitzero"`
	Error        *Error         `json:"error,omitzero"`
	// Proof is that of the lookup which has found it.
	Proof Proof `json:"proof,omitzero"`
	// Undo is set when the write can be undone.
	Undo *Undo `json:"undo,omitzero"`
	Left Left  `json:"left,omitzero"`
	// Partial says that an undo has left some of what its write changed, so that another may follow.
	Partial bool `json:"partial,omitzero"`
	// Reviewer is the person who rejected or resolved the action, and Reason their words.
	Reviewer string `json:"reviewer,omitzero"`
	Reason   string `json:"reason,omitzero"`
}

// A ReceiptRef locates a receipt in the log.
type ReceiptRef struct {
	ID       string `json:"id"`
	LogIndex int64  `json:"logIndex"`
}

// Marker is what a write leaves in its target for a lookup to find. The formula is Praetor's.
func (a *Action) Marker() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(a.Tenant+"\x00"+a.Envelope.IdempotencyKey)))
}

// Package evidence says what goes into the signed log: its entries and the receipts in them.
package evidence

import (
	"writ.example/writ/internal/action"
)

// An Event is the kind of a log entry.
type Event string

const (
	Simulated Event = "action.simulated"
	// Refused is a call that a kill switch stopped, or whose tool is withheld or unknown. No action is stored for it.
	Refused  Event = "action.refused"
	Decided  Event = "action.decided"
	Approved Event = "action.approved"
	// Rehearsed is on disk before a statement is tried in a transaction that may be rolled back.
	Rehearsed Event = "action.rehearsed"
	// Attempted is on disk before the write is sent.
	Attempted Event = "action.attempted"
	// Continued is another round of an attempt, which answers an input_required result.
	Continued Event = "action.continued"
	Unknown   Event = "action.unknown"
	// Concluded holds a receipt.
	Concluded Event = "action.concluded"
	// LookupFailed is a write that succeeded, and that its operation's lookup did not find.
	LookupFailed Event = "lookup.failed"

	// Read is a relayed call that only reads. No action is stored for it.
	Read Event = "read.decided"
	// ServerDenied is a request to a hosted server that a rule denies its caller altogether.
	ServerDenied Event = "server.denied"

	ToolPinned        Event = "tool.pinned"
	ToolWithheld      Event = "tool.withheld"
	ToolAccepted      Event = "tool.accepted"
	ToolDeclined      Event = "tool.declined"
	ToolReverted      Event = "tool.reverted"
	ServerConnected   Event = "server.connected"
	ServerRemoved     Event = "server.removed"
	AccountLinked     Event = "account.linked"
	GrantGiven        Event = "grant.given"
	GrantRevoked      Event = "grant.revoked"
	ProfileSet        Event = "profile.set"
	Pruned            Event = "retention.applied"
	KeyCreated        Event = "key.created"
	KeyRevoked        Event = "key.revoked"
	SigningKeyRotated Event = "signingkey.rotated"
	KillSwitchSet     Event = "killswitch.set"
	KillSwitchRemoved Event = "killswitch.removed"
	Restored          Event = "database.restored"
	ConfigLoaded      Event = "config.loaded"
)

// An Entry is one line of history. Like a receipt, it holds no arguments, results or secrets.
type Entry struct {
	// Index is its place in the log, by which a verifier can name one that has been moved.
	Index  int64       `json:"index"`
	Event  Event       `json:"event"`
	At     action.Time `json:"at"`
	Tenant string      `json:"tenantId,omitzero"`
	// Actor is the principal who caused it, or empty for the gateway and its operator.
	Actor        string `json:"actor,omitzero"`
	RunID        string `json:"runId,omitzero"`
	ActionDigest string `json:"actionDigest,omitzero"`
	// Receipt is a compact JWS.
	Receipt string `json:"receipt,omitzero"`
	Detail  any    `json:"detail,omitzero"`
}

// About returns an entry that names an action.
func About(a *action.Action, event Event, actor string) Entry {
	return Entry{Event: event, Tenant: a.Tenant, Actor: actor, RunID: a.RunID, ActionDigest: a.Digest}
}

// Decision returns an entry that says what was asked for and what policy said.
func Decision(a *action.Action, event Event, actor string) Entry {
	entry := About(a, event, actor)
	entry.Detail = struct {
		Tool             string        `json:"tool"`
		Destination      string        `json:"destination"`
		Effect           action.Effect `json:"effect"`
		Observed         action.Effect `json:"observed,omitzero"`
		DecisionID       string        `json:"decisionId"`
		PolicySnapshotID string        `json:"policySnapshotId"`
	}{a.Envelope.Tool, a.Envelope.Destination, a.Decision.Effect, a.Decision.Observed, a.Decision.ID, a.Decision.PolicySnapshotID}
	return entry
}

// Refusal returns an entry for a call that a kill switch stopped.
func Refusal(a *action.Action, cause *action.Error) Entry {
	entry := About(a, Refused, a.Proposer)
	entry.Detail = cause
	return entry
}

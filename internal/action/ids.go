package action

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/receipt"
)

// The formulas for ids are Praetor's, so that its clients can compute the same values.

// Digest identifies the envelope's content for one tenant.
func (e *Envelope) Digest(tenant string) (string, error) {
	digest, _, err := e.digests(tenant)
	return digest, err
}

// digests returns the envelope's digest, and the [receipt.Digest] of its arguments. Most of the work is the same for both.
func (e *Envelope) digests(tenant string) (whole, ofArgs string, _ error) {
	// These are in canonical order, and "args" comes before them all.
	rest, err := json.Marshal(&struct {
		Destination    string `json:"destination"`
		EffectType     string `json:"effectType"`
		IdempotencyKey string `json:"idempotencyKey"`
		Model          string `json:"model"`
		Package        string `json:"package"`
		Source         string `json:"source"`
		TenantID       string `json:"tenantId"`
		Tool           string `json:"tool"`
	}{e.Destination, e.EffectType, e.IdempotencyKey, e.Model, e.Package, e.Source, tenant, e.Tool})
	if err != nil || e.Args == nil {
		return sumOf(rest), "", err
	}
	// Validation refuses a repeated name, and one that is added later changes the digest like any other change.
	args, err := jsontext.AppendFormat(nil, e.Args, receipt.Canonical(), jsontext.AllowDuplicateNames(true))
	return sumOf([]byte(`{"args":`), args, []byte(","), rest[1:]), sumOf(args), err
}

// slowToRead is the size of arguments from which a second goroutine is worth its start.
const slowToRead = 64 << 10

// New checks an envelope's form, and names the action that it would be.
func New(tenant string, envelope Envelope) (*Action, error) {
	a := &Action{RunID: RunID(tenant, envelope.IdempotencyKey), Tenant: tenant, Proposal: Proposal{Envelope: envelope}}
	var digesting sync.WaitGroup
	var fault error
	if digest := func() { a.Digest, a.ArgsDigest, fault = envelope.digests(tenant) }; len(envelope.Args) < slowToRead {
		digest()
	} else {
		digesting.Go(digest)
	}
	err := a.Envelope.Validate()
	digesting.Wait()
	return a, cmp.Or(err, fault)
}

// MatchesDigest reports whether the action still holds what was digested. forward is the write that it undoes, or nil.
func (a *Action) MatchesDigest(forward *Action) bool {
	if forward != nil {
		digest, err := a.CompensationDigest(forward)
		return err == nil && digest == a.Digest
	}
	digest, err := a.Envelope.Digest(a.Tenant)
	return err == nil && digest == a.Digest
}

// RunID names the one action that a tenant's idempotency key stands for.
func RunID(tenant, idempotencyKey string) string {
	return "run_" + sum(tenant + ":" + idempotencyKey)[:40]
}

// SimulationID names what an approver was shown. It changes when the plan
// does, so that a yes to the old plan cannot count for the new one.
func (a *Action) SimulationID() string {
	subject := a.Tenant + ":simulation:" + a.Digest
	if a.Replans > 0 {
		subject += ":" + strconv.Itoa(a.Replans)
	}
	return "run_" + sum(subject)[:40]
}

// StepID is Praetor's name for the action's only step.
func (a *Action) StepID() string { return "step_" + sum(`"` + a.RunID + `:tool"`)[:32] }

// EffectID is Praetor's name for the action's only write.
func (a *Action) EffectID() string { return "effect_" + sum(`"` + a.RunID + `:effect"`)[:32] }

// InteractionID is Praetor's name for the approval of a compensation.
func (a *Action) InteractionID() string {
	return "interaction_" + sum(`{"actionDigest":"` + a.Digest + `","authorizationId":"` + a.Compensates.AuthorizationID + `"}`)[:40]
}

// DigestOf returns the [receipt.Digest] of v as JSON.
func DigestOf(v any) (string, error) {
	encoded, err := json.Marshal(v)
	if err != nil {
		return "", err
	}
	return receipt.Digest(encoded)
}

// Sum returns a digest of a list of strings.
func Sum(parts ...string) string {
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(strconv.Itoa(len(part)))
		text.WriteByte(':')
		text.WriteString(part)
	}
	return sum(text.String())
}

func sum(text string) string { return sumOf([]byte(text)) }

func sumOf(pieces ...[]byte) string {
	hash := sha256.New()
	for _, piece := range pieces {
		hash.Write(piece)
	}
	return hex.EncodeToString(hash.Sum(make([]byte, 0, sha256.Size)))
}

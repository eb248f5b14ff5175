package action

import (
	"slices"
	"strings"

	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// LongestGrant bounds every grant, also one that is for a number of uses.
const LongestGrant = 30 * 24 * Hour

// A Grant is one person's standing approval of calls like one that they have approved.
// Its JSON form is what the store keeps, and what callers see.
type Grant struct {
	ID     string `json:"id"`
	Tenant string `json:"tenantId"`
	// Approval is what each covered call gets.
	Approval    Approval `json:"approval"`
	Proposer    string   `json:"proposer"`
	Tool        string   `json:"tool"`
	Destination string   `json:"destination"`
	// Target is that of the approved call.
	Target Target `json:"target,omitzero"`
	// Kind and SameDigest are [Action.Kind] and [Action.DigestOfArgs] of the approved call.
	Kind       string `json:"kind"`
	SameDigest string `json:"sameDigest"`

	Used      int64  `json:"used"`
	ExpiresAt Time   `json:"expiresAt"`
	RevokedAt Time   `json:"revokedAt,omitzero"`
	RevokedBy string `json:"revokedBy,omitzero"`
}

func checkTerms(check *Checker, t *receipt.GrantTerms) {
	check.That("grant.seconds", t.Seconds >= 1 && t.Seconds <= int64(LongestGrant/Second), "must be from 1 second to 30 days")
	check.That("grant.uses", t.Uses >= 0 && t.Uses <= 1e6, "must be at most 1000000")
	check.That("grant.same", len(t.Same) <= 64, "may name at most 64 arguments")
	for _, name := range t.Same {
		check.Length("grant.same", name, 1, 256)
	}
}

// Terms returns what the approver has granted.
func (g *Grant) Terms() receipt.GrantTerms { return g.Approval.Grant.GrantTerms }

// Stands reports whether the approvals that the grant has given still count.
func (g *Grant) Stands(now Time) bool { return g.RevokedAt == 0 && now < g.ExpiresAt }

// IsLive reports whether the grant can cover another call.
func (g *Grant) IsLive(now Time) bool {
	return g.Stands(now) && (g.Terms().Uses == 0 || g.Used < g.Terms().Uses)
}

// Grantable reports whether a grant can come from the action, or cover it.
func (a *Action) Grantable() bool {
	return a.Decision.Effect == RequireApproval && !a.Decision.NoGrants && !a.IsCompensation()
}

// Kind is the same for calls of one tool by one proposer that the same rules hold.
func (a *Action) Kind() string {
	demand, _ := DigestOf([]any{a.Decision.quorums(), a.Decision.Signed}) // these always encode
	e := &a.Envelope
	return Sum(a.Tenant, a.Proposer, e.EffectType, e.Destination, e.Tool, a.Call.Definition, a.Wiring, demand)
}

// Fits reports whether an action is of the grant's kind, and for the target that its giver was shown.
func (g *Grant) Fits(a *Action) bool {
	// A call that names its files in full may still name another project's.
	paths := NoPaths
	if a.Call.Paths == RelativePaths {
		paths = RelativePaths
	}
	// Where the gateway sends, the kind's wiring names the target too.
	wired := g.Target.ID == "" && a.Sender == ByGateway
	return a.Grantable() && g.Kind == a.Kind() && (wired || g.Target.Same(a.Target, paths))
}

// DigestOfArgs returns a digest of the named arguments. It takes in those that differ from a name
// only in case, since many services would act on them.
func (a *Action) DigestOfArgs(names []string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	args, err := rawjson.ParseObject(a.Envelope.Args)
	if err != nil {
		return "", err
	}
	args = slices.DeleteFunc(args, func(arg rawjson.Member) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, arg.Name) })
	})
	return receipt.Digest(args.JSON())
}

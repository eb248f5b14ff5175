package identity

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"writ.example/writ/internal/action"
)

const (
	// SignOnPrefix begins the id of a key that stands for one role of a member. Such a key has no secret.
	SignOnPrefix = "sso_"
	// AgentSuffix turns a member's name into that of their agent.
	AgentSuffix = "/agent"
	// StandingMemory is how long Writ remembers that a member has signed in as an approver.
	StandingMemory = 30 * 24 * action.Hour
)

// A Member is somebody for whom the organisation's provider vouches, as one of its tokens describes them.
type Member struct {
	Issuer, Subject string
	Tenant, Name    string
	// Linked says that the operator has given this name to this subject, whatever they were called before.
	Linked bool
	// SharesName says that whoever else has the name is the same person.
	SharesName bool
	// InPerson says that the token is the member's own, and not their agent's.
	InPerson bool
	// HasAgent says that the provider gives them the agent's role, whether or not this token may act in it.
	HasAgent bool
	// Groups is nil if the provider is not asked for them.
	Groups []string
	// Roles are those in which the token may act, the default first.
	Roles    []Role
	IssuedAt action.Time
}

// A Provider checks the access tokens of the organisation's provider.
type Provider interface {
	// Member returns nil, and no error, if no provider is set. The member is shared: do not change it.
	Member(ctx context.Context, accessToken string) (*Member, error)
}

// HasGroupsAfter reports whether the token says the member's groups as of a later time.
func (m *Member) HasGroupsAfter(t action.Time) bool { return m.Groups != nil && m.IssuedAt > t }

// KeyPrefix begins the ids of all of the member's keys, whatever the provider comes to call them.
func (m *Member) KeyPrefix() string {
	return SignOnPrefix + hashSecret(m.Issuer + "\n" + m.Tenant + "\n" + m.Subject)[:24] + "_"
}

// NewKey returns the record of one of the member's roles, under the given name.
func (m *Member) NewKey(name string, role Role) (Key, error) {
	if role == Agent {
		name += AgentSuffix
	}
	_, key, err := NewKey(m.Tenant, name, role)
	key.ID, key.Hash = newKeyID(m.KeyPrefix()), ""
	return key, err
}

// Renewed returns a live key in place of a member's revoked one.
func (k *Key) Renewed() Key {
	key := *k
	key.ID, key.CreatedAt, key.RevokedAt = newKeyID(k.MemberPrefix()), action.Now(), 0
	return key
}

// MemberPrefix returns the [Member.KeyPrefix] of the member whose key this is.
func (k *Key) MemberPrefix() string { return k.ID[:strings.LastIndexByte(k.ID, '_')+1] }

// newKeyID has a random part, which keeps a key that has been removed from coming back, and its approvals with it.
func newKeyID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:8]) }

// IsSignOn reports whether a key's id is that of a member's role.
func IsSignOn(keyID string) bool { return strings.HasPrefix(keyID, SignOnPrefix) }

// MemberName returns the name of the member whose key this is.
func (k *Key) MemberName() string { return strings.TrimSuffix(k.Principal, AgentSuffix) }

// Alike reports whether two names may well be one person's, as alice and Alice@example.com may.
func Alike(a, b string) bool {
	userA, _, mailA := strings.Cut(a, "@")
	userB, _, mailB := strings.Cut(b, "@")
	return strings.EqualFold(a, b) || mailA != mailB && strings.EqualFold(userA, userB)
}

// Forbid refuses a member whose token is sound. Signing in again would not help, so it is no challenge to do so.
func Forbid(format string, args ...any) error {
	return action.Errorf(action.CodeScopeRequired, format, args...)
}

// Admit returns a member as a caller in one of their roles, or with none given, in their first.
func (a *Authenticator) Admit(ctx context.Context, m *Member, role Role) (Caller, error) {
	if role == "" && len(m.Roles) > 0 {
		role = m.Roles[0]
	}
	if m.InPerson {
		if err := a.Keys.NoteStanding(ctx, m); err != nil {
			return Caller{}, err
		}
	}
	if m.InPerson && !slices.Contains(m.Roles, role) {
		if err := a.Keys.NoteGroups(ctx, m); err != nil {
			return Caller{}, err
		}
	}
	switch {
	case role == "":
		return Caller{}, Forbid("the provider gives %s no role that can do this; see oidc.roles in the gateway's writ.yaml", m.Name)
	case !slices.Contains(m.Roles, role):
		return Caller{}, Forbid("this sign-in of %s does not have the role %.32q", m.Name, role)
	}
	key, err := a.Keys.MemberKey(ctx, m, role)
	if err != nil {
		return Caller{}, err
	}
	return key.Caller(), nil
}

func (a *Authenticator) byProvider(ctx context.Context, token string, role Role) (_ Caller, err error) {
	var m *Member
	if a.Provider != nil {
		m, err = a.Provider.Member(ctx, token)
	}
	switch {
	case err != nil:
		return Caller{}, err
	case m == nil:
		return Caller{}, refuse("the token was not issued by this gateway")
	}
	return a.Admit(ctx, m, role)
}

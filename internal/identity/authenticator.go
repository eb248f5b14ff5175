package identity

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence/signing"
)

// TokenLifetime is how long an exchanged token is good for.
const TokenLifetime = 60 * time.Second

const tokenType = "at+jwt" // RFC 9068

// ErrScope means that a token was asked for with a scope which its key lacks.
var ErrScope = errors.New("the key lacks the scope")

// Keys finds stored API keys.
type Keys interface {
	// Key returns nil, and no error, if there is no such key.
	Key(ctx context.Context, id string) (*Key, error)
	// MemberKey returns the live key of one of a member's roles, or a refusal.
	MemberKey(ctx context.Context, m *Member, role Role) (*Key, error)
	// NoteGroups keeps the groups of a person who is being refused, if they have been an approver.
	NoteGroups(ctx context.Context, m *Member) error
	// NoteStanding keeps whether a person's own token makes them an approver.
	NoteStanding(ctx context.Context, m *Member) error
}

// An Authenticator turns credentials into callers. It reads the key on every
// request, so a revocation holds at once, also for tokens made from the key.
type Authenticator struct {
	Keys   Keys
	Signer *signing.Key
	// Provider may be nil.
	Provider Provider
}

type claims struct {
	Issuer   string `json:"iss"`
	Audience string `json:"aud"`
	Subject  string `json:"sub"`
	Tenant   string `json:"tenant"`
	KeyID    string `json:"client_id"`
	Scope    string `json:"scope"`
	IssuedAt int64  `json:"iat"`
	Expires  int64  `json:"exp"`
	ID       string `json:"jti"`
}

// Authenticate accepts an API key, a token from [Authenticator.Exchange], or an access token from the provider.
func (a *Authenticator) Authenticate(ctx context.Context, credential string) (Caller, error) {
	return a.AuthenticateAs(ctx, credential, "")
}

// AuthenticateAs also chooses among the roles of a token from the provider. Other credentials have only one.
func (a *Authenticator) AuthenticateAs(ctx context.Context, credential string, role Role) (Caller, error) {
	if strings.Count(credential, ".") == 2 {
		return a.byToken(ctx, credential, role)
	}
	key, asToken := strings.CutPrefix(credential, PraxaPrefix)
	caller, err := a.byKey(ctx, key)
	caller.Delegated = asToken && err == nil
	return caller, err
}

func (a *Authenticator) byKey(ctx context.Context, secret string) (Caller, error) {
	if secret == "" {
		return Caller{}, refuse("send an API key as X-API-Key or as a bearer token; `writ keys create` makes one")
	}
	hash := hashSecret(secret)
	key, err := a.liveKey(ctx, keyID(hash))
	if err != nil {
		return Caller{}, err
	}
	if subtle.ConstantTimeCompare([]byte(key.Hash), []byte(hash)) != 1 {
		return Caller{}, errUnknownKey
	}
	return key.Caller(), nil
}

func (a *Authenticator) byToken(ctx context.Context, token string, role Role) (Caller, error) {
	var c claims
	payload, err := a.Signer.Current().Open(token, tokenType)
	if err != nil {
		return a.byProvider(ctx, token, role)
	}
	if json.Unmarshal(payload, &c) != nil || c.Audience != a.audience() {
		return Caller{}, refuse("the token was not issued by this gateway")
	}
	if time.Now().Unix() >= c.Expires {
		return Caller{}, refuse("the token has expired")
	}
	key, err := a.liveKey(ctx, c.KeyID)
	if err != nil {
		return Caller{}, err
	}
	caller := key.Caller()
	caller.Delegated = true
	return narrow(caller, c.Scope)
}

func (a *Authenticator) liveKey(ctx context.Context, id string) (*Key, error) {
	key, err := a.Keys.Key(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case key == nil:
		return nil, errUnknownKey
	case key.RevokedAt != 0:
		return nil, refuse("the API key has been revoked")
	}
	return key, nil
}

// Exchange turns an API key, or an agent's token from the provider, into a token with the given space-separated
// scopes, or all that it has if none are given. That token cannot be exchanged again.
func (a *Authenticator) Exchange(ctx context.Context, secret, scope string) (token, granted string, err error) {
	caller, err := a.AuthenticateAs(ctx, secret, Agent)
	if caller.Delegated {
		return "", "", refuse("a token from this gateway cannot be exchanged again")
	}
	if err == nil && strings.TrimSpace(scope) != "" {
		caller, err = narrow(caller, scope)
	}
	if err != nil {
		return "", "", err
	}
	return a.Issue(caller)
}

// Issue returns a token for a caller, and its scopes.
func (a *Authenticator) Issue(caller Caller) (token, granted string, err error) {
	names := make([]string, len(caller.Scopes))
	for n, s := range caller.Scopes {
		names[n] = string(s)
	}
	granted = strings.Join(names, " ")
	now := time.Now()
	token, err = a.Signer.Sign(tokenType, claims{
		Issuer: a.audience(), Audience: a.audience(), Subject: caller.Principal, Tenant: caller.Tenant,
		KeyID: caller.KeyID, Scope: granted, IssuedAt: now.Unix(), Expires: now.Add(TokenLifetime).Unix(), ID: rand.Text(),
	})
	return token, granted, err
}

// A gateway may answer at several addresses, so its signing key is what names it.
func (a *Authenticator) audience() string { return "urn:writ:" + a.Signer.ID() }

func narrow(caller Caller, scope string) (Caller, error) {
	narrowed := caller
	narrowed.Scopes = nil
	for name := range strings.FieldsSeq(scope) {
		if !caller.Has(Scope(name)) {
			return Caller{}, fmt.Errorf("%w %.64q", ErrScope, name)
		}
		if !narrowed.Has(Scope(name)) {
			narrowed.Scopes = append(narrowed.Scopes, Scope(name))
		}
	}
	return narrowed, nil
}

var errUnknownKey = refuse("this gateway does not know the API key")

func refuse(message string) error {
	return &action.Error{Code: action.CodeUnauthenticated, Message: message}
}

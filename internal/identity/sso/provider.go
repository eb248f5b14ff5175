package sso

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
)

const (
	// PresenceLifetime is how long after signing in at the provider a person's token acts as that person.
	// A refresh keeps the time of the sign-in, so a refresh token that somebody has stored is of no use after it.
	PresenceLifetime = 10 * time.Minute

	// mostAhead is how far the provider's clock may be ahead. The library allows as much for nbf.
	mostAhead = 5 * time.Minute

	maxTokenBytes = 16 << 10
	mostKept      = 20_000
)

var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// A Provider is the gateway's side of the provider that its settings name now. It asks it nothing until it has to.
type Provider struct {
	// Settings returns nil while no provider is set.
	Settings func() *Settings
	Log      *slog.Logger

	mu        sync.Mutex
	directory *directory
	// verified holds access tokens by their digest.
	verified map[[sha256.Size]byte]verdict
}

// A verdict holds for one version of the settings, and for a time.
type verdict struct {
	member   *identity.Member
	settings *Settings
	until    time.Time
}

// Member implements [identity.Provider].
func (p *Provider) Member(ctx context.Context, accessToken string) (*identity.Member, error) {
	s := p.Settings()
	if s == nil {
		return nil, nil
	}
	digest := sha256.Sum256([]byte(accessToken))
	p.mu.Lock()
	v := p.verified[digest]
	p.mu.Unlock()
	if v.settings == s && time.Now().Before(v.until) {
		return v.member, nil
	}
	v, err := p.judge(ctx, s, accessToken)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.verified == nil || len(p.verified) >= mostKept {
		p.verified = map[[sha256.Size]byte]verdict{}
	}
	p.verified[digest] = v
	return v.member, nil
}

func (p *Provider) judge(ctx context.Context, s *Settings, accessToken string) (v verdict, _ error) {
	c, typ, err := p.verify(ctx, s, accessToken)
	switch {
	case err != nil:
		return v, err
	case !slices.ContainsFunc(c.list("aud"), s.isAudience):
		return v, refuse("the token is for the audience %.200q, and not for %s", c.list("aud"), s.address)
	case !c.areOfAccessToken(typ):
		return v, refuse("the token is not an access token")
	case c["cnf"] != nil:
		return v, refuse("the token is bound to a key, which this gateway cannot check; ask for a bearer token")
	}
	roles, ends := []identity.Role{identity.Agent}, []time.Time{c.time("exp"), time.Now().Add(keysLifetime)}
	if s.Clients.Terminal != "" && c.client() == s.Clients.Terminal {
		present := c.time("auth_time").Add(PresenceLifetime)
		if time.Now().After(present) {
			return v, refuse("a person's token needs an auth_time within the last %.0f minutes", PresenceLifetime.Minutes())
		}
		roles, ends = []identity.Role{identity.Approver, identity.Admin}, append(ends, present)
	}
	member, err := s.member(c, roles...)
	return verdict{member, s, slices.MinFunc(ends, time.Time.Compare)}, err
}

// verify checks a token's signature, issuer and times. It also returns the type in its header.
func (p *Provider) verify(ctx context.Context, s *Settings, token string) (c claims, typ string, _ error) {
	if len(token) > maxTokenBytes {
		return nil, "", refuse("the token is over the limit of 16 KiB")
	}
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return nil, "", refuse("the token is not a JWT that is signed with a public key")
	}
	header := signed.Signatures[0].Protected
	published, err := p.directoryOf(s).find(ctx, func(l *listing) bool { return l.keysFor(header.KeyID) != nil })
	if err != nil {
		return nil, "", err
	}
	config := &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: []string{header.Algorithm}}
	verified, err := oidc.NewVerifier(s.Issuer, &oidc.StaticKeySet{PublicKeys: published.keysFor(header.KeyID)}, config).Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, "", refuse("the token has expired")
	}
	if err == nil {
		err = verified.Claims(&c)
	}
	if err != nil {
		return nil, "", refuse("the token is neither this gateway's nor a valid one from %s: %.300s", s.Issuer, err)
	}
	// One would keep the groups from changing, and the other make a person present for good.
	for _, claim := range []string{"iat", "auth_time"} {
		if time.Until(c.time(claim)) > mostAhead {
			return nil, "", refuse("the token's %s is in the future; check the clocks of the provider and the gateway", claim)
		}
	}
	typ, _ = header.ExtraHeaders[jose.HeaderType].(string)
	return c, typ, nil
}

func (p *Provider) directoryOf(s *Settings) *directory {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.directory == nil || p.directory.issuer != s.Issuer {
		p.directory = &directory{issuer: s.Issuer, log: p.Log}
	}
	return p.directory
}

func refuse(format string, args ...any) error {
	return action.Errorf(action.CodeUnauthenticated, format, args...)
}

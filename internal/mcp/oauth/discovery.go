package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"writ.example/writ/internal/mcp/sse"
	"writ.example/writ/internal/x/sendonce"
)

// ErrNoLogin means that a server does not say where to log in.
var ErrNoLogin = errors.New("the server does not say where to log in")

// A challenge is what a server says in WWW-Authenticate.
type challenge struct {
	metadata, fault string
	scopes          []string
}

func challengeIn(headers []string) challenge {
	all, _ := oauthex.ParseWWWAuthenticate(headers) // a malformed one says nothing, and the well-known addresses remain
	for _, c := range all {
		if c.Scheme == "bearer" {
			return challenge{metadata: c.Params["resource_metadata"], fault: c.Params["error"], scopes: strings.Fields(c.Params["scope"])}
		}
	}
	return challenge{}
}

// provoke returns the server's challenges.
func (s *Server) provoke(ctx context.Context) ([]string, error) {
	_, challenges, err := s.ping(ctx)
	return challenges, err
}

// Probe returns why the server does not work, as far as that can be told without anybody's login. A refusal shows that it does.
func (s *Server) Probe(ctx context.Context) error {
	status, _, err := s.ping(ctx)
	if status >= http.StatusInternalServerError {
		return fmt.Errorf("the server answered HTTP %d", status)
	}
	return err
}

// ping asks the server for something without a token.
func (s *Server) ping(ctx context.Context) (status int, challenges []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	header := http.Header{"User-Agent": {"writ"}}
	maps.Copy(header, s.header)
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, "+sse.ContentType)
	response, err := sendonce.Do(ctx, sendonce.Transport, http.MethodPost, s.url.String(), header, []byte(`{"jsonrpc":"2.0","id":0,"method":"ping"}`))
	if err != nil {
		return 0, nil, fmt.Errorf("the server cannot be reached: %w", err)
	}
	defer response.Body.Close()
	return response.StatusCode, response.Header.Values("WWW-Authenticate"), nil
}

// A resource is what a server publishes of itself (RFC 9728).
type resource struct {
	ID      string   `json:"resource"`
	Issuers []string `json:"authorization_servers"`
	Scopes  []string `json:"scopes_supported"`
}

func (s *Server) origin() string { return s.url.Scheme + "://" + s.url.Host }

// findResource returns nil if the server publishes nothing.
func (s *Server) findResource(ctx context.Context, named string) (*resource, error) {
	root := s.origin() + "/.well-known/oauth-protected-resource"
	addresses := slices.Compact([]string{root + strings.TrimSuffix(s.url.EscapedPath(), "/"), root})
	if named != "" {
		if u, err := url.Parse(named); err != nil || !sameOrigin(u, s.url) {
			if err := s.checkAddress("metadata's address", named); err != nil {
				return nil, err
			}
		}
		addresses = slices.Compact(slices.Insert(addresses, 0, named))
	}
	for _, address := range addresses {
		var r resource
		switch found, err := getJSON(ctx, address, &r); {
		case err != nil:
			return nil, fmt.Errorf("read the server's metadata: %w", err)
		case !found || len(r.Issuers) == 0:
		case !s.isWithin(r.ID): // or any server could have Writ fetch it a token for another
			return nil, fmt.Errorf("the server's metadata is that of another resource, %.200q", r.ID)
		default:
			return &r, nil
		}
	}
	return nil, nil
}

// isWithin reports whether the server's URL is a resource's, or lies below it.
func (s *Server) isWithin(id string) bool {
	u, err := url.Parse(id)
	return err == nil && sameOrigin(u, s.url) && strings.HasPrefix(s.url.EscapedPath()+"/", strings.TrimSuffix(u.EscapedPath(), "/")+"/")
}

func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// An authority is an authorization server. guessed says that nothing is published, and its endpoints are the defaults of 2025-03-26.
type authority struct {
	*oauthex.AuthServerMeta
	guessed bool
}

// discover finds what to ask a token for, and where.
func (s *Server) discover(ctx context.Context, c challenge) (*resource, authority, error) {
	r, err := s.findResource(ctx, c.metadata)
	if err != nil {
		return nil, authority{}, err
	}
	published := r != nil
	if !published { // before 2025-06-18 a server was its own authorization server
		r = &resource{ID: s.origin() + s.url.EscapedPath(), Issuers: []string{cmp.Or(s.Issuer, s.origin())}}
	}
	n := slices.IndexFunc(r.Issuers, func(issuer string) bool { return s.Issuer == "" || sameIssuer(issuer, s.Issuer) })
	if n < 0 {
		return nil, authority{}, fmt.Errorf("the server wants a login at %.200q, and not at the issuer that Writ has been given", r.Issuers[0])
	}
	issuer := r.Issuers[n]
	if err := s.checkAddress("issuer", issuer); err != nil && published {
		return nil, authority{}, err
	} else if err != nil {
		return nil, authority{}, ErrNoLogin
	}
	metadata, err := auth.GetAuthServerMetadata(ctx, issuer, web)
	switch {
	case metadata != nil:
		return r, authority{AuthServerMeta: metadata}, s.checkAuthority(metadata)
	case published || s.Issuer != "":
		return nil, authority{}, fmt.Errorf("read the metadata of %.200q: %w", issuer, cmp.Or(err, errors.New("it publishes none")))
	case err != nil:
		return nil, authority{}, fmt.Errorf("%w: %.300s", ErrNoLogin, err.Error())
	}
	return r, authority{guessed: true, AuthServerMeta: &oauthex.AuthServerMeta{
		Issuer: issuer, AuthorizationEndpoint: issuer + "/authorize", TokenEndpoint: issuer + "/token", RegistrationEndpoint: issuer + "/register",
	}}, nil
}

func (s *Server) checkAuthority(m *oauthex.AuthServerMeta) error {
	// Some take PKCE without saying so. An operator who names the issuer vouches for that.
	if methods := m.CodeChallengeMethodsSupported; !slices.Contains(methods, "S256") && (len(methods) > 0 || s.Issuer == "") {
		return fmt.Errorf("%.200q does not say that it takes PKCE with S256, without which a login is not safe", m.Issuer)
	}
	err := cmp.Or(s.checkAddress("authorization endpoint", m.AuthorizationEndpoint), s.checkAddress("token endpoint", m.TokenEndpoint))
	for _, optional := range []string{m.RegistrationEndpoint, m.RevocationEndpoint, m.IntrospectionEndpoint} {
		if optional != "" {
			err = cmp.Or(err, s.checkAddress("endpoint", optional))
		}
	}
	return err
}

package oauth

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/internal/x/sendonce"
	"writ.example/writ/internal/x/weburl"
)

// The ways in which a client proves itself.
const (
	byNothing = "none"
	byHeader  = "client_secret_basic"
	byForm    = "client_secret_post"
)

// A Client is Writ's registration at one authorization server, for one resource.
type Client struct {
	Issuer   string `json:"issuer"`
	Resource string `json:"resource"`
	ID       string `json:"id"`
	// Configured says that the ID is from the settings. Its secret is then read from there each time, so that it can be replaced.
	Configured bool   `json:"configured,omitzero"`
	Secret     string `json:"secret,omitzero"`
	Method     string `json:"method"`

	TokenURL         string `json:"tokenUrl"`
	RevocationURL    string `json:"revocationUrl,omitzero"`
	IntrospectionURL string `json:"introspectionUrl,omitzero"`
}

// clientAt returns the configured client, or registers one. Each login has a registration of its own: one that the
// authorization server has forgotten shows only on the page that the person sees, so a kept one could fail for good.
func (s *Server) clientAt(ctx context.Context, at authority, r *resource, callback string, scopes []string) (Client, error) {
	c := Client{Issuer: at.Issuer, Resource: r.ID, TokenURL: at.TokenEndpoint, RevocationURL: at.RevocationEndpoint, IntrospectionURL: at.IntrospectionEndpoint}
	offered := at.TokenEndpointAuthMethodsSupported
	withSecret := byHeader
	if slices.Contains(offered, byForm) && !slices.Contains(offered, byHeader) {
		withSecret = byForm
	}
	switch isDocument := s.hasMetadataDocument(); {
	case s.ClientID != "" && (!isDocument || at.ClientIDMetadataDocumentSupported || at.RegistrationEndpoint == ""):
		if c.ID, c.Configured, c.Method = s.ClientID, !isDocument, byNothing; s.ClientSecret != "" {
			c.Method = withSecret
		}
		return c, nil
	case at.RegistrationEndpoint == "":
		return c, fmt.Errorf("%.200q lets no client register itself; register Writ there with the redirect %s, and give Writ that client's id", at.Issuer, callback)
	}

	wanted := &oauthex.ClientRegistrationMetadata{
		ClientName: "Writ", RedirectURIs: []string{callback}, Scope: strings.Join(scopes, " "), ApplicationType: "web",
		GrantTypes: []string{"authorization_code"}, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: withSecret,
	}
	if len(at.GrantTypesSupported) == 0 || slices.Contains(at.GrantTypesSupported, "refresh_token") {
		wanted.GrantTypes = append(wanted.GrantTypes, "refresh_token")
	}
	if u, err := url.Parse(callback); err == nil && u.Scheme == "http" && weburl.IsLoopback(u.Hostname()) {
		wanted.ApplicationType = "native"
	}
	if len(offered) == 0 || slices.Contains(offered, byNothing) {
		wanted.TokenEndpointAuthMethod = byNothing
	}
	given, err := oauthex.RegisterClient(ctx, at.RegistrationEndpoint, wanted, web)
	if _, refused := errors.AsType[*oauthex.ClientRegistrationError](err); err != nil && !refused && at.guessed {
		return c, ErrNoLogin
	} else if err != nil {
		// A reply that could not be decoded is quoted in brackets, and may hold a secret.
		why, _, _ := strings.Cut(err.Error(), "({")
		return c, fmt.Errorf("%.200q has not let Writ register: %s", at.Issuer, clip.Text(why, 300))
	}
	c.ID, c.Secret, c.Method = given.ClientID, given.ClientSecret, cmp.Or(given.TokenEndpointAuthMethod, withSecret)
	if c.Secret == "" {
		c.Method = byNothing
	}
	return c, nil
}

// hasMetadataDocument reports whether the client's id is the URL of one. Such a client is the same at every issuer.
func (s *Server) hasMetadataDocument() bool {
	return strings.HasPrefix(s.ClientID, "https://") && s.ClientSecret == ""
}

// A refusal is an authorization server's error.
type refusal struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (r *refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the authorization server says %.100s %.300s", r.Code, r.Description))
}

// post sends a form as the client, once, and decodes the answer unless into is nil.
func (s *Server) post(ctx context.Context, c Client, address string, form url.Values, into any) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	if c.Configured && c.ID == s.ClientID {
		c.Secret = s.ClientSecret
	}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Accept": {"application/json"}, "User-Agent": {"writ"}}
	switch c.Method {
	case byHeader:
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(c.ID)+":"+url.QueryEscape(c.Secret))))
	case byForm:
		form.Set("client_secret", c.Secret)
		fallthrough
	default:
		form.Set("client_id", c.ID)
	}
	response, err := sendonce.Do(ctx, sendonce.Transport, http.MethodPost, address, header, []byte(form.Encode()))
	if err != nil {
		return fmt.Errorf("the authorization server cannot be reached: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return fmt.Errorf("read the authorization server's answer: %w", err)
	}
	// GitHub gives its errors the status 200.
	if fault := (&refusal{}); response.StatusCode < http.StatusInternalServerError && json.Unmarshal(body, fault) == nil && fault.Code != "" {
		var sent secret.Set // some repeat the request, and this reaches logs and models
		for _, value := range []string{c.Secret, form.Get("code"), form.Get("refresh_token"), form.Get("token")} {
			sent.Add("secret", value)
		}
		fault.Description = sent.Scrub(fault.Description)
		return fault
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the authorization server answered HTTP %d", response.StatusCode)
	}
	if into != nil && json.Unmarshal(body, into) != nil {
		return errors.New("the authorization server's answer is not the JSON that OAuth asks for")
	}
	return nil
}

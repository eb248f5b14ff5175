package httpconn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/internal/x/sendonce"
	"writ.example/writ/internal/x/weburl"
)

// OAuth is the credential of OAuth's client credentials grant.
type OAuth struct {
	TokenURL    string `yaml:"token_url"`
	OAuthClient `yaml:",inline"`
	// Parameters are added to the request for a token, such as an audience.
	Parameters map[string]string `yaml:"parameters"`
}

// An OAuthClient is the part of [OAuth] that a preset cannot know.
type OAuthClient struct {
	ClientID     string   `yaml:"client_id"`
	ClientSecret string   `yaml:"client_secret"`
	Scopes       []string `yaml:"scopes"`
}

func (c *OAuthClient) check() error {
	switch {
	case c.ClientID == "":
		return invalid.Errorf("client_id", "is required")
	case c.ClientSecret == "":
		return invalid.Errorf("client_secret", "is required")
	}
	return nil
}

// addTo notes the secret in each form in which it is sent.
func (c *OAuthClient) addTo(secrets *secret.Set) {
	escaped := url.QueryEscape(c.ClientSecret)
	for _, form := range []string{c.ClientSecret, escaped, base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(c.ClientID) + ":" + escaped))} {
		secrets.Add("secret", form)
	}
}

const (
	// A write that is refused for an expired token is not sent again, so a token is replaced well before its end.
	renewBefore = time.Minute
	// unstatedLife is that of a token whose issuer names none.
	unstatedLife = time.Minute
	// rememberedTokens bounds how many are scrubbed: a service may still quote one that has been replaced.
	rememberedTokens = 16
)

// A tokenSource gets a connector's access tokens, and keeps them out of the service's replies. It is safe for concurrent use.
type tokenSource struct {
	grant   clientcredentials.Config
	secrets secret.Set // the client's own
	// fetching lets one request get a token while the others wait for it. It guards issued.
	fetching *semaphore.Weighted
	issued   []string
	current  atomic.Pointer[accessToken]
}

type accessToken struct {
	value   string
	renewAt time.Time
	// secrets are this token and those before it.
	secrets secret.Set
}

func newTokenSource(config *OAuth, allowPlainHTTP bool) (*tokenSource, error) {
	address, err := weburl.Service(config.TokenURL, allowPlainHTTP)
	if err := invalid.Join(invalid.Under(connector.AdvisePlainHTTP(err), "token_url"), config.check()); err != nil {
		return nil, err
	}
	s := &tokenSource{fetching: semaphore.NewWeighted(1), grant: clientcredentials.Config{
		TokenURL: address.String(), ClientID: config.ClientID, ClientSecret: config.ClientSecret, Scopes: config.Scopes, EndpointParams: url.Values{},
	}}
	config.addTo(&s.secrets)
	s.secrets.Add("url", address.String())
	for _, name := range slices.Sorted(maps.Keys(config.Parameters)) {
		if slices.Contains([]string{"grant_type", "client_id", "client_secret", "scope"}, name) {
			return nil, invalid.Under(invalid.Errorf(name, "is set by Writ"), "parameters")
		}
		s.grant.EndpointParams.Set(name, config.Parameters[name])
		s.secrets.Add(name, config.Parameters[name])
	}
	return s, nil
}

// A noToken is why a request was kept back. It holds only text, so that
// the fate of a request for a token cannot be taken for that of the write.
type noToken string

func (n noToken) Error() string { return "no access token: " + string(n) }

func (noToken) Is(target error) bool { return target == sendonce.ErrNotSent }

// The client's secret follows no redirect.
var tokenClient = &http.Client{Transport: sendonce.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func (s *tokenSource) token(ctx context.Context) (*accessToken, error) {
	if err := s.fetching.Acquire(ctx, 1); err != nil {
		return nil, noToken(err.Error())
	}
	defer s.fetching.Release(1)
	asked := time.Now()
	if held := s.current.Load(); held != nil && asked.Before(held.renewAt) {
		return held, nil
	}
	fetched, err := s.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, tokenClient))
	if err != nil {
		return nil, noToken(clip.Text(strings.ToValidUTF8(s.secrets.Scrub(whyNoToken(err)), "\uFFFD"), 500))
	}
	life := cmp.Or(fetched.Expiry, asked.Add(unstatedLife)).Sub(asked)
	// Without its monotonic reading, the time also passes while a laptop sleeps.
	token := &accessToken{value: fetched.AccessToken, renewAt: asked.Add(life - min(renewBefore, life/2)).Round(0)}
	s.issued = append(s.issued[max(len(s.issued)+1-rememberedTokens, 0):], token.value)
	for _, value := range s.issued {
		token.secrets.Add("token", value)
	}
	s.current.Store(token)
	return token, nil
}

// whyNoToken leaves out the endpoint's address, and any reply that is not OAuth's own error: it may hold a token.
func whyNoToken(err error) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		words := strings.TrimSpace(refusal.ErrorCode + " " + refusal.ErrorDescription)
		return strings.TrimSuffix(fmt.Sprintf("the token endpoint answered HTTP %d: %s", refusal.Response.StatusCode, words), ": ")
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return err.Error()
}

// authorize adds a token to header, if the connector uses any, and calls send once.
func (s *tokenSource) authorize(ctx context.Context, header http.Header, send func() (*http.Response, error)) (*http.Response, error) {
	if s == nil {
		return send()
	}
	token, err := s.token(ctx)
	if err != nil {
		return nil, err
	}
	header.Set("Authorization", "Bearer "+token.value)
	response, err := send()
	if err != nil {
		return nil, token.secrets.ScrubError(err)
	}
	if response.StatusCode == http.StatusUnauthorized {
		s.current.CompareAndSwap(token, nil)
	}
	token.scrub(response)
	return response, nil
}

// read makes a GET. Unlike a write, it gets a second try if its token is refused.
func (s *tokenSource) read(request *http.Request) (*http.Response, error) {
	try := func() (*http.Response, error) {
		attempt := request.Clone(request.Context())
		return s.authorize(request.Context(), attempt.Header, func() (*http.Response, error) { return sendonce.Transport.RoundTrip(attempt) })
	}
	response, err := try()
	if s != nil && err == nil && response.StatusCode == http.StatusUnauthorized {
		response.Body.Close()
		return try()
	}
	return response, err
}

// scrub takes the tokens out of a reply before anything reads it, which covers every result, error and preview.
func (t *accessToken) scrub(response *http.Response) {
	for _, values := range response.Header {
		for n, value := range values {
			values[n] = t.secrets.Scrub(value)
		}
	}
	body, err := sendonce.ReadReply(response, rawjson.MaxBytes)
	response.Body.Close()
	if response.Body = io.NopCloser(bytes.NewReader(t.secrets.ScrubJSON(body))); err != nil {
		response.Body = failedBody{t.secrets.ScrubError(err)}
	}
}

// A failedBody keeps an error for whoever needs the body. The status alone may settle the outcome.
type failedBody struct{ err error }

func (b failedBody) Read([]byte) (int, error) { return 0, b.err }

func (failedBody) Close() error { return nil }

package toolset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/rawjson"
)

// A Token is a short-lived bearer token.
type Token struct {
	Value string
	// ExpiresAt lets a [Client] use the token again. If it is zero, the source is asked for every attempt.
	ExpiresAt time.Time
}

// A TokenSource returns a token that holds exactly scope. It may be called
// concurrently. The text of its error is never shown to a model.
type TokenSource func(ctx context.Context, scope string) (Token, error)

// FixedToken is the source of a token that someone else obtained, with whatever scopes it has.
func FixedToken(value string) TokenSource {
	return func(context.Context, string) (Token, error) { return Token{Value: value}, nil }
}

// A TokenError means that a request was not sent, for want of a token.
type TokenError struct {
	Scope string
	Cause error
	// refused is set when Cause is the gateway's own word, which a model may see.
	refused bool
}

func (e *TokenError) Error() string {
	return fmt.Sprintf("TOKEN_UNAVAILABLE: there is no token for the scope %s: %v", e.Scope, e.Cause)
}

func (e *TokenError) Unwrap() error { return e.Cause }

func (e *TokenError) forModel() string {
	shown := *e
	if !e.refused {
		shown.Cause = errors.New("the host's token source failed")
	}
	return shown.Error() + "\n" + askTheUser
}

const (
	// renewBefore is how much of a token's life is left unused, for the request's journey and a clock that is off.
	renewBefore    = 10 * time.Second
	maxTokenLength = 16384
)

// A tokenCache keeps one token for each scope.
type tokenCache struct {
	source  TokenSource
	byScope sync.Map // to Token
}

func (c *tokenCache) get(ctx context.Context, scope string) (string, error) {
	if kept, ok := c.byScope.Load(scope); ok && time.Until(kept.(Token).ExpiresAt) > renewBefore {
		return kept.(Token).Value, nil
	}
	token, err := c.source(ctx, scope)
	if unanswered, ok := errors.AsType[exchangeError](err); ok {
		return "", unanswered.error
	}
	if refusal, ok := errors.AsType[*TokenError](err); ok {
		return "", refusal
	}
	notInHeader := func(r rune) bool { return r <= ' ' || r > '~' }
	if err == nil && (token.Value == "" || len(token.Value) > maxTokenLength || strings.ContainsFunc(token.Value, notInHeader)) {
		err = fmt.Errorf("a token must be 1 to %d printable ASCII characters, without spaces", maxTokenLength)
	}
	if err != nil {
		return "", &TokenError{Scope: scope, Cause: err}
	}
	c.byScope.Store(scope, token)
	return token.Value, nil
}

func (c *tokenCache) forget(scope string) { c.byScope.Delete(scope) }

// An exchangeError is an exchange that the gateway did not decide. It counts as a failed attempt of the request.
type exchangeError struct{ error }

// exchange is the source that trades the API key for a token (RFC 8693).
func (c *Client) exchange(ctx context.Context, scope string) (Token, error) {
	form := url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "scope": {scope},
		"subject_token": {c.options.APIKey}, "subject_token_type": {"urn:ietf:params:oauth:token-type:access_token"},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+"/oauth/token", strings.NewReader(form.Encode()))
	if err != nil {
		return Token{}, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	asked := time.Now()
	response, _, err := c.roundTrip(request, c.options.APIKey)
	if err == nil && (response.Status >= http.StatusInternalServerError || response.Status == http.StatusTooManyRequests) {
		err = fmt.Errorf("the token exchange got HTTP %d", response.Status)
	}
	if err != nil {
		return Token{}, exchangeError{err}
	}
	reply, _ := rawjson.ParseObject(response.Body) // what is not JSON has no known fields
	refuse := func(why string) (Token, error) {
		return Token{}, &TokenError{Scope: scope, Cause: errors.New(clip.Text(why, 500)), refused: true}
	}
	switch granted := cmp.Or(reply.Text("scope"), scope); {
	case response.Status != http.StatusOK:
		return refuse(cmp.Or(reply.Text("error_description"), fmt.Sprintf("/oauth/token answered HTTP %d; only Writ exchanges API keys", response.Status)))
	case granted != scope:
		return refuse("the gateway granted " + granted + " instead")
	}
	seconds, _ := strconv.Atoi(string(reply.Get("expires_in"))) // without it, the token is used once
	return Token{Value: reply.Text("access_token"), ExpiresAt: asked.Add(time.Duration(seconds) * time.Second)}, nil
}

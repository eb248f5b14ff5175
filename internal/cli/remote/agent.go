package remote

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/toolset"
)

// retryPause spares the provider a refresh for each request, while it is away or the gateway takes none of its tokens.
const retryPause = 5 * time.Second

// An agent is a [toolset.Gateway] that keeps its access token fresh.
type agent struct {
	dir       datadir.Dir
	url       string
	transport http.RoundTripper

	mu      sync.Mutex
	tokens  tokens
	current *client.Client
	// seen is the version of the record from which the tokens come.
	seen version
	// Until retryAt the token is not renewed while it is valid.
	retryAt time.Time
}

// Agent returns a client that acts as the user's agent. It follows a later sign-in or sign-out by itself.
func (r *Record) Agent(dir datadir.Dir) (*client.Client, error) {
	transport, err := r.TLS.OrEnvironment().Transport()
	if err != nil {
		return nil, err
	}
	a := &agent{dir: dir, url: r.URL, transport: transport, seen: r.version}
	return &client.Client{Gateway: a}, a.use(r.Tokens)
}

func (a *agent) use(t tokens) (err error) {
	if a.current == nil || t.Access != a.tokens.Access { // a refusal of the same client is then one of the same token
		a.current, err = client.Connect(a.url, toolset.ClientOptions{APIKey: t.Access, Transport: a.transport})
	}
	a.tokens = t
	return err
}

// Send repeats a request that was refused for its token, since the gateway has then done nothing.
func (a *agent) Send(ctx context.Context, request toolset.Request) (toolset.Response, error) {
	first, err := a.connect(ctx, nil)
	if err != nil {
		return toolset.Response{}, err
	}
	response, err := first.Send(ctx, request)
	if _, notExchanged := errors.AsType[*toolset.TokenError](err); !notExchanged && response.Status != http.StatusUnauthorized {
		return response, err
	}
	second, unrenewed := a.connect(ctx, first)
	if unrenewed != nil || second == first {
		return response, cmp.Or(unrenewed, err)
	}
	return second.Send(ctx, request)
}

// connect returns a client with a good token. refused is one whose token the gateway has turned down, or nil.
func (a *agent) connect(ctx context.Context, refused *client.Client) (*client.Client, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := versionOf(a.dir)
	if now == a.seen && (a.tokens.fresh() && a.current != refused || a.tokens.valid() && time.Now().Before(a.retryAt)) {
		return a.current, nil
	}
	a.seen = now
	var turnedDown string
	if a.current == refused {
		turnedDown = a.tokens.Access
	}
	renewed, err := renew(ctx, a.dir, a.url, turnedDown)
	if err != nil || turnedDown != "" {
		a.retryAt = time.Now().Add(retryPause)
	}
	if renewed.Access == "" {
		a.tokens = renewed
		return nil, err
	}
	err = a.use(renewed)
	return a.current, err
}

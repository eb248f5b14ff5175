package githubconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/internal/x/sendonce"
)

// maxReplyBytes is enough for a page of the longest issues, or a comparison with its patches.
const maxReplyBytes = 64 << 20

// apiVersion is not the newest: 2026-03-10 has no merge_commit_sha, which the lookup of a merge reads.
const apiVersion = "2022-11-28"

// A tokenSource supplies a request's bearer token. It is safe for concurrent use.
type tokenSource interface {
	token(context.Context) (string, error)
	// discard is told of a token that GitHub has refused, and reports whether the next may be another.
	discard(token string) bool
}

// A client calls one host's API, and keeps the promises of [sendonce]. Every reply but
// a 2xx is a [*statusError]: it follows no redirect, and repeats no write.
type client struct {
	root   string // with a final slash
	tokens tokenSource
	limit  *rateLimit
}

// A response is a success, without the token in it.
type response struct {
	header http.Header
	body   jsontext.Value
}

// fields are the body of a request.
type fields map[string]any

// lenient keeps one stranger's broken text from making a whole list unreadable.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// ask makes a request and decodes its reply. The path's parts must be escaped. A body may be nil.
func ask[T any](ctx context.Context, c *client, method, path string, body any) (T, http.Header, error) {
	var reply, none T
	answer, err := c.send(ctx, method, path, body)
	if err != nil {
		return none, nil, err
	}
	// An empty reply or a null must not pass for an empty list, which a lookup would take for absence.
	if kind := answer.body.Kind(); kind != '{' && kind != '[' {
		return none, nil, errUnreadable
	}
	if err := json.Unmarshal(answer.body, &reply, lenient); err != nil {
		return none, nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return reply, answer.header, nil
}

// send sends a write once. A read gets a second try after a short rate limit, or with a new token.
func (c *client) send(ctx context.Context, method, path string, body any) (response, error) {
	// Some parts of a path come from replies.
	address, err := url.Parse(c.root + path)
	if err != nil || slices.Contains(strings.Split(address.Path, "/"), "..") {
		return response{}, notSent{"the address is outside the configured API"}
	}
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body, lenient, json.Deterministic(true)); err != nil {
			return response{}, notSent{err.Error()}
		}
	}
	answer, curable, err := c.try(ctx, method, address, encoded)
	if curable && method == http.MethodGet {
		answer, _, err = c.try(ctx, method, address, encoded)
	}
	return answer, err
}

func (c *client) try(ctx context.Context, method string, address *url.URL, body []byte) (none response, curable bool, _ error) {
	if err := c.limit.wait(ctx); err != nil {
		return none, false, notSent{err.Error()}
	}
	token, err := c.tokens.token(ctx)
	if err != nil {
		return none, false, notSent{err.Error()}
	}
	var secrets secret.Set
	secrets.Add("token", token)
	header := http.Header{}
	header.Set("Accept", "application/vnd.github.v3+json")
	header.Set("Authorization", "Bearer "+token)
	header.Set("Cache-Control", "no-cache")
	header.Set("User-Agent", "writ")
	header.Set("X-GitHub-Api-Version", apiVersion)
	if body != nil {
		header.Set("Content-Type", "application/json")
	}

	var answer *http.Response
	if method == http.MethodGet {
		answer, err = sendonce.Transport.RoundTrip((&http.Request{Method: method, URL: address, Header: header}).WithContext(ctx))
	} else {
		answer, err = sendonce.Do(ctx, sendonce.Transport, method, address.String(), header, body)
	}
	if err != nil {
		return none, false, secrets.ScrubError(err)
	}
	reply, err := sendonce.ReadReply(answer, maxReplyBytes)
	if err = errors.Join(err, answer.Body.Close()); err != nil {
		return none, false, secrets.ScrubError(err)
	}
	// Scrubbing here covers every result, error and preview.
	reply = secrets.ScrubJSON(reply)

	if answer.StatusCode/100 != 2 {
		refusal := &statusError{status: answer.StatusCode, message: describe(answer.StatusCode, reply)}
		refusal.rateLimited = c.limit.observe(answer, refusal.message)
		return none, refusal.rateLimited || refusal.status == http.StatusUnauthorized && c.tokens.discard(token), refusal
	}
	c.limit.observe(answer, "")
	switch {
	// Only the reply to a merge in the background says where to ask for the outcome.
	case answer.StatusCode == http.StatusAccepted && !strings.HasSuffix(address.Path, backgroundMergePath):
		return none, false, action.ErrAccepted
	case method == http.MethodDelete && answer.StatusCode != http.StatusNoContent:
		return none, false, errUnreadable
	}
	return response{answer.Header, reply}, false, nil
}

// notSent says why a request was kept back. It holds only text, so that
// the fate of a request for a token cannot be taken for that of the write.
type notSent struct{ why string }

func (n notSent) Error() string { return n.why }

func (notSent) Is(target error) bool { return target == sendonce.ErrNotSent }

// describe returns GitHub's own words for a refusal.
func describe(status int, reply []byte) string {
	problem, _ := rawjson.ParseObject(reply) // what is no object has no members
	words := []string{cmp.Or(problem.Text("message"), problem.Object("details").Text("message"), http.StatusText(status))}
	for _, item := range problem.Items("errors") {
		detail, _ := rawjson.ParseObject(item)
		words = append(words, cmp.Or(detail.Text("message"), string(item)))
	}
	if status/100 == 3 {
		words = append(words, "Writ follows no redirect")
	}
	return clip.Text(strings.ToValidUTF8(strings.Join(words, "; "), "\uFFFD"), 1000)
}

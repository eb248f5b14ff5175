package client

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/secret"
	"writ.example/writ/toolset"
)

// longestPoll keeps a request that waits within the client's own timeout.
const longestPoll = 30 * time.Second

// A Gate is a gateway as a relay outside it sees it.
type Gate struct{ Client *Client }

// repeatable returns a request that does no harm if it arrives twice.
func repeatable(path string) toolset.Request {
	return toolset.Request{Method: http.MethodPost, Path: "/v1/relay" + path, IdempotencyKey: rand.Text()}
}

func callPath(runID, rest string) string { return "/calls/" + url.PathEscape(runID) + rest }

func waiting(wait time.Duration) string {
	return "?wait=" + url.QueryEscape(min(max(wait, 0), longestPoll).String())
}

// Pin implements relay.Gate, as do the methods below.
func (g Gate) Pin(ctx context.Context, listing action.Listing) ([]action.Verdict, error) {
	reply, err := call[wire.Verdicts](ctx, g.Client, repeatable("/tools"), listing)
	return reply.Verdicts, err
}

func (g Gate) Call(ctx context.Context, request action.CallRequest) (*action.Ruling, error) {
	request.Project = project()
	ruling, err := call[action.Ruling](ctx, g.Client, repeatable("/calls"), request)
	return &ruling, err
}

// project is the directory in which the host has started this process. A desktop program starts its servers in the root or at home, which says nothing.
var project = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	if home, _ := os.UserHomeDir(); dir == home || filepath.Dir(dir) == dir {
		return ""
	}
	return clip.Text(strings.ToValidUTF8(dir, "\uFFFD"), 1000)
})

func (g Gate) Await(ctx context.Context, runID, callID string, wait time.Duration) (bool, error) {
	reply, err := call[wire.Awaited](ctx, g.Client, repeatable(callPath(runID, "/await"+waiting(wait)+"&call="+url.QueryEscape(callID))), nil)
	return reply.Pinged, err
}

func (g Gate) Deliver(ctx context.Context, d action.Delivery) error {
	_, err := call[struct{}](ctx, g.Client, repeatable("/deliveries"), d)
	return err
}

func (g Gate) Refused(ctx context.Context, refusal action.Refusal) error {
	_, err := call[struct{}](ctx, g.Client, repeatable("/refusals"), refusal)
	return err
}

func (g Gate) Report(ctx context.Context, runID string, report action.Report) (*action.Errand, error) {
	reply, err := call[wire.PollReply](ctx, g.Client, repeatable(callPath(runID, "/report")), report)
	return reply.Errand, err
}

func (g Gate) Poll(ctx context.Context, target action.Target, claim string, wait time.Duration) (*action.Errand, error) {
	request := repeatable("/poll" + waiting(wait))
	request.IdempotencyKey = "" // a second try could take a second errand under the same claim
	reply, err := call[wire.PollReply](ctx, g.Client, request, wire.Poll{Target: target, Claim: claim})
	return reply.Errand, err
}

func (g Gate) Operations(ctx context.Context) ([]action.Operation, error) {
	return g.Client.Operations(ctx)
}

func (g Gate) Mask(ctx context.Context) (secret.Rules, error) {
	return call[secret.Rules](ctx, g.Client, toolset.Request{Method: http.MethodGet, Path: "/v1/relay/mask"}, nil)
}

// MayRead implements local.Gate.
func (g Gate) MayRead(ctx context.Context, reads action.FileReads) ([]action.Effect, error) {
	reply, err := call[wire.Effects](ctx, g.Client, repeatable("/reads"), reads)
	return reply.Effects, err
}

// Use asks about a call of a tool that the caller has itself, and waits up to half a minute.
func (g Gate) Use(ctx context.Context, use action.ToolUse, wait time.Duration) (*action.Ruling, error) {
	ruling, err := call[action.Ruling](ctx, g.Client, toolset.Request{Method: http.MethodPost, Path: "/v1/calls" + waiting(wait), IdempotencyKey: rand.Text()}, use)
	return &ruling, err
}

// Join says which session an MCP call belongs to.
func (g Gate) Join(ctx context.Context, join action.Join) error {
	_, err := call[struct{}](ctx, g.Client, repeatable("/joins"), join)
	return err
}

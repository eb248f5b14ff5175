// Package githubconn is the connector for github.com and GitHub Enterprise.
package githubconn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/x/invalid"
)

const (
	scheme         = "github://"
	adapterVersion = "1.0.0"
)

// A Connector is one account on one GitHub host.
type Connector struct {
	root        string // of the API, with a final slash
	api         *client
	credentials credentials
	allowed     allowlist
	times       action.Plan // without a target
}

// A target is all that an approval is for. It is stored, so a renamed field needs a migration.
type target struct {
	Root  string `json:"root"`
	Owner string `json:"owner"`
	Repo  string `json:"repo"`
	Tool  string `json:"tool"`
	// Author is the id of the account that writes, which outlasts its tokens and its name.
	Author int64  `json:"author"`
	Marker string `json:"marker"`
	Title  string `json:"title,omitzero"`
	// Body is as it is sent, with the signature.
	Body    string `json:"body,omitzero"`
	Head    string `json:"head,omitzero"`
	Base    string `json:"base,omitzero"`
	HeadSHA string `json:"headSha,omitzero"`
	Draft   bool   `json:"draft,omitzero"`
	// Number is the pull request to merge, or the issue to comment on.
	Number int    `json:"number,omitzero"`
	Method string `json:"method,omitzero"`
	// Stacked says that the pull request to merge is the lowest open one of a stack.
	Stacked bool `json:"stacked,omitzero"`
	// Undoes is set in the plan of an undo, to the id of the post that the write made.
	Undoes int64 `json:"undoes,omitzero"`
}

// A result is what a write reports. It is stored too.
type result struct {
	PRNumber       int64  `json:"prNumber,omitzero"`
	IssueNumber    int64  `json:"issueNumber,omitzero"`
	CommentID      int64  `json:"commentId,omitzero"`
	URL            string `json:"url,omitzero"`
	State          string `json:"state,omitzero"`
	IdempotencyKey string `json:"idempotencyKey"`
	Destination    string `json:"destination"`
	Head           string `json:"head,omitzero"`
	Base           string `json:"base,omitzero"`
	HeadSHA        string `json:"headSha,omitzero"`
	MergeSHA       string `json:"mergeSha,omitzero"`
}

// A job is one action on its way to GitHub.
type job struct {
	target
	api    *client
	action *action.Action
}

func (j *job) repository() string { return j.Owner + "/" + j.Repo }

// address returns the API's path for one under the repository.
func (j *job) address(path string) string { return "repos/" + j.repository() + "/" + path }

// call makes a request under the repository.
func call[T any](ctx context.Context, j *job, method, path string, body any) (T, error) {
	reply, _, err := ask[T](ctx, j.api, method, j.address(path), body)
	return reply, err
}

// A write is the steps of an operation, or of its undo. Only send changes anything.
type write interface {
	preview(context.Context, *job) (action.Preview, error)
	// prepare takes a last look before send. It returns a result if there is nothing left to do.
	prepare(context.Context, *job) (*result, error)
	// send makes exactly one request that writes.
	send(context.Context, *job) (*result, error)
	lookUp(context.Context, *job) (*result, error)
}

// A forward write is planned from arguments, where an undo is planned from a result.
type forward interface {
	write
	checkArguments(*action.Checker, arguments)
	// pin completes the job's target with what GitHub says now.
	pin(context.Context, *job) error
}

// Validate implements [connector.Connector].
func (c *Connector) Validate(ctx context.Context, a *action.Action) (action.Plan, error) {
	plan := c.times
	op, offered := operationFor(a.Envelope.Tool)
	path := strings.Split(strings.TrimPrefix(a.Envelope.Destination, scheme), "/")
	if !offered || len(path) != 3 || path[2] != op.collection || !c.allowed.allows(path[0], path[1]) {
		return plan, connector.Refuse(&a.Envelope, c.Operations())
	}
	args, err := op.parse(a.Envelope.Args)
	if err != nil {
		return plan, invalid.Under(err, "args")
	}
	j := &job{api: c.api, action: a, target: target{
		Root: c.root, Owner: path[0], Repo: path[1], Tool: op.tool, Marker: markerOf(a),
		Title: strings.TrimSpace(args.Title), Body: sign(args.Body, a), Head: args.Head, Base: args.Base,
		HeadSHA: args.HeadSHA, Draft: args.Draft, Number: args.Number, Method: args.Method,
	}}

	ctx, cancel := context.WithTimeout(ctx, plan.Timeout.Std())
	defer cancel()
	if j.Author, err = c.credentials.account(ctx, c.api); err != nil {
		return plan, planningError(fmt.Errorf("ask whose credentials these are: %w", err))
	}
	if err := c.checkRepository(ctx, j); err != nil {
		return plan, planningError(err)
	}
	if err := op.write.pin(ctx, j); err != nil {
		return plan, planningError(err)
	}
	plan.Undoable = op.undo != nil
	if j.Stacked {
		// What the gateway learns of these merges, that they may come late, is not true of the others.
		plan.Lookup = "stacked"
	}
	plan.Spec, err = json.Marshal(&j.target)
	return plan, err
}

func (c *Connector) checkRepository(ctx context.Context, j *job) error {
	repository, _, err := ask[repositoryReply](ctx, c.api, http.MethodGet, "repos/"+j.repository(), nil)
	switch {
	case isMissing(err):
		return invalid.Errorf("destination", "%s does not exist, has moved, or is hidden from the connector's account", j.repository())
	case err != nil:
		return err
	// GitHub ignores case and policy does not, so another spelling would escape a rule about this repository.
	case repository.Name != j.Repo && !c.allowed.names(j.Owner, j.Repo):
		return invalid.Errorf("destination", "must spell the repository as GitHub does: %s", repository.Name)
	}
	return nil
}

// open returns the job of a stored plan, and its steps.
func (c *Connector) open(a *action.Action) (*job, write, error) {
	t, err := connector.SpecOf[target](a)
	if err != nil {
		return nil, nil, err
	}
	op, known := operationFor(t.Tool)
	j := &job{target: t, api: c.api, action: a}
	switch {
	case !known:
		return nil, nil, connector.NotOffered("the write was not made by a GitHub connector")
	case t.Root != c.root:
		return nil, nil, action.Changed("the connector's url is no longer the one that the write was for, and its credentials go nowhere else")
	case t.Undoes != 0:
		return j, op.undo, nil
	}
	return j, op.write, nil
}

// Preview implements [connector.Connector].
func (c *Connector) Preview(ctx context.Context, a *action.Action) (action.Preview, error) {
	j, steps, err := c.open(a)
	if err != nil {
		return action.Preview{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.times.Timeout.Std())
	defer cancel()
	preview, err := steps.preview(ctx, j)
	preview.CanLookUp = true
	return preview, planningError(err)
}

// Execute implements [connector.Connector].
func (c *Connector) Execute(ctx context.Context, a *action.Action) (jsontext.Value, error) {
	j, steps, err := c.open(a)
	if err != nil {
		return nil, unsentError(err)
	}
	done, err := steps.prepare(ctx, j)
	if err != nil {
		return nil, unsentError(err)
	}
	if done == nil {
		if done, err = steps.send(ctx, j); err != nil {
			return nil, sendError(err)
		}
	}
	return done.encode(a)
}

// Lookup implements [connector.Connector].
func (c *Connector) Lookup(ctx context.Context, a *action.Action) (found action.Finding, _ error) {
	j, steps, err := c.open(a)
	if err != nil {
		return found, err
	}
	if found.Proof = action.ByMarker; j.Undoes != 0 {
		found.Proof = action.ByValue
	}
	made, err := steps.lookUp(ctx, j)
	if err == nil {
		found.Result, err = made.encode(a)
	}
	return found, err
}

func (r *result) encode(a *action.Action) (jsontext.Value, error) {
	r.IdempotencyKey, r.Destination = a.Envelope.IdempotencyKey, a.Envelope.Destination
	return json.Marshal(r)
}

// Compensate implements [connector.Connector]. Any patch is accepted, as Praetor does, and none has an effect.
func (c *Connector) Compensate(written *action.Action, patch jsontext.Value) (action.Undo, action.Plan, error) {
	plan := written.Plan
	plan.Undoable = false
	t, err := connector.SpecOf[target](written)
	if err != nil {
		return action.Undo{}, plan, err
	}
	op, known := operationFor(t.Tool)
	if !known || op.undo == nil || t.Undoes != 0 {
		return action.Undo{}, plan, connector.ErrNoUndo
	}
	// A person who resolves an action supplies its result, so this may be anything. The undo checks the post's marker.
	var made result
	err = json.Unmarshal(written.Outcome.Result, &made)
	if t.Undoes = max(made.PRNumber, made.IssueNumber, made.CommentID); err != nil || t.Undoes <= 0 {
		return action.Undo{}, plan, errors.New("the undo cannot be addressed: the result has no prNumber, issueNumber or commentId")
	}
	if patch == nil {
		patch = connector.NoPatch
	}
	plan.Spec, err = json.Marshal(&t)
	return action.Undo{EffectType: "compensate." + op.tool, AdapterVersion: adapterVersion, Patch: patch}, plan, err
}

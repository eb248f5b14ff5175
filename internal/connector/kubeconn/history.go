package kubeconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/sendonce"
)

// alone returns the path that lists or watches just this deployment.
func (r reference) alone() string {
	return collection("apps/v1", r.Namespace, "deployments") + "?fieldSelector=" + url.QueryEscape("metadata.name="+r.Name)
}

// bookmark returns the present point in the API server's history, or "" if the account may not ask.
// The deployment's own resourceVersion will not do: it may be older than all that the server remembers.
func (c *cluster) bookmark(ctx context.Context, r reference) (string, error) {
	var page struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	}
	_, err := c.call(ctx, http.MethodGet, r.alone(), nil, &page)
	if refusedWith(err, http.StatusForbidden) {
		return "", nil
	}
	return page.Metadata.ResourceVersion, err
}

// authorInReplay has the API server replay the deployment's changes since the dry run, up to the
// generation that the write would have made. A watch skips none: if it has forgotten one, it fails.
func (c *cluster) authorInReplay(ctx context.Context, w write) (string, error) {
	if w.Bookmark == "" {
		return "", errors.New("the account may not list and watch deployments")
	}
	path := w.Deployment.alone() + "&watch=true&timeoutSeconds=5&resourceVersion=" + url.QueryEscape(w.Bookmark)
	response, err := sendonce.Do(ctx, c.transport, http.MethodGet, c.server+path, http.Header{"Accept": {"application/json"}}, nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the watch was answered HTTP %d", response.StatusCode)
	}
	next := w.Generation + 1
	for events := jsontext.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)); ; {
		var event struct {
			Type   string   `json:"type"`
			Object workload `json:"object"`
		}
		err := json.UnmarshalDecode(events, &event)
		switch d := &event.Object; {
		// An error's event holds no deployment, and so no UID.
		case err != nil, d.Metadata.UID != w.UID, d.Metadata.Generation > next:
			return "", errors.New("the API server no longer has that part of its history")
		case d.Metadata.Generation == next:
			return journalOn(d, w.UID).Writes[next], nil
		case event.Type == "DELETED":
			return "", nil
		}
	}
}

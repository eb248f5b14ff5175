package httpconn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/connector"
	"writ.example/writ/internal/recipe"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/internal/x/sendonce"
	"writ.example/writ/toolset"
)

// reachable returns an action's target with what its last read has added, unless today's credentials were never meant for it.
func (c *Connector) reachable(a *action.Action) (target, error) {
	t, err := c.targetOf(a)
	if err == nil && !strings.HasPrefix(t.Base+"/", c.origin+"/") && a.Plan.Credentials != c.times.Credentials {
		err = errors.New("the connector now has another host and other credentials than it had for the write")
	}
	if err == nil && a.Plan.Where != "" {
		var last lastRead
		where, missing := c.references.fillIn([]byte(a.Plan.Where))
		if err = cmp.Or(missing, json.Unmarshal(where, &last)); t.LateBody != "" {
			t.Body = last.Body
		}
		t.tag = last.IfMatch
	}
	return t, err
}

// Execute implements [connector.Connector].
func (c *Connector) Execute(ctx context.Context, a *action.Action) (jsontext.Value, error) {
	t, err := c.reachable(a)
	if err != nil {
		return nil, connector.NotSent(err)
	}
	body, contentType, err := encode(t.bodyFor(a), t.ContentType)
	if err != nil {
		return nil, connector.NotSent(err)
	}
	header := c.headerAccepting(t.Accept)
	header.Set("Idempotency-Key", a.RunID)
	if trace := cmp.Or(toolset.Trace(ctx), a.Trace); trace != "" {
		header.Set(toolset.TraceHeader, trace)
	}
	if t.tag != "" {
		header.Set("If-Match", t.tag)
	}
	if body != nil {
		header.Set("Content-Type", cmp.Or(contentType, header.Get("Content-Type"), "application/json"))
	}
	response, err := c.tokens.authorize(ctx, header, func() (*http.Response, error) {
		return sendonce.Do(ctx, sendonce.Transport, t.Method, t.Base+t.Path, header, body)
	})
	if errors.Is(err, sendonce.ErrNotSent) {
		return nil, connector.NotSent(err)
	}
	if err != nil {
		return nil, fmt.Errorf("no reply: %w", c.secrets.ScrubError(err))
	}
	defer response.Body.Close()

	switch status := response.StatusCode; {
	case status == http.StatusAccepted && a.Preview.CanLookUp:
		return nil, action.ErrAccepted
	case status/100 == 2 && t.Reading == (Reading{}):
		return c.readBody(&t, response)
	case status/100 == 2:
		reply, err := c.readReply(&t, response)
		if err != nil {
			return nil, err
		}
		result, err := t.Reading.ofReply(t.values(a).Variables(), reply)
		return c.secrets.ScrubJSON(result), c.secrets.ScrubError(err)
	case status == http.StatusPreconditionFailed && t.tag != "":
		return nil, &connector.Failure{Sent: true, Cause: action.Changed("the record changed just before the request, which the service therefore refused")}
	}
	return nil, connector.Answered(response.StatusCode, c.describe(&t, response))
}

// headerAccepting returns the connector's headers, for a request that may ask for another media type than they do.
func (c *Connector) headerAccepting(mediaType string) http.Header {
	header := c.header.Clone()
	if mediaType != "" {
		header.Set("Accept", mediaType)
	}
	return header
}

// omitted stands in for a reply that cannot be kept.
const (
	pastLimits = "the reply is past the limits on size or form"
	omitted    = `{"omitted":"` + pastLimits + `"}`
)

func (c *Connector) readReply(t *target, response *http.Response) (reply recipe.Reply, err error) {
	reply.Header = make(map[string]string, len(response.Header))
	for name, values := range response.Header {
		reply.Header[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	reply.Body, err = c.readBody(t, response)
	return reply, err
}

// readBody reads the body of a 2xx reply.
func (c *Connector) readBody(t *target, response *http.Response) (jsontext.Value, error) {
	body, err := sendonce.ReadReply(response, rawjson.MaxBytes)
	if errors.Is(err, sendonce.ErrTooLarge) {
		return jsontext.Value(omitted), nil
	}
	if err != nil {
		return nil, c.secrets.ScrubError(err)
	}
	body = c.scrub(t, bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	if result, ok := action.Storable(body); ok {
		return result, nil
	}
	contentType := strings.ToLower(response.Header.Get("Content-Type"))
	switch {
	case len(body) == 0:
		return jsontext.Value("{}"), nil
	case jsontext.Value(body).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)):
		return jsontext.Value(omitted), nil
	// A page of HTML is more likely a proxy's sign-in form than the service's answer.
	case strings.Contains(contentType, "json"), strings.Contains(contentType, "html") && !strings.Contains(t.Accept, "html"):
		return nil, fmt.Errorf("the service answered HTTP %d, but not with valid JSON", response.StatusCode)
	case t.Method == http.MethodGet && !utf8.Valid(body):
		return nil, errors.New("the service answered with neither JSON nor text")
	default:
		return rawjson.Object{{Name: "text", Value: rawjson.Quote(string(body))}}.JSON(), nil
	}
}

// describe words a reply that is not a success.
func (c *Connector) describe(t *target, response *http.Response) string {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // a part will do
	text := strings.ToValidUTF8(string(c.scrub(t, bytes.TrimSpace(body))), "\uFFFD")
	return strings.TrimSuffix(fmt.Sprintf("the service answered HTTP %d: %s", response.StatusCode, clip.Text(text, 1000)), ": ")
}

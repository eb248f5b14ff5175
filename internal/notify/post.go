package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
)

// A redirect would take the signature, or the notice, to an address that nobody has named.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A refusal is a receiver's answer other than 2xx.
type refusal struct {
	status     int
	retryAfter action.Duration
}

func (r refusal) Error() string { return "the receiver answered HTTP " + strconv.Itoa(r.status) }

func (c *Channel) post(ctx context.Context, body []byte, header http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	var response *http.Response
	if err == nil {
		request.Header = header
		header.Set("Content-Type", "application/json")
		response, err = client.Do(request)
	}
	if quotesURL, ok := errors.AsType[*url.Error](err); ok {
		return quotesURL.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 12) // without it, the usual pause
	return refusal{response.StatusCode, action.Duration(seconds) * action.Second}
}

func (c *Channel) postWebhook(ctx context.Context, signer *standardwebhooks.Webhook, m message) error {
	body, err := json.Marshal(&m.notice)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(m.id, now, body)
	if err != nil {
		return err
	}
	header := http.Header{}
	header.Set(standardwebhooks.HeaderWebhookID, m.id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return c.post(ctx, body, header)
}

// postToSlack uses an incoming webhook. An agent's text goes only into plain_text, where Slack sees no mention or link.
func (c *Channel) postToSlack(ctx context.Context, m message) error {
	section := func(text map[string]any) any { return map[string]any{"type": "section", "text": text} }
	body, err := json.Marshal(map[string]any{
		"text": m.title(), "unfurl_links": false,
		"blocks": []any{
			section(map[string]any{"type": "mrkdwn", "text": fmt.Sprintf("*%s*: <%s|open it in Writ>", m.title(), m.Data.URL)}),
			section(map[string]any{"type": "plain_text", "emoji": false, "text": clip.Text(escapeMarkup(m.summary()), 2900)}),
		},
	})
	if err != nil {
		return err
	}
	return c.post(ctx, body, http.Header{})
}

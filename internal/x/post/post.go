// Package post delivers bodies to receivers that an operator has named. Its errors never quote an address, which may be the credential.
package post

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Client follows no redirect, which would take a credential, or the body, to an address that nobody has named.
var Client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

const maxAnswerBytes = 64 << 10

// A Refusal is a receiver's answer other than 2xx.
type Refusal struct {
	Status int
	// RetryAfter is zero unless the receiver has asked for a pause.
	RetryAfter time.Duration
}

func (r Refusal) Error() string { return "the receiver answered HTTP " + strconv.Itoa(r.Status) }

// Do posts a body once, and returns the start of the answer.
func Do(ctx context.Context, address string, header http.Header, body []byte) (answer []byte, _ error) {
	return DoWith(ctx, Client, address, header, body)
}

// DoWith is [Do] for a receiver that needs a client of its own, which must follow no redirect either.
func DoWith(ctx context.Context, client *http.Client, address string, header http.Header, body []byte) (answer []byte, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	var response *http.Response
	if err == nil {
		request.Header = header
		response, err = client.Do(request)
	}
	if quotesURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, quotesURL.Err
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 12) // without it, the usual pause
		return nil, Refusal{response.StatusCode, time.Duration(seconds) * time.Second}
	}
	answer, _ = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // the status has said that it was taken
	return answer, nil
}

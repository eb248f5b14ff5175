// Package sendonce makes HTTP requests that net/http will not repeat, and
// tells a request that never left from one whose fate is unknown. It reads their replies within a limit.
package sendonce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"writ.example/writ/internal/x/direct"
	"writ.example/writ/internal/x/invalid"
)

// ErrNotSent promises that no byte of the request left this process.
var ErrNotSent = errors.New("no connection")

// Transport is the one for [Do] wherever no settings are needed. Being shared, it keeps its connections over a reload.
var Transport = direct.New(NewTransport())

// NewTransport returns a transport for [Do] that can be given settings. It speaks HTTP/1.1 only, since
// the HTTP/2 client has retries of its own.
func NewTransport() *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		Protocols:           &protocols,
		MaxIdleConnsPerHost: 256,
		// A write on a connection that the server is just closing has an unknown
		// outcome. Few servers close an idle one sooner than after two seconds.
		IdleConnTimeout: 1500 * time.Millisecond,
	}
}

// Do sends one request. It follows no redirect and never tries again.
// After an error that does not wrap [ErrNotSent], the request may have arrived.
func Do(ctx context.Context, transport http.RoundTripper, method, url string, header http.Header, body []byte) (*http.Response, error) {
	return do(ctx, transport, method, url, header, body, func(request *http.Request) {
		// When a reused connection drops, net/http replays a request with an Idempotency-Key,
		// unless it has a body that cannot be read again. So even an empty one gets a reader.
		request.Body, request.GetBody = io.NopCloser(bytes.NewReader(body)), nil
	})
}

// DoRead is [Do] for a request that changes nothing. It may take a connection that has long been idle, and goes again if that gives no answer.
func DoRead(ctx context.Context, transport http.RoundTripper, method, url string, header http.Header, body []byte) (*http.Response, error) {
	return do(ctx, transport, method, url, maps.Clone(header), body, func(request *http.Request) {
		request.Header["Idempotency-Key"] = nil // with no value, it is not sent
	})
}

func do(ctx context.Context, transport http.RoundTripper, method, url string, header http.Header, body []byte, adjust func(*http.Request)) (*http.Response, error) {
	if err := CheckDeadline(ctx); err != nil {
		return nil, err
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		// The error would quote the URL, which may hold a secret.
		return nil, fmt.Errorf("%w: the request's URL is not valid", ErrNotSent)
	}
	request.Header = header
	adjust(request)

	response, err := transport.RoundTrip(request)
	if err != nil && !connected.Load() {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	return response, err
}

// CheckDeadline returns an [ErrNotSent] if it is too late to send. The deadline can be past
// while the context goes on: after a pause, or while it waits for a reply that has no room.
func CheckDeadline(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return fmt.Errorf("%w: %w", ErrNotSent, context.DeadlineExceeded)
	}
	return nil
}

// Header checks the headers that an operator has configured.
func Header(configured map[string]string) (http.Header, error) {
	header := http.Header{}
	for name, value := range configured {
		name, value := http.CanonicalHeaderKey(name), strings.TrimSpace(value)
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, invalid.Errorf(name, "is not a valid HTTP header")
		}
		// A line that is copied from a web page may have one after "Bearer", where nobody can see it.
		if name == "Authorization" && strings.Contains(value, "\u00a0") {
			return nil, invalid.Errorf(name, "has a no-break space; type a plain one in its place")
		}
		if strings.HasPrefix(name, "Mcp-") || slices.Contains([]string{"Idempotency-Key", "Content-Length", "Host", "Transfer-Encoding"}, name) {
			return nil, invalid.Errorf(name, "is set by Writ")
		}
		header.Set(name, value)
	}
	return header, nil
}

// Package direct makes small HTTP/1.1 requests on their caller's goroutine.
//
// net/http's transport hands each request to one goroutine and takes the response from another, and waking those
// takes longer than a request to a nearby server does. net/http still writes and parses every byte here.
package direct

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"time"
)

const (
	// largestBody fits in a socket's buffer. A larger one needs a reader at its side, since a server may refuse it half way.
	largestBody = 32 << 10
	// longestIdle is how long a connection is kept for requests that can be repeated. An agent's calls are seconds
	// apart, and a new connection to a distant server costs two round trips.
	longestIdle = 50 * time.Second
)

// A Transport is safe for concurrent use.
type Transport struct {
	base *http.Transport
	idle pool
}

// New returns a transport with the settings of base, which must not change any more. It leaves to base
// every request that is large, goes through a proxy, or may use HTTP/2.
//
// It repeats only what net/http would: a request that [isRepeatable], when a connection that had been idle gives no answer.
// Any other request takes no connection that has been idle for longer than base's IdleConnTimeout.
func New(base *http.Transport) *Transport {
	return &Transport{base: base, idle: pool{size: max(base.MaxIdleConnsPerHost, http.DefaultMaxIdleConnsPerHost)}}
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !t.takes(request) {
		return t.base.RoundTrip(request)
	}
	oldest, repeatable := t.base.IdleConnTimeout, isRepeatable(request)
	if repeatable {
		oldest = longestIdle
	}
	if c := t.idle.take(originOf(request.URL), oldest); c != nil {
		response, err := t.exchange(c, request)
		if !repeatable || !errors.Is(err, errUnanswered) {
			return response, err
		}
		if request, err = rewound(request); err != nil {
			return nil, err
		}
	}
	c, err := t.dial(request.Context(), originOf(request.URL))
	if err != nil {
		closeBody(request)
		return nil, err
	}
	return t.exchange(c, request)
}

func (t *Transport) takes(request *http.Request) bool {
	isPlain, isHTTP1 := request.URL.Scheme == "http", request.URL.Scheme == "https" && !t.base.ForceAttemptHTTP2
	if !canSeeClose || !isPlain && !isHTTP1 || request.ContentLength > largestBody || request.ContentLength < 0 || !isWellFormed(request) {
		return false
	}
	if t.base.Proxy == nil {
		return true
	}
	proxy, err := t.base.Proxy(request)
	return proxy == nil && err == nil
}

// isRepeatable is net/http's rule: the body can be read again, and the method or a header says that a second try does no harm.
func isRepeatable(request *http.Request) bool {
	_, keyed := request.Header["Idempotency-Key"]
	return (request.Body == nil || request.GetBody != nil) && (request.Method == http.MethodGet || keyed)
}

func rewound(request *http.Request) (_ *http.Request, err error) {
	again := *request
	if request.Body != nil {
		again.Body, err = request.GetBody()
	}
	return &again, err
}

func closeBody(request *http.Request) {
	if request.Body != nil {
		_ = request.Body.Close()
	}
}

func (t *Transport) dial(ctx context.Context, to origin) (*conn, error) {
	dial := t.base.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	socket, err := dial(ctx, "tcp", net.JoinHostPort(to.host, to.port))
	if err != nil {
		return nil, err
	}
	if !to.secure {
		return newConn(to, socket, socket), nil
	}
	config := cmp.Or(t.base.TLSClientConfig.Clone(), &tls.Config{})
	config.ServerName, config.NextProtos = cmp.Or(config.ServerName, to.host), []string{"http/1.1"}
	secured := tls.Client(socket, config)
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.base.TLSHandshakeTimeout, time.Minute))
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return newConn(to, socket, secured), nil
}

func (t *Transport) exchange(c *conn, request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Err() != nil {
		t.idle.put(c)
		closeBody(request)
		return nil, context.Cause(ctx)
	}
	if trace := httptrace.ContextClientTrace(ctx); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: c.stream})
	}
	detach := context.AfterFunc(ctx, c.close)
	response, err := c.exchange(request)
	if err != nil {
		detach()
		c.close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	mayStay := !response.Close && !request.Close
	watchBody(response, func(whole bool) {
		if detach() && whole && mayStay && c.in.Buffered() == 0 {
			t.idle.put(c)
		} else {
			c.close()
		}
	})
	return response, nil
}

package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/sse"
	"writ.example/writ/internal/x/room"
	"writ.example/writ/internal/x/sendonce"
)

// This file is the transport of 2024-11-05. One stream brings all that the server says, and its first event says where to post.

// endpointTimeout is how long a stream gets to name that address.
const endpointTimeout = 5 * time.Second

var errNotOld = errors.New("the server does not speak the old SSE transport")

// mayBeOld reports whether an answer to initialize is one that a server of the old transport gives.
func mayBeOld(reply *Reply, err error) bool {
	status := 0
	if refusal, refused := errors.AsType[*StatusError](err); refused {
		status = refusal.Status
	} else if err == nil && reply.Status != http.StatusBadRequest { // that one has read the request
		status = reply.Status
	}
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// openOld opens the stream, and makes the link one of the old transport. The link then ends when the stream does.
func (l *httpLink) openOld(ctx context.Context, need Need) (err error) {
	stream, hangUp := context.WithCancel(l.life)
	detach := context.AfterFunc(ctx, hangUp)
	defer func() {
		if detach(); err != nil {
			hangUp()
		}
	}()
	header := l.header("")
	header.Set("Accept", sse.ContentType)
	response, err := l.authorized(ctx, need, true, header, func() (*http.Response, error) { //nolint:bodyclose // it is closed once it has been read
		defer time.AfterFunc(endpointTimeout, hangUp).Stop()
		return l.do(stream, sendonce.Do, http.MethodGet, header, nil)
	})
	if _, lacksToken := errors.AsType[tokenless](err); lacksToken {
		return err
	} else if err != nil {
		return errNotOld
	}
	if response.StatusCode != http.StatusOK || !isStream(response) {
		_ = response.Body.Close()
		if response.StatusCode == http.StatusUnauthorized {
			return &StatusError{Status: response.StatusCode, Header: response.Header}
		}
		return errNotOld
	}

	defer time.AfterFunc(endpointTimeout, hangUp).Stop()
	opened := make(chan error, 1)
	go func() {
		defer response.Body.Close()
		defer hangUp()
		l.readOld(stream, response, opened)
	}()
	return <-opened
}

// readOld reads the stream to its end. It sends one value on opened.
func (l *httpLink) readOld(ctx context.Context, response *http.Response, opened chan<- error) {
	events := room.NewReader(ctx, response.Body, l.conn.options.Room)
	defer events.EndMessage()
	refusal := errNotOld
	err := sse.ReadNamed(events, jsonrpc.MaxMessageBytes, &sse.Cursor{}, func(name string, data []byte) bool {
		defer events.EndMessage()
		if l.old.Load() {
			return name != sse.Message || l.receiveOld(events, data)
		}
		from := response.Request.URL
		to, err := from.Parse(string(data))
		if name != "endpoint" || err != nil {
			return false
		}
		if to.Scheme != from.Scheme || to.Host != from.Host {
			refusal = errors.New("the server asks for messages to be posted to another host, which would get its credentials")
			return false
		}
		l.url.Store(new(to.String()))
		l.old.Store(true)
		opened <- nil
		return true
	})
	if !l.old.Load() {
		opened <- refusal
		return
	}
	if err != nil && ctx.Err() == nil {
		l.conn.options.Log.Info("the server's stream has ended; the next request connects again", "error", l.conn.options.Secrets.ScrubError(err))
	}
	l.end()
}

func (l *httpLink) receiveOld(events *room.Reader, data []byte) (more bool) {
	if events.Weigh(data) != nil {
		return false // the context has ended
	}
	switch m, refusal := jsonrpc.Parse(l.scrub(data)); {
	case refusal != nil:
		l.conn.options.Log.Info("the server sent an event that is not a message", "error", refusal)
	case m.Method != "":
		l.conn.deliver(m, nil)
	default:
		events.EndMessage() // its call counts it from here on
		l.conn.calls.answer(m.ID, m)
	}
	return true
}

// awaitOld waits for the response to a request that the server has accepted.
func (l *httpLink) awaitOld(ctx context.Context, c *call) (*jsonrpc.Message, error) {
	select {
	case response := <-c.response:
		return response, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-l.life.Done():
		if len(c.response) > 0 {
			return <-c.response, nil
		}
		return nil, errors.Join(errors.New("the server's stream ended without a response"), io.ErrUnexpectedEOF)
	}
}

package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/sse"
	"writ.example/writ/internal/x/await"
	"writ.example/writ/internal/x/room"
	"writ.example/writ/internal/x/sendonce"
)

// maxIdleResumes bounds how often a stream is resumed without bringing an event.
const maxIdleResumes = 5

// awaitInStream reads events up to the call's response. A server may close the
// stream before that, and expect it to be resumed; that repeats no request.
func (l *httpLink) awaitInStream(ctx context.Context, c *call, stream io.Reader) (*jsonrpc.Message, error) {
	cursor := sse.Cursor{Retry: time.Second}
	err := l.readEvents(ctx, stream, &cursor, c)
	for idle := 0; len(c.response) == 0; idle++ {
		if errors.Is(err, bufio.ErrTooLong) {
			return nil, errUnreadable
		}
		if cursor.LastID == "" || idle == maxIdleResumes || !await.Sleep(ctx, cursor.Retry) {
			return nil, errors.Join(errors.New("the server's stream ended without a response"), err)
		}
		before := cursor.LastID
		if err = l.get(ctx, &cursor, c); cursor.LastID != before {
			idle = -1
		}
	}
	return <-c.response, nil
}

// readEvents reads a stream to its end, or until c, which may be nil, is answered.
func (l *httpLink) readEvents(ctx context.Context, stream io.Reader, cursor *sse.Cursor, c *call) error {
	events := room.NewReader(ctx, stream, l.conn.options.Room)
	defer events.EndMessage()
	return sse.Read(events, jsonrpc.MaxMessageBytes, cursor, func(data []byte) bool {
		defer events.EndMessage()
		if events.Weigh(data) != nil {
			return false // the context has ended
		}
		switch m, refusal := jsonrpc.Parse(l.scrub(data)); {
		case refusal != nil:
			l.conn.options.Log.Info("the server sent an event that is not a message", "error", refusal)
		case m.Method != "":
			l.conn.deliver(m, c)
		case c != nil && bytes.Equal(m.ID, c.sent.ID):
			events.EndMessage() // its call counts it from here on
			l.conn.calls.answer(m.ID, m)
		}
		return c == nil || len(c.response) == 0
	})
}

func (l *httpLink) get(ctx context.Context, cursor *sse.Cursor, c *call) error {
	header := l.header("")
	header.Set("Accept", sse.ContentType)
	if cursor.LastID != "" {
		header.Set("Last-Event-ID", cursor.LastID)
	}
	response, err := l.authorized(ctx, Need{}, true, header, func() (*http.Response, error) { return l.do(ctx, sendonce.Do, http.MethodGet, header, nil) })
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !isStream(response) {
		return &StatusError{Status: response.StatusCode}
	}
	return l.readEvents(ctx, response.Body, cursor, c)
}

// loginPause is how often a stream that lacks a token looks whether the login is back.
const loginPause = 30 * time.Second

// listen keeps open the stream on which a server speaks outside any call, if it offers one.
func (l *httpLink) listen() {
	cursor := sse.Cursor{Retry: time.Second}
	for {
		err, pause := l.get(l.life, &cursor, nil), max(cursor.Retry, 100*time.Millisecond)
		if _, lacksToken := errors.AsType[tokenless](err); lacksToken {
			pause = max(pause, loginPause)
		}
		if refusal, refused := errors.AsType[*StatusError](err); refused && refusal.Status < 500 || !await.Sleep(l.life, pause) {
			return
		}
	}
}

package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/sse"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/room"
	"writ.example/writ/internal/x/sendonce"
)

// errSessionLost is the server's word that it does not know the session, and so did nothing.
var errSessionLost = &StatusError{Status: http.StatusNotFound, Body: "it has forgotten the session, and did not take the request"}

// An httpLink is a session with a Streamable HTTP server, or the lack of one.
// It builds every header itself: none of a caller's reaches the server.
type httpLink struct {
	conn      *Conn
	transport http.RoundTripper
	session   atomic.Pointer[session]
	// cookies are the server's, or those with which a load balancer keeps the session on one of its servers.
	cookies *cookiejar.Jar
	// url is the endpoint's, or where on the same host that has redirected to.
	url atomic.Pointer[string]
	// old says that the server speaks the old SSE transport. url is then where its stream has said to post.
	old       atomic.Bool
	tokens    atomic.Pointer[sentTokens]
	listening sync.Once
	// life ends when the link is closed, or the server forgets the session.
	life context.Context
	end  context.CancelFunc
}

type session struct{ id, revision string }

func newHTTPLink(conn *Conn) *httpLink {
	l := &httpLink{conn: conn, transport: cmp.Or[http.RoundTripper](conn.options.Transport, sendonce.Transport)}
	l.cookies, _ = cookiejar.New(nil) // it has no error to give
	l.session.Store(&session{})
	l.tokens.Store(&sentTokens{})
	l.url.Store(&conn.endpoint.URL)
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

func (l *httpLink) header(revision string) http.Header {
	header := make(http.Header, len(l.conn.endpoint.Header)+8)
	header.Set("User-Agent", "writ")
	maps.Copy(header, l.conn.endpoint.Header)
	header.Set("Accept", "application/json, "+sse.ContentType)
	if s := l.session.Load(); !protocol.IsStateless(revision) {
		revision = cmp.Or(s.revision, revision)
		if s.id != "" {
			header.Set(protocol.HeaderSession, s.id)
		}
	}
	if revision != "" {
		header.Set(protocol.HeaderRevision, revision)
	}
	return header
}

// A sender is [sendonce.Do] or [sendonce.DoRead].
type sender func(ctx context.Context, transport http.RoundTripper, method, url string, header http.Header, body []byte) (*http.Response, error)

// do sends one request, with the cookies that the server has set. The header stays as it was given.
func (l *httpLink) do(ctx context.Context, send sender, method string, header http.Header, body []byte) (*http.Response, error) {
	to := *l.url.Load()
	// Without a session there is nothing to keep, and several callers may share the link.
	if protocol.IsStateless(header.Get(protocol.HeaderRevision)) {
		return send(ctx, l.transport, method, to, header, body)
	}
	address, err := url.Parse(to)
	if err != nil {
		return nil, fmt.Errorf("%w: the server's URL is not valid", sendonce.ErrNotSent)
	}
	if cookies := l.cookies.Cookies(address); len(cookies) > 0 {
		request := http.Request{Header: header.Clone()}
		for _, cookie := range cookies {
			// One that the operator has configured says who Writ is to the server, and is not the server's to replace.
			if _, err := request.Cookie(cookie.Name); err != nil {
				request.AddCookie(cookie)
			}
		}
		header = request.Header
	}
	response, err := send(ctx, l.transport, method, to, header, body)
	if err == nil {
		l.cookies.SetCookies(address, response.Cookies())
	}
	return response, err
}

func revisionOf(m *jsonrpc.Message, fallback string) string {
	return cmp.Or(m.Meta.Text(protocol.MetaRevision), fallback)
}

// post makes a request under ctx. Its token is waited for under waiting, which is its caller's.
func (l *httpLink) post(ctx, waiting context.Context, r Request) (*http.Response, error) {
	revision := revisionOf(r.Message, r.Revision)
	header := l.header(revision)
	header.Set("Content-Type", "application/json")
	if protocol.IsStateless(revision) && r.Method != "" {
		protocol.MirrorRequest(r.Message).Set(header)
		protocol.MirrorArguments(r.Definition, r.Params.Get("arguments")).Set(header)
	}
	isWrite := !r.Repeatable && r.IsRequest() && r.Method != "initialize"
	send := sendonce.Do
	// A request about a task may be a write's next step.
	if r.Repeatable && !strings.HasPrefix(r.Method, "tasks/") {
		send = sendonce.DoRead
	}
	response, err := l.authorized(waiting, needOf(waiting, r), !isWrite, header, func() (*http.Response, error) {
		response, err := l.do(ctx, send, http.MethodPost, header, r.Raw)
		// Frameworks often send /mcp on to /mcp/. A write always follows a list, which has found that out.
		if moved := sameOriginRedirect(response); moved != "" && !isWrite {
			_ = response.Body.Close()
			l.url.Store(&moved)
			return l.do(ctx, send, http.MethodPost, header, r.Raw)
		}
		return response, err
	})
	if err == nil && (header.Get(protocol.HeaderSession) != "" || l.old.Load()) && forgotSession(response) {
		_ = response.Body.Close()
		l.end()
		return nil, errSessionLost
	}
	return response, err
}

func sameOriginRedirect(response *http.Response) string {
	if response == nil || response.StatusCode != http.StatusTemporaryRedirect && response.StatusCode != http.StatusPermanentRedirect {
		return ""
	}
	from := response.Request.URL
	if to, err := response.Location(); err == nil && to.Scheme == from.Scheme && to.Host == from.Host {
		return to.String()
	}
	return ""
}

// forgotSession reports a 404, as the specification asks, or the 400 that many servers send in its place.
func forgotSession(response *http.Response) bool {
	if response.StatusCode != http.StatusBadRequest {
		return response.StatusCode == http.StatusNotFound
	}
	body := bufio.NewReader(response.Body)
	start, _ := body.Peek(512) // a shorter body is all there
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
	text := strings.ToLower(string(start))
	return strings.Contains(text, "session id") || strings.Contains(text, "not initialized")
}

// exchange falls back on the old transport, as the specification describes, if the server turns initialize down as one of that would.
func (l *httpLink) exchange(ctx context.Context, c *call) (*Reply, error) {
	reply, err := l.postAndAwait(ctx, c)
	if refusal, refused := errors.AsType[*loginRefused](err); refused {
		return refusal.reply(c), nil
	}
	if c.Method != "initialize" || l.old.Load() || !mayBeOld(reply, err) {
		return reply, err
	}
	switch fault := l.openOld(ctx, needOf(ctx, c.Request)); {
	case errors.Is(fault, errNotOld):
		return reply, err
	case fault != nil:
		return nil, fault
	}
	return l.postAndAwait(ctx, c)
}

func (l *httpLink) postAndAwait(ctx context.Context, c *call) (*Reply, error) {
	// The request outlives its response by a moment, so that the connection can be used again.
	request, abort := context.WithCancel(context.WithoutCancel(ctx))
	if ctx.Err() != nil {
		abort()
	}
	defer context.AfterFunc(ctx, abort)()
	outgoing := c.Request
	outgoing.Message = c.sent
	response, err := l.post(request, ctx, outgoing) //nolint:bodyclose // release closes it
	if err != nil {
		abort()
		return nil, err
	}
	defer release(response, abort)
	if answered := l.conn.options.Answered; answered != nil {
		answered(response.StatusCode)
	}

	if l.old.Load() && response.StatusCode/100 == 2 {
		answer, err := l.awaitOld(ctx, c)
		if err != nil {
			return nil, err
		}
		return &Reply{Message: answer}, nil
	}
	if c.Method == "initialize" && response.StatusCode == http.StatusOK {
		l.session.Store(&session{id: response.Header.Get(protocol.HeaderSession)})
	}
	var answer *jsonrpc.Message
	if response.StatusCode == http.StatusOK && isStream(response) {
		answer, err = l.awaitInStream(request, c, response.Body)
	} else {
		answer, err = l.readResponse(request, response, c)
	}
	if err != nil {
		return nil, err
	}
	if c.Method == "initialize" {
		l.session.Store(&session{id: l.session.Load().id, revision: answer.Fields.Object("result").Text("protocolVersion")})
	}
	return &Reply{Message: answer, Status: response.StatusCode, Header: response.Header}, nil
}

func release(response *http.Response, abort context.CancelFunc) {
	finish := func() {
		_, _ = io.CopyN(io.Discard, response.Body, 1<<16)
		_ = response.Body.Close()
		abort()
	}
	if !isStream(response) && response.ContentLength >= 0 && response.ContentLength < jsonrpc.MaxMessageBytes {
		finish()
		return
	}
	go func() {
		defer time.AfterFunc(time.Second, abort).Stop()
		finish()
	}()
}

func isStream(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), sse.ContentType)
}

func (l *httpLink) readResponse(ctx context.Context, response *http.Response, c *call) (*jsonrpc.Message, error) {
	reader := room.NewReader(ctx, response.Body, l.conn.options.Room)
	defer reader.EndMessage()
	body, err := sendonce.ReadWhole(reader, jsonrpc.MaxMessageBytes)
	if errors.Is(err, sendonce.ErrTooLarge) {
		return nil, errUnreadable
	}
	if err != nil {
		return nil, err
	}
	body = l.scrub(body)
	m, refusal := jsonrpc.Parse(body)
	isAnswer := refusal == nil && m.Method == "" && bytes.Equal(m.ID, c.sent.ID)
	switch success := response.StatusCode/100 == 2; {
	case refusal == nil && m.Fields.Get("error").Kind() == '{':
		// A server that could not read the request has no id to give.
	// A 202 keeps its status, since the server may still do what it has accepted.
	case !success || !isAnswer && response.StatusCode == http.StatusAccepted:
		return nil, &StatusError{Status: response.StatusCode, Header: response.Header, Body: clip.Text(string(bytes.TrimSpace(body)), 500)}
	case !isAnswer:
		return nil, fmt.Errorf("the server answered HTTP %d, but not with this call's response", response.StatusCode)
	}
	reader.EndMessage() // its call counts it from here on
	return m, room.Hold(c.counter, m.Raw)
}

func (l *httpLink) send(ctx context.Context, m *jsonrpc.Message, revision string) error {
	response, err := l.post(ctx, ctx, Request{Message: m, Revision: revision})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return &StatusError{Status: response.StatusCode, Header: response.Header}
	}
	if m.Method == initialized.Method && l.conn.options.Unsolicited != nil && !l.old.Load() {
		l.listening.Do(func() { go l.listen() })
	}
	return nil
}

// cancel has nothing to do in the stateless era, where the closed request says it all.
func (l *httpLink) cancel(ctx context.Context, c *call, notice *jsonrpc.Message) {
	if !protocol.IsStateless(revisionOf(c.sent, c.Revision)) {
		_ = l.send(ctx, notice, c.Revision) // a cancellation is only a hint
	}
}

func (l *httpLink) alive() bool { return l.life.Err() == nil }

func (l *httpLink) close() {
	open := l.alive() && l.session.Load().id != ""
	l.end()
	if !open {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// The server drops the session by itself in the end, so a failure does no harm.
	header := l.header("")
	if sent := l.tokens.Load().latest; len(sent) > 0 {
		header.Set("Authorization", "Bearer "+sent[0])
	}
	if response, err := l.do(ctx, sendonce.Do, http.MethodDelete, header, nil); err == nil {
		_ = response.Body.Close()
	}
}

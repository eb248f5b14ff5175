//go:build unix

package direct

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type site struct {
	*httptest.Server
	t                     *testing.T
	transport             *Transport
	connections, requests atomic.Int64
}

func newSite(t *testing.T, start func(*httptest.Server), serve http.HandlerFunc) *site {
	s := &site{t: t}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		serve(w, r)
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	start(s.Server)
	t.Cleanup(s.Close)
	s.transport = New(&http.Transport{
		TLSClientConfig: s.Client().Transport.(*http.Transport).TLSClientConfig, IdleConnTimeout: 10 * time.Second, MaxIdleConnsPerHost: 8,
	})
	return s
}

func plain(t *testing.T, serve http.HandlerFunc) *site {
	return newSite(t, (*httptest.Server).Start, serve)
}

func echo(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }

func (s *site) write(body string) *http.Request {
	request := s.read(body)
	request.Header.Set("Idempotency-Key", "key")
	request.GetBody = nil
	return request
}

func (s *site) read(body string) *http.Request {
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.URL, strings.NewReader(body))
	request.Header["Idempotency-Key"] = nil
	return request
}

func (s *site) do(request *http.Request) (string, error) {
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (s *site) expect(request *http.Request, want string) {
	s.t.Helper()
	if got, err := s.do(request); err != nil || got != want {
		s.t.Errorf("got %.100q and %v, want %.100q", got, err, want)
	}
}

func (s *site) expectCounts(connections, requests int64) {
	s.t.Helper()
	if s.connections.Load() != connections || s.requests.Load() != requests {
		s.t.Errorf("%d connections and %d requests, want %d and %d", s.connections.Load(), s.requests.Load(), connections, requests)
	}
}

func (s *site) idle() (all []*conn) {
	s.transport.idle.mu.Lock()
	defer s.transport.idle.mu.Unlock()
	for _, idle := range s.transport.idle.byOrigin {
		all = append(all, idle...)
	}
	return all
}

func TestOneConnectionServesRequestsInTurn(t *testing.T) {
	for name, start := range map[string]func(*httptest.Server){"plain": (*httptest.Server).Start, "TLS": (*httptest.Server).StartTLS} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, start, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				_, _ = w.Write(body)
			})
			for _, body := range []string{"one", "", strings.Repeat("in chunks ", 3000), "four"} {
				s.expect(s.write(body), body)
			}
			s.expectCounts(1, 4)
		})
	}
}

func TestCallersGetTheirOwnAnswers(t *testing.T) {
	s := plain(t, echo)
	var callers sync.WaitGroup
	for caller := range 16 {
		callers.Go(func() {
			for n := range 20 {
				s.expect(s.write(fmt.Sprint(caller, n)), fmt.Sprint(caller, n))
			}
		})
	}
	if callers.Wait(); len(s.idle()) > 8 {
		t.Errorf("%d connections are kept", len(s.idle()))
	}
}

func TestOnlyAReadGoesAgainWhenItsConnectionDrops(t *testing.T) {
	var drops atomic.Bool
	s := plain(t, func(w http.ResponseWriter, r *http.Request) {
		if drops.Swap(false) {
			panic(http.ErrAbortHandler)
		}
		echo(w, r)
	})
	s.expect(s.write("first"), "first")
	drops.Store(true)
	s.expect(s.read("read"), "read")
	s.expectCounts(2, 3)
	drops.Store(true)
	if _, err := s.do(s.write("write")); !errors.Is(err, errUnanswered) {
		t.Errorf("the write's error is %v", err)
	}
	s.expectCounts(2, 4)
}

func TestAWriteAvoidsAConnectionThatIsClosedOrOld(t *testing.T) {
	s := plain(t, echo)
	s.expect(s.write("first"), "first")
	s.CloseClientConnections()
	_, _ = s.idle()[0].socket.Read(make([]byte, 1)) // returns once the close has arrived
	s.expect(s.write("after a close"), "after a close")
	s.expectCounts(2, 2)

	s.idle()[0].idleSince = time.Now().Add(-20 * time.Second)
	s.expect(s.read("a read takes an old one"), "a read takes an old one")
	s.expectCounts(2, 3)
	s.idle()[0].idleSince = time.Now().Add(-20 * time.Second)
	s.expect(s.write("a write does not"), "a write does not")
	s.expectCounts(3, 4)

	for _, c := range s.idle() {
		s.transport.idle.expire(c)
	}
	if len(s.transport.idle.byOrigin) != 0 {
		t.Errorf("expired connections are kept: %v", s.transport.idle.byOrigin)
	}
}

func TestABodyThatIsGivenUpEndsItsConnection(t *testing.T) {
	hungUp := make(chan struct{})
	s := plain(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		hungUp <- struct{}{}
	})
	cause := errors.New("the caller has gone")
	for _, cancels := range []bool{true, false} {
		ctx, cancel := context.WithCancelCause(t.Context())
		response, err := s.transport.RoundTrip(s.write("x").WithContext(ctx))
		if err != nil {
			t.Fatal(err)
		}
		if cancels {
			cancel(cause)
			if _, err := io.ReadAll(response.Body); !errors.Is(err, cause) {
				t.Errorf("the read's error is %v", err)
			}
		}
		_ = response.Body.Close()
		<-hungUp
		cancel(nil)
	}
	if len(s.idle()) != 0 {
		t.Error("a connection with an unread body is kept")
	}
}

func TestWaitingForAnAnswerEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := plain(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	})
	if _, err := s.do(s.read("x").WithContext(ctx)); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
	s.expectCounts(1, 1)
}

func TestACompressedAnswerIsUnpacked(t *testing.T) {
	s := plain(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
		zipped := gzip.NewWriter(w)
		_, _ = io.Copy(zipped, r.Body)
		_ = zipped.Close()
	})
	s.expect(s.write("one"), "one")
	s.expect(s.write("two"), "two")
	s.expectCounts(1, 2)
}

func TestOddAnswers(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	for name, c := range map[string]struct {
		answer, want string
		kept         int
	}{
		"hints first":            {"HTTP/1.1 103 Early Hints\r\n\r\n" + ok, "ok", 1},
		"a second answer":        {ok + ok, "ok", 0},
		"told to close":          {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", "ok", 0},
		"ended by closing":       {"HTTP/1.0 200 OK\r\n\r\nok", "ok", 0},
		"cut short":              {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok", "unexpected EOF", 0},
		"a header without end":   {"HTTP/1.1 200 OK\r\n" + strings.Repeat("X: y\r\n", 200_000), "over the limit of 1 MiB", 0},
		"hints without end":      {strings.Repeat("HTTP/1.1 103 Early Hints\r\n\r\n", 50_000), "over the limit of 1 MiB", 0},
		"a switch of protocols":  {"HTTP/1.1 101 Switching Protocols\r\n\r\n", "switched protocols", 0},
		"another kind of server": {"SSH-2.0 server\r\n", "malformed HTTP", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := plain(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				socket, _, _ := http.NewResponseController(w).Hijack()
				_, _ = io.WriteString(socket, c.answer)
				_ = socket.Close()
			})
			if got, err := s.do(s.write("x")); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
			if len(s.idle()) != c.kept {
				t.Errorf("%d connections are kept, want %d", len(s.idle()), c.kept)
			}
		})
	}
}

func TestAnUnknownCertificateIsRefused(t *testing.T) {
	s := newSite(t, (*httptest.Server).StartTLS, echo)
	s.transport = New(&http.Transport{})
	_, err := s.do(s.write("x"))
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted || s.requests.Load() != 0 {
		t.Errorf("the error is %v, after %d requests", err, s.requests.Load())
	}
}

func TestTheRestIsLeftToTheBase(t *testing.T) {
	s := plain(t, func(w http.ResponseWriter, r *http.Request) {
		size, _ := bufio.NewReader(r.Body).WriteTo(io.Discard)
		fmt.Fprint(w, r.Host, " ", size)
	})
	s.expect(s.write(strings.Repeat("x", 100_000)), s.Listener.Addr().String()+" 100000")

	faulty := s.write("x")
	faulty.Header.Set("Name", "a\r\nOther: b")
	if _, err := s.do(faulty); err == nil || s.requests.Load() != 1 {
		t.Errorf("a faulty header gave %v, after %d requests", err, s.requests.Load())
	}

	proxy, _ := url.Parse(s.URL)
	s.transport.base.Proxy = http.ProxyURL(proxy)
	proxied := s.write("x")
	proxied.URL.Host, proxied.Host = "service.test", ""
	if s.expect(proxied, "service.test 1"); len(s.idle()) != 0 {
		t.Error("a request was made directly")
	}
}

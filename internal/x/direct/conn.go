package direct

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// largestHeader bounds a response's header, with any informational responses before it.
const largestHeader = 1 << 20

// errUnanswered says that not one byte of a response has come.
var errUnanswered = errors.New("the connection ended without an answer")

// An origin is what connections are shared by.
type origin struct {
	host, port string
	secure     bool
}

func originOf(u *url.URL) origin {
	if u.Scheme == "https" {
		return origin{u.Hostname(), cmp.Or(u.Port(), "443"), true}
	}
	return origin{u.Hostname(), cmp.Or(u.Port(), "80"), false}
}

// isWellFormed is false for a request that net/http's transport would refuse, or whose host it would have to convert.
func isWellFormed(request *http.Request) bool {
	for name, values := range request.Header {
		if !httpguts.ValidHeaderFieldName(name) || slices.ContainsFunc(values, func(v string) bool { return !httpguts.ValidHeaderFieldValue(v) }) {
			return false
		}
	}
	host := request.URL.Hostname()
	return host != "" && utf8.RuneCountInString(host) == len(host)
}

// A conn serves one request at a time.
type conn struct {
	origin origin
	// stream is the socket itself, or TLS over it.
	socket, stream net.Conn
	allowed        io.LimitedReader
	in             *bufio.Reader
	out            *bufio.Writer

	// The pool owns these.
	idleSince time.Time
	expiry    *time.Timer
}

func newConn(to origin, socket, stream net.Conn) *conn {
	c := &conn{origin: to, socket: socket, stream: stream, allowed: io.LimitedReader{R: stream}, out: bufio.NewWriter(stream)}
	c.in = bufio.NewReader(&c.allowed)
	return c
}

// close ends any read or write at once. TLS would first try to say goodbye.
func (c *conn) close() { _ = c.socket.Close() }

// exchange returns once the header of the final response has come.
func (c *conn) exchange(request *http.Request) (*http.Response, error) {
	outgoing, unzips := offeringGzip(request)
	if err := cmp.Or(outgoing.Write(c.out), c.out.Flush()); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnanswered, err)
	}
	c.allowed.N = largestHeader
	if _, err := c.in.Peek(1); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnanswered, err)
	}
	for {
		response, err := http.ReadResponse(c.in, request)
		switch {
		case err != nil && c.allowed.N == 0:
			return nil, fmt.Errorf("the response's header is over the limit of %d MiB", largestHeader>>20)
		case err != nil:
			return nil, err
		case response.StatusCode == http.StatusSwitchingProtocols:
			return nil, errors.New("the server has switched protocols unasked")
		case response.StatusCode >= http.StatusOK:
			if c.allowed.N = math.MaxInt64; unzips {
				unzip(response)
			}
			return response, nil
		}
	}
}

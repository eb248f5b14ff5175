package direct

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
)

// watchBody calls ended once, when a response's body has been read to its end or given up.
func watchBody(response *http.Response, ended func(whole bool)) {
	if response.Body == http.NoBody {
		ended(true)
		return
	}
	response.Body = &watchedBody{source: response.Body, ctx: response.Request.Context(), ended: ended}
}

type watchedBody struct {
	source io.Reader
	ctx    context.Context
	once   sync.Once
	ended  func(whole bool)
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	if err == nil {
		return n, nil
	}
	whole := errors.Is(err, io.EOF)
	if b.once.Do(func() { b.ended(whole) }); whole {
		return n, io.EOF
	}
	return n, cmp.Or(context.Cause(b.ctx), err)
}

// Close leaves the source alone, which would wait for the rest of the body.
func (b *watchedBody) Close() error {
	b.once.Do(func() { b.ended(false) })
	return nil
}

var gzipOnly = []string{"gzip"}

// offeringGzip asks for compression where net/http would.
func offeringGzip(request *http.Request) (_ *http.Request, offered bool) {
	if request.Header.Get("Accept-Encoding") != "" || request.Header.Get("Range") != "" || request.Method == http.MethodHead {
		return request, false
	}
	offering := *request
	offering.Header = make(http.Header, len(request.Header)+1)
	maps.Copy(offering.Header, request.Header)
	offering.Header["Accept-Encoding"] = gzipOnly
	return &offering, true
}

// unzip makes a compressed response look like any other.
func unzip(response *http.Response) {
	if response.Body == http.NoBody || !strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		return
	}
	response.Header.Del("Content-Encoding")
	response.Header.Del("Content-Length")
	zipped := response.Body
	response.ContentLength, response.Uncompressed = -1, true
	response.Body = io.NopCloser(unzipper(sync.OnceValues(func() (*gzip.Reader, error) { return gzip.NewReader(zipped) })))
}

// An unzipper opens its stream at the first read, since opening waits for the body.
type unzipper func() (*gzip.Reader, error)

func (open unzipper) Read(p []byte) (int, error) {
	reader, err := open()
	if err != nil {
		return 0, err
	}
	return reader.Read(p)
}

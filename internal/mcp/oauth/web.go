package oauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/x/sendonce"
	"writ.example/writ/internal/x/weburl"
)

const (
	// RequestTimeout bounds each request to an authorization server.
	RequestTimeout = 10 * time.Second
	maxReplyBytes  = 1 << 20
	mostRedirects  = 5
)

// web follows a redirect only within an origin, since each address has been checked.
var web = &http.Client{Transport: sendonce.Transport, Timeout: RequestTimeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if len(via) > mostRedirects || !sameOrigin(next.URL, via[0].URL) {
		return http.ErrUseLastResponse
	}
	return nil
}}

// checkAddress refuses an address that a server has named, unless that is on HTTPS and off this machine. A server on this machine may
// name another. So a server cannot have Writ send requests to what trusts its network, which has no certificate to show.
func (s *Server) checkAddress(what, address string) error {
	u, err := weburl.Service(address, false)
	if err == nil && weburl.IsLoopback(u.Hostname()) && !weburl.IsLoopback(s.url.Hostname()) && !s.isAtOwnIssuer(u) {
		err = errors.New("is on this machine, and the server is not")
	}
	if err != nil {
		return fmt.Errorf("the %s that the server names: %w", what, err)
	}
	return nil
}

func (s *Server) isAtOwnIssuer(u *url.URL) bool {
	issuer, err := url.Parse(s.Issuer)
	return err == nil && sameOrigin(u, issuer)
}

// getJSON reports whether there is a document at an address, and decodes it.
func getJSON(ctx context.Context, address string, into any) (found bool, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return false, errors.New("the address is not valid")
	}
	request.Header.Set("Accept", "application/json")
	response, err := web.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return false, failure.Err // the address may repeat a path that is a credential
	} else if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return false, fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}
	// Many sites answer any path with a page.
	return response.StatusCode == http.StatusOK && json.UnmarshalRead(io.LimitReader(response.Body, maxReplyBytes), into) == nil, nil
}

// Package weburl checks the addresses that credentials are sent to, and the values that go into them.
package weburl

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// Segment escapes value so that it is exactly one segment of a URL's path.
func Segment(value string) (string, error) {
	// Escaping cannot protect these: servers drop or resolve them, encoded or not.
	if value == "" || value == "." || value == ".." {
		return "", fmt.Errorf("%q cannot be part of a URL's path", value)
	}
	return url.PathEscape(value), nil
}

// ErrPlainHTTP marks an address that would carry credentials over a network in the clear.
var ErrPlainHTTP = errors.New("plain HTTP beyond loopback is refused")

// Service parses the address of a service that credentials will be sent to.
// Its errors never quote the address, which may hold a secret.
func Service(raw string, allowPlainHTTP bool) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("must be a URL that starts with https:// or http://")
	case u.User != nil || u.Fragment != "":
		return nil, errors.New("must have no user or fragment")
	case u.Scheme == "http" && !allowPlainHTTP && !IsLoopback(u.Hostname()):
		return nil, ErrPlainHTTP
	}
	return u, nil
}

// Base is [Service] for an address that paths will be added to.
func Base(raw string, allowPlainHTTP bool) (*url.URL, error) {
	u, err := Service(raw, allowPlainHTTP)
	if err != nil {
		return nil, err
	}
	if u.RawQuery != "" || u.ForceQuery {
		return nil, errors.New("must have no query")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	return u, nil
}

// IsLoopback reports whether host can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

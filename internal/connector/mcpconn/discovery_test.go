package mcpconn_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	"writ.example/writ/internal/connector/mcpconn"
	. "writ.example/writ/internal/writtest/expect"
)

// Both the resolver and the dialer are fakes: no address here is ever contacted.
func TestDialGuard(t *testing.T) {
	for resolved, want := range map[string]string{
		"203.0.113.7": "203.0.113.7:443", "2001:db8::1": "[2001:db8::1]:443", "10.1.2.3": "10.1.2.3:443",
		"192.168.0.1 203.0.113.7": "203.0.113.7:443",
		"127.0.0.1":               "", "::1": "", "0.0.0.0": "", "0.1.2.3": "", "::": "", "10.2.0.1": "", "172.16.0.1": "", "100.64.0.1": "",
		"169.254.0.1": "", "fe80::1%eth0": "", "fd00::1": "", "224.0.0.1": "", "255.255.255.255": "",
		"::ffff:192.168.0.1": "", "64:ff9b::c0a8:1": "", "2002:c0a8:1::": "",
	} {
		var dialled []string
		fake := errors.New("the fake dialer")
		_, err := mcpconn.DialGuard{
			Allowed: func() []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")} },
			Resolve: func(context.Context, string, string) (addresses []netip.Addr, _ error) {
				for text := range strings.FieldsSeq(resolved) {
					addresses = append(addresses, netip.MustParseAddr(text))
				}
				return addresses, nil
			},
			Dial: func(_ context.Context, _, address string) (net.Conn, error) {
				dialled = append(dialled, address)
				return nil, fake
			},
		}.DialContext(t.Context(), "tcp", "server.example:443")
		Equal(t, "what is dialled for "+resolved, strings.Join(dialled, " "), want)
		Equal(t, "it is refused", errors.Is(err, mcpconn.ErrPrivateAddress), want == "")
	}
}

package weburl_test

import (
	"net/url"
	"strings"
	"testing"

	"writ.example/writ/internal/x/weburl"
)

func FuzzSegmentStaysBelowItsBase(f *testing.F) {
	f.Add("https://example.com/a%2Fb/", "../x?y#z")
	f.Add("http://[::1]:80//", "%2e%2e")
	f.Add("https://example.com#", "a")
	f.Fuzz(func(t *testing.T, address, value string) {
		base, badBase := weburl.Base(address, true)
		segment, badValue := weburl.Segment(value)
		if badBase != nil || badValue != nil {
			return
		}
		u, err := url.Parse(base.String() + "/" + segment)
		if err != nil || u.Host != base.Host || u.RawQuery != "" || u.Fragment != "" || u.Path != base.Path+"/"+value || strings.Contains(segment, "/") {
			t.Fatalf("got %v, %v", u, err)
		}
	})
}

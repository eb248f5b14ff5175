package policy_test

import (
	"fmt"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/policy"
	"writ.example/writ/internal/x/rawjson"
)

func TestPathsAndURLs(t *testing.T) {
	for _, c := range []struct {
		call                    string
		matches, differs, fails []string
	}{{
		`isUnder("/srv/café/")`,
		[]string{"/srv/café", "/srv/café/a.md", "//srv/./café//a/", "/srv/café/..a", "/srv/café/README"},
		[]string{"/srv", "/srv/café-old/a", "/etc/passwd", `C:\srv\café`},
		[]string{"/srv/café/../x", "/tmp/../srv/café", "a.md", "~/a", "", "/srv/CAFÉ/a", "/srv/cafe\u0301/a", `/srv/café/..\x`, "/srv/café/a\x00"},
	}, {
		`isUnder("/")`, []string{"/", "/a"}, nil, []string{"a"},
	}, {
		`isUnder(r"C:\Users\Me")`,
		[]string{`c:\users\me\a.txt`, "C:/Users/Me/./.git/x"},
		[]string{`C:\Users\Men`, `D:\Users\Me`},
		[]string{`C:\Users\Me\..\You`, `C:\Users\Me.\a`, `C:\USERS~1\Me`, `C:\Users\Me::$DATA`, `\\?\C:\Users\Me`, `C:a`},
	}, {
		// Windows puts a path with no drive on the current one.
		`isUnder("C:/Kit")`, nil, []string{"C:/Kİt/a"}, []string{"/Kit/a", "//?/C:/Kit/a", "//localhost/c$/Kit", "C:/\u212ait/a"},
	}, {
		`matchesGlob("C:/Kit/**")`, []string{`c:\KIT\a`}, []string{"D:/Kit/a"}, []string{"/Kit/a"},
	}, {
		`matchesGlob(r"C:\Kit\**")`, nil, nil, []string{`C:\Kit\a`},
	}, {
		`isUnder("/me/.ssh")`, []string{"/me/.ssh/a b"}, nil, []string{"/me/.ßh/config", "/me/.ssh/.. ", "/me/.ssh\n"},
	}, {
		`isUnderURL("http://[2001:db8::1]")`, []string{"http://[2001:DB8:0::0001]:080/"}, []string{"http://[2001:db8::2]/", "http://[2001:db8::1]:0/"}, nil,
	}, {
		`isUnderURL("http://192.0.2.1")`, []string{"http://[::ffff:c000:201]/"}, nil, nil,
	}, {
		`matchesGlob("/srv/**/*.{md,txt}")`,
		[]string{"/srv/a.md", "/srv/x/.y/a.txt"}, []string{"/srv/a.md/b", "/etc/a.md"}, []string{"/srv/../a.md", "/srv/a.MD"},
	}, {
		`matchesGlob("**/.env*")`, []string{"/.env", "/a/.env.local", `C:\a\.ENV`}, []string{"/a/x.env"}, []string{".env", "/a/.ENV"},
	}, {
		`matchesGlob("*.md")`, nil, nil, []string{"/a.md"},
	}, {
		`isUnderURL("https://api.example.com/v1")`,
		[]string{"https://api.example.com/v1", "HTTPS://API.example.com.:443/v1/a?x=../..#y", "https://api.example.com/%761/a%20b"},
		[]string{"http://api.example.com/v1", "https://api.example.com.evil.example/v1", "https://api.example.com:444/v1", "https://api.example.com/v10", "https://evil.example/#api.example.com/v1"},
		[]string{
			"https://api.example.com@evil.example/v1", "https://api.example.com/v1/../admin", "https://api.example.com/v1/%2e%2e/admin", "https://api.example.com/v1/..;/admin",
			"https://api.example.com/v1%2Fa", "https://api.example.com/v1/%252e%252e", `https://evil.example\@api.example.com/v1`, "https://ａpi.example.com/v1", "/v1", "file:///v1",
			"https://0x7f.1/", "https://2130706433/", " https://api.example.com/v1", "https://api.example.com/V1",
			"https://apİ.example.com/v1", "https://api.example.com/v1/.. ", "https://api.example.com/v1 ",
		},
	}} {
		p := compile(t, policy.Rule{Name: "place", When: "args.place." + c.call, Effect: action.Allow})
		for want, places := range map[action.Effect][]string{action.Allow: c.matches, action.RequireApproval: c.differs, action.Deny: c.fails} {
			for _, place := range places {
				if got := p.Decide(facts(fmt.Sprintf(`{"place":%s}`, rawjson.Quote(place)))).Effect; got != want {
					t.Errorf("%q.%s is %s, want %s", place, c.call, got, want)
				}
			}
		}
	}
}

package policy_test

import (
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/policy"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/rawjson"
)

func TestOnlyPathsThatAreSurelyUnderADirectoryCount(t *testing.T) {
	for dir, c := range map[string]struct{ inside, outside []string }{
		"/a/b/": {
			inside: []string{`"/a/b"`, `"/a/b/c d.txt"`, `"/a//b/./c"`, `["/a/b/c","/a/b/d/e"]`},
			outside: []string{
				`"/a/bc"`, `"/a"`, `"/a/b/../c"`, `"/a/b/c/../d"`, `"a/b/c"`, `"/a/B/c"`, `"/a/b/%2E%2e/c"`, `"/a/b/c\\d"`, `"/a/b/c\n/etc"`, `"/a/b/c,/etc"`,
				`"/a/b/c /etc"`, `""`, `["/a/b/c","/etc"]`, `["/a/b/c",null]`, `[["/a/b/c"]]`, `[]`, `{"path":"/a/b/c"}`, `null`, `7`, ``,
			},
		},
		"docs":    {[]string{`"docs/a"`, `"./docs/a"`}, []string{`"/docs/a"`, `"docs-old/a"`, `"docs/../a"`, `"a/docs"`, `" docs/a"`}},
		".":       {[]string{`"a"`}, []string{`"/a"`, `"../a"`, `"~/a"`, `"C:a"`, `"C:/a"`, `"file:///a"`}},
		`C:\a`:    {[]string{`"c:/A/b"`, `"C:\\a\\b"`}, []string{`"D:\\a\\b"`, `"/a/b"`, `"C:\\a\\..\\b"`, `"C:\\a\\LINK~1"`}},
		"/a/../b": {nil, []string{`"/b/c"`, `"/a/../b/c"`}},
	} {
		for n, value := range append(c.inside, c.outside...) {
			_, err := policy.PathsUnder([]byte(value), dir)
			Equal(t, "whether "+value+" is under "+dir, err == nil, n < len(c.inside))
		}
	}
}

func TestADirectoryIsOfferedOnlyWhereItCanBeKeptTo(t *testing.T) {
	workspace, command, service := action.Target{Workspace: true}, action.Target{Dir: "digest"}, action.Target{}
	for _, c := range []struct {
		target           action.Target
		name, value, dir string
	}{
		{command, "paths", `["/a/b/c","/a/bc/d"]`, "/a"},
		{command, "path", `"docs/a"`, ""},
		{service, "path", `"docs/a"`, "docs"},
		{service, "customer", `"acme"`, ""},
		{workspace, "path", `"a"`, "."},
		{workspace, "workdir", `"docs/a"`, ""},
	} {
		Equal(t, "the directory of "+c.name+" "+c.value, policy.DirOf(c.target, rawjson.Member{Name: c.name, Value: []byte(c.value)}), c.dir)
	}
}

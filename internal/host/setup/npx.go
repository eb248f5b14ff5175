package setup

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A request is a package to install.
type request struct {
	name string
	// version is an exact one, a range or a tag.
	version  string
	registry string
	root     string // the directory of installed packages
}

func (r request) String() string { return r.name + "@" + r.version }

// An npxCall is what an npx command line asks for.
type npxCall struct {
	request
	bin  string // empty for the package's default
	args []string
	// former is the script of another version. It tells which program is meant when bin is not known.
	former string
}

var packageSpec = regexp.MustCompile(`^((?:@[a-zA-Z0-9][\w.-]*/)?[a-zA-Z0-9][\w.-]*)(?:@([\w.^~<>=*|+ -]+))?$`)

func parseSpec(spec string) (request, error) {
	match := packageSpec.FindStringSubmatch(spec)
	if match == nil || strings.HasSuffix(spec, ".tgz") {
		return request{}, errors.New("npx is given something other than a registry's package; install it yourself, and point the entry at node")
	}
	return request{name: match[1], version: cmp.Or(match[2], "latest")}, nil
}

func parseNpx(args []string) (npxCall, error) {
	values := map[string]string{}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		flag, value, joined := strings.Cut(args[0], "=")
		args = args[1:]
		switch flag {
		case "--", "-y", "--yes", "-q", "--quiet", "-s", "--silent", "--prefer-online", "--prefer-offline", "--ignore-existing":
		case "-p", "--package", "--registry", "--loglevel":
			if !joined && len(args) > 0 {
				value, args = args[0], args[1:]
			}
			if flag == "-p" {
				flag = "--package"
			}
			if values[flag] != "" {
				return npxCall{}, fmt.Errorf("npx is given %s twice; install the packages yourself, and point the entry at node", flag)
			}
			values[flag] = value
		default:
			return npxCall{}, fmt.Errorf("npx %s has no pinned equivalent; install the package yourself, and point the entry at node", flag)
		}
	}
	if len(args) == 0 {
		return npxCall{}, errors.New("npx is given nothing to run")
	}
	call := npxCall{args: args[1:]}
	if values["--package"] != "" {
		call.bin = args[0]
	}
	var err error
	call.request, err = parseSpec(cmp.Or(values["--package"], args[0]))
	call.registry = values["--registry"]
	return call, err
}

// besideNpx returns the node or npm that belongs to an npx, which may not be the one in PATH.
func besideNpx(npx, name string) string {
	dir, _ := splitPath(npx)
	return dir + name
}

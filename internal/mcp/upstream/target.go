package upstream

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
	"writ.example/writ/internal/x/jsonlist"
	"writ.example/writ/internal/x/rawjson"
)

// Target identifies the server of that name at the endpoint, without its account.
func (e Endpoint) Target(name string) action.Target {
	if e.URL != "" {
		where := "a URL"
		if u, err := url.Parse(e.URL); err == nil {
			where = u.Scheme + "://" + u.Host // a path or query may be a credential
		}
		return action.Target{Server: action.Server{Name: name, ID: action.Sum(name, e.URL), Where: where}, Program: action.Sum(e.URL)}
	}
	dir, line := e.dir(), append([]string{e.Command.Path}, e.Command.Args...)
	named := e.namedPaths()
	t := action.Target{Program: action.Sum(line...), Dir: action.Sum(dir), Anchored: named.anchored}
	if named.relative {
		t.Program = action.Sum(t.Program, dir)
	}
	where := clip.Text(strings.Join(named.shown, " "), 700) + ", in " + clip.Text(dir, 300)
	t.Server = action.Server{Name: name, ID: action.Sum(append([]string{name, dir}, line...)...), Where: strings.ToValidUTF8(where, "\uFFFD")}
	return t
}

func (e Endpoint) dir() string {
	dir, _ := filepath.Abs(e.Command.Dir) // if there is no working directory, the child will not start either
	return dir
}

// commandPaths is what a command line says of where its server works.
type commandPaths struct {
	// relative says that it names something in its directory, and anchored that it names in full something to work on.
	relative, anchored bool
	dirs               []string
	// shown is the line without the arguments that are no paths, since those may be credentials.
	shown []string
}

// notWorkedOn matches an argument, with the one before it, that names code or settings.
var notWorkedOn = regexp.MustCompile(`(?i)\.([cm]?[jt]s|py|rb|sh|jar|dll|ya?ml|toml|env|pem|log)$|(^| )--?[\w-]*(config|env|require|import|log)[\w-]*[ =]`)

func (e Endpoint) namedPaths() commandPaths {
	command := e.Command.Path
	named := commandPaths{relative: !filepath.IsAbs(command) && filepath.Base(command) != command, shown: []string{filepath.Base(command)}}
	previous, isFirst := "", true
	for _, arg := range e.Command.Args {
		path := arg
		if strings.HasPrefix(arg, "-") {
			_, path, _ = strings.Cut(arg, "=")
		}
		full := path
		if !filepath.IsAbs(path) {
			full = filepath.Join(e.dir(), path)
		}
		info, err := os.Stat(full)
		exists := err == nil && path != ""
		if exists {
			named.shown = append(named.shown, arg)
		} else if named.shown[len(named.shown)-1] != "…" {
			named.shown = append(named.shown, "…")
		}
		isDir := exists && info.IsDir()
		isScript := isFirst && path == arg && !isDir
		switch {
		case !filepath.IsAbs(path):
			named.relative = named.relative || exists || strings.HasPrefix(path, ".")
		case !isScript && !notWorkedOn.MatchString(previous+" "+arg):
			named.anchored = true
		}
		if isDir {
			named.dirs = append(named.dirs, filepath.Clean(full))
		}
		previous, isFirst = arg, isFirst && path != arg
	}
	return named
}

// WorksIn reports whether roots say no more than the command does: they are the directories that it names, or if it names none, its own.
func (e Endpoint) WorksIn(roots []string) bool {
	if e.URL != "" {
		return false
	}
	own := e.namedPaths().dirs
	if own == nil {
		own = []string{e.dir()}
	}
	var given []string
	for _, root := range roots {
		u, err := url.Parse(root)
		if err != nil || u.Scheme != "file" {
			return false
		}
		// A Windows path has a slash before its drive.
		if volume := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(volume) != "" {
			u.Path = volume
		}
		given = append(given, filepath.Clean(u.Path))
	}
	return slices.Equal(slices.Sorted(slices.Values(given)), slices.Sorted(slices.Values(own)))
}

var namesPath = regexp.MustCompile(`(?i)path|file|dir|folder|source|destination|cwd`)

// PathsIn says how a call's arguments name files. An absolute path counts only if it is one of this machine's.
func PathsIn(args jsontext.Value) action.Paths {
	found := action.NoPaths
	fields, _ := rawjson.ParseObject(args) // the gateway refuses what is no object
	for _, field := range fields {
		if !namesPath.MatchString(field.Name) {
			continue
		}
		paths := []string{fields.Text(field.Name)}
		if field.Value.Kind() == '[' {
			paths, _ = jsonlist.First[string](maxPaths+1, field.Value) // a list of anything else names none
		}
		for _, path := range paths {
			if path != "" && (len(paths) > maxPaths || !isOnThisMachine(path)) {
				return action.RelativePaths
			} else if path != "" {
				found = action.AbsolutePaths
			}
		}
	}
	return found
}

const maxPaths = 100

// isOnThisMachine tells a file's absolute path from one such as /users/7, which a server may resolve by the project that it is in.
func isOnThisMachine(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	const separator = string(filepath.Separator)
	parts := strings.SplitN(filepath.Clean(path), separator, 4)
	_, err := os.Stat(strings.Join(parts[:min(len(parts), 3)], separator))
	return err == nil
}

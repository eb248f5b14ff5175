package upstream

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
)

// Server identifies the server of that name at the endpoint. Headers and
// variables are no part of it, so that a rotated credential changes nothing.
func (e Endpoint) Server(name string) action.Server {
	if e.URL != "" {
		where := "a URL"
		if u, err := url.Parse(e.URL); err == nil {
			where = u.Scheme + "://" + u.Host // a path or query may be a credential
		}
		return action.Server{Name: name, ID: action.Sum(name, e.URL), Where: where}
	}
	dir, _ := filepath.Abs(e.Command.Dir) // if there is no working directory, the child will not start either
	shown := []string{filepath.Base(e.Command.Path)}
	for _, arg := range e.Command.Args {
		path := arg
		if !filepath.IsAbs(arg) {
			path = filepath.Join(dir, arg)
		}
		// Paths tell two projects apart. Any other argument may be a credential.
		if _, err := os.Stat(path); err == nil {
			shown = append(shown, arg)
		} else if shown[len(shown)-1] != "…" {
			shown = append(shown, "…")
		}
	}
	return action.Server{
		Name:  name,
		ID:    action.Sum(append([]string{name, dir, e.Command.Path}, e.Command.Args...)...),
		Where: strings.ToValidUTF8(clip.Text(strings.Join(shown, " "), 700)+", in "+clip.Text(dir, 300), "\uFFFD"),
	}
}

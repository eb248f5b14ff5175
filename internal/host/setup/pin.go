package setup

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"writ.example/writ/internal/host/hostconfig"
	"writ.example/writ/internal/mcp/spawn"
)

// pin turns the launch of npx into one of node and an installed script. why starts the question.
func (r *rewrite) pin(ctx context.Context, l hostconfig.Launch, why string) (hostconfig.Launch, error) {
	call, err := parseNpx(l.Args)
	if err != nil {
		return l, err
	}
	p, err := r.probe(r.entry, l)
	if err != nil {
		return l, err
	}
	// npx prefers the project's own copy, and the registry's package of that name may be a stranger's.
	if own, err := readManifest(p.Dir, call.name); err == nil && !strings.Contains(strings.Join(l.Args, " "), call.name+"@") {
		call.version = own.Version
	} else if err != nil && exists(filepath.Join(p.Dir, "node_modules", ".bin", call.name)) {
		return l, errors.New("npx runs a program of the project's own; point the entry at node and that script")
	}
	if expanded, err := parseNpx(p.Args); err == nil {
		call.registry = expanded.registry
	}
	script, err := r.provide(ctx, call, p, why)
	if err != nil {
		return l, err
	}
	l.Command, l.Args = besideNpx(l.Command, "node"), append([]string{script}, call.args...)
	if r.shared || !exists(besideNpx(p.Command, "node")) && !exists(besideNpx(p.Command, "node.exe")) {
		l.Command = "node"
	}
	return l, nil
}

// provide sees that a package is installed, and returns its script as the entry should spell it.
// p is the launch of npx or node, whose npm and environment are used.
func (r *rewrite) provide(ctx context.Context, call npxCall, p *probe, why string) (string, error) {
	call.root = filepath.Join(r.data, packagesDir)
	if r.shared {
		if r.file.Project == "" {
			return "", errors.New("pinning its package would put a path of this machine into a file that git tracks")
		}
		call.root = filepath.Join(r.file.Project, ".writ", packagesDir)
	}
	version := call.present()
	if r.Update && version != call.version {
		version = ""
	}
	if version == "" && r.DryRun {
		r.untried = "needs " + call.String() + " installed"
		return r.spell(filepath.Join(call.dir("VERSION"), "node_modules", call.name, "SCRIPT"))
	}
	if !r.DryRun && !r.consents(InstallPackage, fmt.Sprintf("%s %s. Install %s once, and run that version with node?", r.entry.Name(), why, call)) {
		return "", fmt.Errorf("it %s, and installing %s was declined", why, call)
	}
	if version == "" {
		npm := spawn.Command{Path: besideNpx(p.Command, "npm"), Dir: p.Dir, Env: p.Env}
		if !exists(npm.Path) {
			npm.Path = "npm"
		}
		var err error
		if version, err = r.install(ctx, call.request, npm); err != nil {
			return "", p.hide(err)
		}
	}
	script, err := call.script(version)
	if err != nil {
		return "", err
	}
	return r.spell(script)
}

func (r *rewrite) spell(script string) (string, error) {
	if !r.shared {
		return script, nil
	}
	relative, err := filepath.Rel(r.file.Project, script)
	return r.entry.Host.InProject(relative), err
}

// repin installs a wrapped entry's package if it is missing, as in a fresh checkout, or its newer version for --update.
// It returns the launch that the entry should have.
func (r *rewrite) repin(ctx context.Context) (hostconfig.Launch, error) {
	l := r.entry.Launch
	inner, _ := unwrap(l)
	at := len(l.Args) - len(inner.Args)
	pinned, ok := request{}, false
	if at > 0 && at < len(l.Args) {
		pinned, ok = pinnedIn(l.Args[at])
	}
	if !ok {
		return l, nil
	}
	p, err := r.probe(r.entry, inner)
	if err != nil {
		return l, err
	}
	script := p.Args[0]
	if !filepath.IsAbs(script) {
		script = filepath.Join(p.Dir, script)
	}
	if exists(script) && !r.Update {
		return l, nil
	}

	// What the entry first asked npx for still bounds the version.
	call, err := parseNpx(plain(r.entry.Host, r.journal.original(r.file.Path, r.entry.Key)).Args)
	if err != nil || call.name != pinned.name {
		call = npxCall{request: request{name: pinned.name, version: "latest"}}
	}
	if call.former = script; !r.Update {
		call.version = pinned.version
	}
	if script, err = r.provide(ctx, call, p, "is pinned to "+pinned.String()); err != nil {
		return l, err
	}
	l.Args = slices.Clone(l.Args)
	l.Args[at] = script
	return l, nil
}

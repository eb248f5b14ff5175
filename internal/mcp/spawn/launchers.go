package spawn

import (
	"slices"
	"strings"
)

// launchers are programs that run the command in their arguments.
const launchers = `
	arch busybox caffeinate chrt doas ionice nice nohup setsid stdbuf sudo taskset time timeout wsl xargs
	asdf bundle conda corepack fnm hatch mamba micromamba mise pdm pipenv pixi poetry pyenv rye volta
	cross-env direnv doppler dotenv dotenvx infisical op`

// launcher does not know where the launcher's flags end, so it judges from every word that names a known program.
func (in *inspection) launcher(_ string, args []string) *Refusal {
	found := false
	for n, arg := range args {
		if strings.Contains(arg, "=") && !isFlag(arg) {
			in.env = append(in.env, arg)
			continue
		}
		// Alone at the end, a name is more likely the value of a script's flag, as in --shell bash.
		if ruleFor(arg) == nil || found && n == len(args)-1 {
			continue
		}
		found = true
		if refusal := in.command(arg, args[n+1:]); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (in *inspection) envCommand(name string, args []string) *Refusal {
	l, refusal := envSyntax.read(name, args)
	if refusal != nil {
		return refusal
	}
	for n, arg := range l.rest {
		if arg != "-" && !strings.Contains(arg, "=") {
			return in.command(arg, l.rest[n+1:])
		}
		in.env = append(in.env, arg)
	}
	return nil
}

// scriptOrProgram judges the operands of bun run and uv run, which start programs as well as scripts.
func (in *inspection) scriptOrProgram(name string, l line) *Refusal {
	if len(l.rest) > 0 && ruleFor(l.rest[0]) != nil && !isRemote(l.rest[0]) {
		return in.command(l.rest[0], l.rest[1:])
	}
	return in.operands(name, l)
}

// subcommands returns the positions at which a subcommand may stand: a word after a flag may be that flag's value.
func subcommands(args []string) (positions []int) {
	for n, arg := range args {
		if isFlag(arg) {
			continue
		}
		positions = append(positions, n)
		if n == 0 || !isFlag(args[n-1]) || strings.Contains(args[n-1], "=") {
			break
		}
	}
	return positions
}

func (in *inspection) packageManager(name string, args []string) *Refusal {
	// npm accepts any unambiguous start of a subcommand. Given a package, init is exec by another name.
	runners, initializers := list("dlx"), list("cr cre crea creat create ini init inn inni innit")
	if name == "npm" {
		runners = list("x exe exec")
	}
	for _, n := range subcommands(args) {
		hasOperand := slices.ContainsFunc(args[n+1:], func(arg string) bool { return !isFlag(arg) })
		if runners.has(args[n]) || initializers.has(args[n]) && hasOperand {
			return download.to(name + " " + args[n])
		}
	}
	if name == "npm" {
		return nil
	}
	return in.launcher(name, args)
}

func (in *inspection) pipx(_ string, args []string) *Refusal {
	in.uvx = in.uvx || slices.ContainsFunc(subcommands(args), func(n int) bool { return args[n] == "run" })
	return nil
}

func (in *inspection) uv(name string, args []string) *Refusal {
	verb := "uv tool run"
	if name == "uv" {
		verb = name
	}
	l, refusal := uvSyntax.read(name, args)
	for refusal == nil && len(l.rest) > 0 && (verb == "uv" || verb == "uv tool") {
		if verb += " " + l.rest[0]; !list("run tool uvx").has(l.rest[0]) {
			return nil // it runs nothing
		}
		l, refusal = uvSyntax.read(name, l.rest[1:])
	}
	switch {
	case refusal != nil:
		return refusal
	case verb == "uv run" && (l.has("-m") || l.has("--module")):
		return in.command("python", append([]string{"-m"}, l.rest...))
	case verb == "uv run":
		return in.scriptOrProgram(verb, l)
	case verb == "uv tool run" || verb == "uv tool uvx":
		if in.uvx = true; len(l.rest) > 0 {
			program, _, _ := strings.Cut(l.rest[0], "@")
			return in.command(program, l.rest[1:])
		}
	}
	return nil
}

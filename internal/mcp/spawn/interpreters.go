package spawn

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// interpreter is the rule for a program that takes flags and then a script.
func interpreter(s *syntax) rule {
	return func(in *inspection, name string, args []string) *Refusal {
		l, refusal := s.read(name, args)
		if refusal != nil {
			return refusal
		}
		return in.operands(name, l)
	}
}

func (in *inspection) node(name string, args []string) *Refusal {
	l, refusal := nodeSyntax.read(name, args)
	switch {
	case refusal != nil:
		return refusal
	case len(l.rest) > 0 && l.rest[0] == "inspect":
		return debugger.to(name + " inspect")
	case l.has("--run"): // a script of package.json, which is a file like any other
		return in.envFiles(args)
	}
	return cmp.Or(in.operands(name, l), in.envFiles(args))
}

var (
	// evaluators are the standard modules that run code from their arguments or their input.
	evaluators = list("timeit code pdb asyncio asyncio.__main__ runpy idlelib* _pyrepl*")
	// pyVersion is how the Windows launcher is told which Python to run.
	pyVersion = regexp.MustCompile(`^-(\d|V:)`)
)

func (in *inspection) python(name string, args []string) *Refusal {
	if name == "py" && len(args) > 0 && pyVersion.MatchString(args[0]) {
		args = args[1:]
	}
	l, refusal := pythonSyntax.read(name, args)
	module := l.flags["-m"]
	switch {
	case refusal != nil:
		return refusal
	case in.env.get("PYTHONINSPECT") != "":
		return unset(interactive.to("PYTHONINSPECT"), "PYTHONINSPECT")
	case !l.has("-m"):
		return in.operands(name, l)
	case evaluators.has(module):
		return inline.to(name + " -m " + module)
	case module == "uv" || module == "pipx":
		return in.command(module, l.rest)
	}
	return nil
}

var bunVerbs = map[string]objection{
	"x": download, "create": download, "c": download, "exec": shellLine, "repl": interactive, "test": noServer,
}

func (in *inspection) bun(name string, args []string) *Refusal {
	// Bun takes the first word without a dash for its subcommand, even if that is a flag's value.
	if n := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); n >= 0 {
		if why, refused := bunVerbs[args[n]]; refused {
			return why.to(name + " " + args[n])
		}
	}
	l, refusal := bunSyntax.read(name, args)
	if refusal == nil && len(l.rest) > 0 {
		if why, refused := bunVerbs[l.rest[0]]; refused {
			return why.to(name + " " + l.rest[0])
		}
		if l.rest[0] == "run" {
			l, refusal = bunSyntax.read(name, l.rest[1:])
		}
	}
	for _, variable := range list("BUN_INSPECT BUN_INSPECT_PRELOAD") {
		if in.env.get(variable) != "" {
			return unset(debugger.to(variable), variable)
		}
	}
	if refusal != nil {
		return refusal
	}
	return in.scriptOrProgram(name, l)
}

var denoVerbs = map[string]objection{
	"eval": inline, "repl": interactive, "jupyter": interactive, "x": download, "create": download,
}

func (in *inspection) deno(name string, args []string) *Refusal {
	l, refusal := readDeno(name, args)
	if refusal != nil {
		return refusal
	}
	if len(l.rest) > 0 && !isRemote(l.rest[0]) && !strings.ContainsAny(l.rest[0], `./\`) {
		verb := l.rest[0]
		if !list("run serve task").has(verb) {
			return cmp.Or(denoVerbs[verb], noServer).to(name + " " + verb)
		}
		if l, refusal = readDeno(name, l.rest[1:]); refusal != nil {
			return refusal
		}
	}
	return in.operands(name, l)
}

func readDeno(name string, args []string) (line, *Refusal) {
	l, refusal := denoSyntax.read(name, args)
	for _, flag := range list("--import-map --config -c") { // each can replace a module that the script imports
		if isRemote(l.flags[flag]) {
			return l, remote.to(name + " " + flag)
		}
	}
	return l, refusal
}

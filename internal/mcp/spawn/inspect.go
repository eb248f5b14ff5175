package spawn

import (
	"path"
	"regexp"
	"strings"
)

// maxCommands bounds the work of following launchers that start launchers.
const maxCommands = 32

// An inspection reads a command line for what is refused whatever the list of commands says.
type inspection struct {
	env      environment
	dir      string
	commands int
	uvx      bool // the command runs uvx, under that name or another
}

// A rule judges the arguments of one kind of program.
type rule func(in *inspection, name string, args []string) *Refusal

// rules is keyed by [family]. The arguments of any other program are its own business, as docker's -e is.
var rules = map[string]rule{}

func init() { // not a literal, since rules lead back to this table
	for programs, r := range map[string]rule{
		"node nodejs tsx ts-node": (*inspection).node,
		"python pythonw py pypy":  (*inspection).python,
		"bun":                     (*inspection).bun,
		"deno":                    (*inspection).deno,
		"ruby":                    interpreter(&rubySyntax),
		"perl":                    interpreter(&perlSyntax),
		"php":                     interpreter(&phpSyntax),

		"sh ash bash csh dash fish ksh mksh tcsh zsh": (*inspection).shell,
		"cmd":             (*inspection).cmd,
		"pwsh powershell": (*inspection).powershell,

		"npx pnpx pnx bunx dx": func(_ *inspection, name string, _ []string) *Refusal { return download.to(name) },
		"npm pnpm yarn":        (*inspection).packageManager,
		"uv uvx":               (*inspection).uv,
		"pipx":                 (*inspection).pipx,
		"env":                  (*inspection).envCommand,
		launchers:              (*inspection).launcher,
	} {
		for _, name := range list(programs) {
			rules[name] = r
		}
	}
}

func ruleFor(path string) rule { return rules[family(programName(path))] }

// command judges a program, its arguments, and the environment that it would get.
func (in *inspection) command(path string, args []string) *Refusal {
	name := programName(path)
	if in.commands++; in.commands > maxCommands {
		return tooDeep.to(name)
	}
	if r := ruleFor(path); r != nil {
		if refusal := r(in, family(name), args); refusal != nil {
			return refusal
		}
	}
	return in.variables()
}

var (
	remoteScript = regexp.MustCompile(`^((https?|data|blob|npm|jsr|node):|[a-z][a-z0-9+.-]+://)`)
	streamScript = regexp.MustCompile(`^-$|(^|/)(dev/(stdin$|fd/)|proc/.+/(fd/|environ$|cmdline$))`)
	packageTool  = regexp.MustCompile(`^(npx|npm|pnpx|pnpm|yarn|corepack)(-cli|-[\d.]+)?(\.[cm]?js)?$`)
)

// isRemote reads a name as a URL parser would, which skips blanks and control characters.
func isRemote(name string) bool {
	name = strings.ToLower(strings.Map(func(r rune) rune {
		if r <= ' ' {
			return -1
		}
		return r
	}, name))
	return remoteScript.MatchString(name) && !strings.HasPrefix(name, "file:")
}

// script judges what an interpreter is told to run: the first of args. The others are the script's own.
func (in *inspection) script(program string, args []string) *Refusal {
	switch {
	case len(args) == 0 || args[0] == "" || streamScript.MatchString(path.Clean(args[0])):
		return noScript.to(program)
	case isRemote(args[0]):
		return remote.to("this " + program + " command")
	}
	if tool := packageTool.FindStringSubmatch(programName(args[0])); tool != nil {
		return in.command(tool[1], args[1:])
	}
	return nil
}

// operands is script for a line that may need none.
func (in *inspection) operands(program string, l line) *Refusal {
	if l.complete && len(l.rest) == 0 {
		return nil
	}
	return in.script(program, l.rest)
}

// Package spawn is the one way in which Writ starts a child process. A [Guard] judges the command line, the child gets
// none of Writ's credentials, and its process tree ends when Writ does.
//
// The guard keeps a configuration entry from carrying a program of its own. It is not a sandbox: a script that it
// allows can do whatever the user can. A [Job] is not judged, since the gateway has granted it, and can be confined.
package spawn

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// The variables that widen a guard.
const (
	AllowedCommands = "PRAETOR_MCP_ALLOWED_COMMANDS"
	AllowUVX        = "PRAETOR_MCP_ALLOW_UVX"
)

// A Command is a program to start. No shell reads it.
type Command struct {
	Path string // a file, or a name to look up in the child's PATH
	Args []string
	Dir  string
	Env  map[string]string // added as given

	// Inherit passes on our whole environment, less Writ's own credentials and settings. Without it the child gets only
	// harmless basics such as PATH, since a gateway's environment holds its connectors' secrets.
	Inherit bool
}

// A Refusal says why a command may not start, and what to do instead. It quotes no inline code and no variable's value.
type Refusal struct {
	Reason, Advice string

	// Variable and Value are set when setting that variable to that value would allow the command.
	Variable, Value string
}

func (r *Refusal) Error() string { return r.Reason + "; " + r.Advice }

// A Guard decides which commands may start. The zero value allows nothing.
type Guard struct {
	names  []string // allowed whatever the variables say
	listed []string // the entries of AllowedCommands, as written
	uvx    bool
	open   bool // the variables count, so a refusal may suggest them
}

// FromEnvironment allows the default interpreters, and what this process's variables add.
func FromEnvironment() Guard { return FromVariables(os.Getenv) }

// FromVariables is [FromEnvironment] for variables from elsewhere, such as the env of an entry in a host's config.
func FromVariables(get func(string) string) Guard {
	setting := func(name string) string {
		return cmp.Or(strings.TrimSpace(get(name)), strings.TrimSpace(get(strings.Replace(name, "PRAETOR_", "COMMANDER_", 1))))
	}
	g := Guard{names: []string{"node", "nodejs", "python", "python3", "bun", "deno"}, uvx: setting(AllowUVX) == "1", open: true}
	for entry := range strings.SplitSeq(setting(AllowedCommands), ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			g.listed = append(g.listed, entry)
		}
	}
	return g
}

// ForDiscovery is the guard for commands that arrive over HTTP. No variable widens it.
func ForDiscovery() Guard { return Guard{names: []string{"node", "python", "python3"}} }

// Allowing returns a guard that also allows these names or paths, for Writ's own children. The other rules still hold,
// so it never lets npx through.
func (g Guard) Allowing(names ...string) Guard {
	g.names = slices.Concat(g.names, names)
	return g
}

// Check returns nil or a *[Refusal]. It starts nothing.
func (g Guard) Check(c Command) error {
	name := programName(c.Path)
	if name == "" {
		return &Refusal{Reason: "the command is empty", Advice: "name the program that runs the server, such as node"}
	}
	for variable := range c.Env {
		if variable == "" || strings.ContainsAny(variable, "=\x00") {
			return &Refusal{Reason: "the name of a variable is empty or has an equals sign", Advice: "give each name and its value apart"}
		}
	}
	// What no variable can allow comes first, so that a suggested variable is always enough.
	found := inspection{env: c.environment(os.Environ()), dir: c.Dir}
	if refusal := found.command(c.Path, c.Args); refusal != nil {
		return refusal
	}
	if refusal := batchArguments(c.Path, c.Args); refusal != nil {
		return refusal
	}
	needsUVX := found.uvx && !g.uvx
	switch {
	case name != "uvx" && !g.allows(name):
		return g.unlisted(name, needsUVX)
	case needsUVX:
		refusal := &Refusal{
			Reason: "uvx and its equivalents download a package and run it",
			Advice: "install the package and start it with python -m MODULE",
		}
		if g.open {
			refusal.Variable, refusal.Value = AllowUVX, "1"
			refusal.Advice = "set " + AllowUVX + "=1 to accept that, or " + refusal.Advice
		}
		return refusal
	}
	return nil
}

func (g Guard) allows(name string) bool {
	versioned := list("python node nodejs").has(family(name)) // elsewhere a number may make it another program
	return slices.ContainsFunc(slices.Concat(g.names, g.listed), func(entry string) bool {
		entry = programName(entry)
		return entry == name || versioned && entry == family(name)
	})
}

func (g Guard) unlisted(name string, needsUVX bool) *Refusal {
	refusal := &Refusal{Reason: fmt.Sprintf("%q is not an allowed command", name)}
	value := strings.Join(append(slices.Clone(g.listed), name), ",")
	switch {
	case !g.open || strings.Contains(name, ","):
		refusal.Advice = "start the server with " + cmp.Or(strings.Join(g.names, ", "), "a guard that allows it")
	case needsUVX:
		refusal.Advice = fmt.Sprintf("if you trust it, set %s=%s and %s=1", AllowedCommands, value, AllowUVX)
	default:
		refusal.Variable, refusal.Value = AllowedCommands, value
		refusal.Advice = fmt.Sprintf("if you trust it, set %s=%s", AllowedCommands, value)
	}
	return refusal
}

var (
	executableSuffix = regexp.MustCompile(`(\.(exe|com|cmd|bat|ps1)|[.\s\v\x85\pZ])+$`) // Windows ignores trailing dots and spaces
	versionSuffix    = regexp.MustCompile(`-?\d+(\.\d+)*[dmt]?$`)
)

// programName is the lower-cased base name of a path. It reads the paths of every system alike.
func programName(path string) string {
	name := strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:])
	return strings.TrimSpace(executableSuffix.ReplaceAllString(name, ""))
}

// family drops the version from a name: python3.12 is python, and node-22 is node.
func family(name string) string { return versionSuffix.ReplaceAllString(name, "") }

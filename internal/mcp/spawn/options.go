package spawn

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// maxEnvFile is the size of the largest --env-file that the guard reads.
const maxEnvFile = 1 << 20

// variables judges the flags that reach an interpreter through the environment. It applies to every program, since any
// may be a script for node, and Deno reads NODE_OPTIONS too.
func (in *inspection) variables() *Refusal {
	for _, variable := range list("NODE_OPTIONS npm_config_node_options NPM_CONFIG_NODE_OPTIONS") {
		if refusal := nodeOptions(variable, in.env.get(variable)); refusal != nil {
			return unset(refusal, variable)
		}
	}
	// Bun puts these words in front of its arguments, where one that is no flag would be the subcommand.
	l, refusal := bunSyntax.read("BUN_OPTIONS with", words(in.env.get("BUN_OPTIONS")))
	if refusal == nil && len(l.rest) > 0 {
		refusal = &Refusal{Reason: "BUN_OPTIONS holds more than flags"}
	}
	if refusal != nil {
		return unset(refusal, "BUN_OPTIONS")
	}
	return nil
}

// unset replaces a refusal's advice, for a variable that the user may not know is inherited.
func unset(refusal *Refusal, variable string) *Refusal {
	refusal.Advice = "take that out of the environment, or set " + variable + ` to "" in the server's env`
	return refusal
}

var unquote = strings.NewReplacer(`"`, "", `'`, "", "`", "", `\`, "")

// words splits a variable wherever an interpreter might, so that no quoting hides a flag.
func words(value string) []string { return strings.Fields(unquote.Replace(value)) }

func nodeOptions(source, value string) *Refusal {
	for _, word := range words(value) {
		if !isFlag(word) {
			continue
		}
		if refusal := nodeSyntax.banned(source+" with", nodeSyntax.split(word)[0].name); refusal != nil {
			return refusal
		}
	}
	return nil
}

var nodeOptionsLine = regexp.MustCompile(`(?im)^[^#\n]*?\bNODE_OPTIONS\s*=\s*("[^"]*"|'[^']*'|` + "`[^`]*`" + `|[^#\n]*)`)

// envFiles judges the NODE_OPTIONS in node's --env-file. Node looks for that flag even among the script's arguments.
func (in *inspection) envFiles(args []string) *Refusal {
	for n, arg := range args {
		if arg == "--" {
			break
		}
		name, file, attached := strings.Cut(arg, "=")
		if name = strings.ReplaceAll(name, "_", "-"); name != "--env-file" && name != "--env-file-if-exists" {
			continue
		}
		if !attached && n+1 < len(args) {
			file = args[n+1]
		}
		if !filepath.IsAbs(file) {
			file = filepath.Join(in.dir, file)
		}
		if refusal := envFile(file); refusal != nil {
			return refusal
		}
	}
	return nil
}

func envFile(path string) *Refusal {
	info, err := os.Stat(path)
	if err != nil {
		return nil // node cannot read it either, and says so
	}
	if !info.Mode().IsRegular() || info.Size() > maxEnvFile || streamScript.MatchString(path) {
		return &Refusal{Reason: "--env-file names no ordinary file of at most 1 MB", Advice: "put the variables in the server's env"}
	}
	text, _ := os.ReadFile(path)
	for _, match := range nodeOptionsLine.FindAllSubmatch(text, -1) {
		if refusal := nodeOptions("the --env-file's NODE_OPTIONS", string(match[1])); refusal != nil {
			return refusal
		}
	}
	return nil
}

package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/local/edits"
	"writ.example/writ/internal/mcp/spawn"
)

var allChecks = []string{"lint", "typecheck", "test", "build"}

// projectChecks returns the command of each check that the project in dir has.
func (r *Runtime) projectChecks(dir string, a *arguments) (map[string]command, error) {
	var content string
	has := func(name string) bool {
		f, err := r.workspace.Existing(path.Join(dir, name))
		content = strings.TrimPrefix(f.Content(), edits.BOM)
		return err == nil
	}
	when := func(holds bool, c command, more ...string) command {
		if holds {
			c.words = append(c.words, more...)
		}
		return c
	}
	filters, checks := a.TestPattern != "", map[string]command{}
	switch {
	case has("go.mod"):
		checks["lint"], checks["typecheck"] = program("go", "vet", "./..."), program("go", "build", "-o", os.DevNull, "./...")
		checks["test"], checks["build"] = when(filters, program("go", "test", "./..."), "-run", a.TestPattern), program("go", "build", "./...")
		if a.Fix {
			checks["lint"] = shellCommand("go fmt ./... && go vet ./...")
		}
	case has("package.json"):
		r.willShow(a, path.Join(dir, "package.json"))
		var manifest struct {
			Scripts map[string]string `json:"scripts"`
		}
		if err := json.Unmarshal([]byte(content), &manifest); err != nil {
			return nil, fmt.Errorf("package.json: %w", err)
		}
		for _, check := range allChecks {
			if manifest.Scripts[check] == "" {
				continue
			}
			c := when(a.Fix && check == "lint", when(filters && check == "test", program("npm", "run", check), "--", a.TestPattern), "--", "--fix")
			// The approver reads what the scripts are, and a change in them needs a fresh approval.
			scripts := []string{manifest.Scripts["pre"+check], manifest.Scripts[check], manifest.Scripts["post"+check]}
			c.shown = fmt.Sprintf("%s (%s)", strings.Join(c.words, " "), strings.Join(slices.DeleteFunc(scripts, func(s string) bool { return s == "" }), "; "))
			checks[check] = c
		}
	case has("Cargo.toml"):
		checks["lint"], checks["typecheck"] = when(a.Fix, program("cargo", "clippy"), "--fix", "--allow-dirty"), program("cargo", "check")
		checks["test"], checks["build"] = when(filters, program("cargo", "test"), a.TestPattern), program("cargo", "build")
	case has("pyproject.toml") || has("setup.py") || has("setup.cfg") || has("tox.ini") || has("pytest.ini") || has("requirements.txt"):
		tool := func(name string, args ...string) command {
			return program(append([]string{r.pythonTool(dir, name)}, args...)...)
		}
		checks["lint"], checks["typecheck"] = when(a.Fix, tool("ruff", "check"), "--fix"), tool("mypy", ".")
		checks["test"] = when(filters, tool("pytest"), "-k", a.TestPattern)
		checks["build"] = tool(pythonProgram(), "-m", "compileall", "-q", "-x", `[/\\](\.[^/\\]+|venv|node_modules)[/\\]`, ".")
	case has("Makefile") && !filters && !a.Fix:
		for _, check := range allChecks {
			if regexp.MustCompile(`(?m)^` + check + `\s*:`).MatchString(content) {
				checks[check] = program("make", check)
			}
		}
	default:
		return nil, fmt.Errorf("%s has no go.mod, package.json, Cargo.toml or pyproject.toml; a Makefile will do without testPattern and fix", dir)
	}
	return checks, nil
}

// pythonTool prefers the program in the project's virtual environment, since only that sees the project's libraries.
func (r *Runtime) pythonTool(dir, name string) string {
	for _, programs := range []string{".venv/bin", ".venv/Scripts", "venv/bin", "venv/Scripts"} {
		if own, err := exec.LookPath(filepath.Join(r.workspace.Dir, dir, programs, name)); err == nil {
			return own
		}
	}
	return name
}

func isInstalled(c command) bool {
	_, err := spawn.Command{Path: c.words[0]}.Find()
	return err == nil
}

func (r *Runtime) verify(a *arguments) (*plan, error) {
	if strings.HasPrefix(a.TestPattern, "-") {
		return nil, errors.New(`testPattern must not start with "-"`)
	}
	dir, err := r.workspace.Locate(a.Directory, true)
	if err != nil {
		return nil, err
	}
	checks, err := r.projectChecks(dir, a)
	if err != nil {
		return nil, err
	}
	var commands []command
	var skipped []string
	for _, check := range allChecks {
		switch c, has := checks[check]; {
		case slices.Contains(a.Checks, check) && !has:
			return nil, fmt.Errorf("the project has no %s check", check)
		case slices.Contains(a.Checks, check), len(a.Checks) == 0 && has && isInstalled(c):
			commands = append(commands, c)
		case len(a.Checks) == 0:
			skipped = append(skipped, check)
		}
	}
	if commands == nil {
		return nil, errors.New("the project has no check whose program is installed")
	}
	p, err := r.running(a, commands...)
	if err == nil && skipped != nil {
		p.conclude = func(context.Context, bool) string {
			return "Not run, for want of a script or a program: " + strings.Join(skipped, ", ")
		}
	}
	return p, err
}

// refine is one round of refinement. The model that calls it is the one that edits.
func (r *Runtime) refine(a *arguments) (p *plan, err error) {
	if a.TestCommand == "" {
		a.Checks = []string{"test"}
		p, err = r.verify(a)
	} else {
		p, err = r.running(a, shellCommand(a.TestCommand))
	}
	if err == nil && a.CodeFile != "" {
		_, err = r.workspace.Load(r.willShow(a, a.CodeFile))
	}
	if err != nil {
		return nil, err
	}
	p.conclude = func(ctx context.Context, passed bool) string {
		if passed {
			return "The tests pass."
		}
		next := fmt.Sprintf("The tests fail. Change the %s code, and call this again. The goal: %s", cmp.Or(a.Language, "project's"), a.Prompt)
		if code, err := r.readFile(ctx, &arguments{Path: a.CodeFile, Hashes: true}); err == nil && a.CodeFile != "" {
			next += fmt.Sprintf("\n%s, with anchors for file_hash_edit:\n%s", a.CodeFile, code)
		}
		return next
	}
	return p, nil
}

func (r *Runtime) fix(a *arguments) (*plan, error) {
	f, err := r.workspace.Existing(a.Path)
	if err != nil {
		return nil, err
	}
	switch file := "./" + f.Name; path.Ext(file) {
	case ".go":
		return r.running(a, program("gofmt", "-s", "-l", "-w", file))
	case ".py":
		return r.running(a, program("ruff", "check", "--fix", file), program("ruff", "format", file))
	case ".rs":
		return r.running(a, program("rustfmt", file))
	case ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".json", ".css", ".html", ".md", ".yaml", ".yml":
		return r.running(a, program("npm", "exec", "--offline", "--no", "--", "prettier", "--write", file))
	default:
		return nil, errors.New("there is a formatter for Go, Python, Rust and what Prettier formats, but none for this file")
	}
}

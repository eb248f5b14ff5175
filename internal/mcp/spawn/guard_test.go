package spawn_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"writ.example/writ/internal/mcp/spawn"
	. "writ.example/writ/internal/writtest/expect"
)

func guardWith(variables map[string]string) spawn.Guard {
	return spawn.FromVariables(func(name string) string { return variables[name] })
}

// command splits a line at spaces. A middle dot stands for a space within an argument, and ∅ for an empty one.
func command(line string) spawn.Command {
	words := strings.Fields(line)
	for n := range words {
		words[n] = strings.NewReplacer("·", " ", "∅", "").Replace(words[n])
	}
	return spawn.Command{Path: words[0], Args: words[1:]}
}

// checkListed checks a command whose program is listed, with uvx allowed.
func checkListed(c spawn.Command) error {
	return guardWith(map[string]string{spawn.AllowedCommands: c.Path, spawn.AllowUVX: "1"}).Check(c)
}

func refusalOf(t *testing.T, err error) *spawn.Refusal {
	t.Helper()
	refusal, ok := errors.AsType[*spawn.Refusal](err)
	if !ok || refusal.Reason == "" || refusal.Advice == "" {
		t.Fatalf("got %v, want a refusal with a reason and advice", err)
	}
	return refusal
}

// each runs a subtest for every case. Cases are separated by | or a line break.
func each(t *testing.T, cases string, test func(*testing.T, string)) {
	for _, line := range strings.FieldsFunc(cases, func(r rune) bool { return r == '|' || r == '\n' }) {
		if line = strings.TrimSpace(line); line != "" {
			t.Run(line, func(t *testing.T) { test(t, line) })
		}
	}
}

func TestAllowedLines(t *testing.T) {
	each(t, `
		node s.js | node . | node s.js -c config.json -e x --require y --inspect | node -- s.js -e | node --version
		node --max-old-space-size=4096 --no-warnings --enable_source_maps s.js -p 80 | node -C dev --title x s.js -r
		node --run start | node --env-file=missing.env s.js | node C:\srv\s.js | node file:///srv/s.js | node s.js npx
		node --new-flag s.js | node --new-flag=1 s.js -e | node --new-flag -- s.js -e | node --new-flag --expose-gc s.js a
		node npm-cli.js install x | node env.js -S | node eval | tsx s.ts -e
		python s.py -c config.json | python -m server -c config.json | python -mserver -i | python -um server -c x
		python -u s.py | python -OO -E -I s.py | python -W ignore -X utf8 s.py | python -Wignore::ResourceWarning s.py
		python -V | python3.12 -m pip | py -3.12 -m server
		bun s.ts -e x | bun run s.ts -p 80 | bun --smol run --hot s.ts | bun run start:mcp | bun --cwd /srv s.ts x
		bun -c=bunfig.toml s.ts | bun run x
		deno run -A s.ts eval | deno s.ts -e | deno run -RE --allow-net=a -c deno.json -r s.ts | deno task dev --eval
		deno serve --port 80 s.ts | deno run --import-map map.json --env-file s.ts | deno --version
		uv run server.py | uv --directory /srv/python run --python python3.12 --with mcp server.py -c x --shell bash
		uv run python -m server | uv run -m server -c x | uv run mcp-server -e | uv sync --new x y | uv tool install a
		uvx mcp-server-git -r . | uvx --from git+https://example.com/a b | uvx a@latest -c x
		docker run -i --rm -e TOKEN image | docker run image sh -c x | server -c config.json -e -p
		sh s.sh -c x | bash -eu -o pipefail s.sh | bash --login -- s.sh | pwsh -NoProfile -ep Bypass -File s.ps1 -c x
		pwsh /srv/s.ps1 | powershell -File s.ps1
		env A=1 node s.js -e | env -i -u A server -S | timeout 5 node s.js --shell bash | poetry run python -m server
		npm install --prefix x --ignore-scripts a@1 | npm init -y | npm view node version | npm run exec | pnpm exec server
		ruby -I lib s.rb -e | perl -w s.pl -e | php -d a=1 s.php -r | server.cmd --port 80`,
		func(t *testing.T, line string) { Check(t, checkListed(command(line))) })
}

func TestRefusedLines(t *testing.T) {
	for reason, lines := range map[string]string{
		"inline code": `
			node -e x | node --eval=x | node -pe x | node -p | node --print x | node --title t -e x | NODE.EXE -e x
			node --new-flag -e x | node --new=1 -e x | node22 -e x | tsx -e x | node --run a -e x
			python -c x | python -cx | python -Oc x | python -uIc x | python -W ignore -c x | python3.13t -c x | py -3 -c x
			python -m timeit x | python -um code | bun -e 1 | bun -bp 1 | bun run --eval x | bun run node -p x
			deno eval x | deno -L info eval x | deno task --eval x | ruby -we x | perl -E x | php -r x
			uv run python -c x | uv run --python python3 python -c x | uv run -m timeit x | uvx python@3.12 -c x
			env A=1 node -e x | sudo -u node node -e x | mise exec node -- node -e x | yarn node -e x`,
		"before the script": `
			node -r h s.js | node --require=h s.js | node --import h s.js | node --loader h s.js
			node --experimental_loader=h s.js | node --experimental-config-file=c s.js | node --test-reporter=h s.js
			bun --preload h s.ts | bun run -r h s.ts | deno run --preload h s.ts | deno run --require=h s.ts | perl -MA s.pl
			env NODE_OPTIONS=--require=h node s.js | cross-env NODE_OPTIONS=-r·h server`,
		"debugger": `
			node --inspect s.js | node --inspect_brk=0 s.js | node --inspect-wait s.js | node --debug-port=1 s.js
			node inspect s.js | bun --inspect-brk s.ts | deno run --inspect s.ts | env BUN_INSPECT=1 bun s.ts`,
		"as code": `
			node | node - | node ∅ | node -- | node --title s.js | node -i s.js | node /dev/stdin | node /dev/./fd/0
			python | python -u | python - a | python -i s.py | python ../../proc/self/environ | env PYTHONINSPECT=1 python s.py
			bun repl | bun run - | deno | deno repl | deno run - | uv run - | uv run python | nice node
			sh | bash -s a | bash -o errexit | pwsh | pwsh -File -`,
		"URL or a registry": `
			node data:text/javascript,1 | node --entry-url s.js | bun https://example.com/s.ts | deno npm:a | deno jsr:@a/b
			deno run -A HTTPS://example.com/s.ts | deno run ·data:,1 | deno serve jsr:@a/b | deno run -- npm:a
			deno run --import-map=data:,1 s.ts | uv run https://example.com/s.py | uv run https://example.com/time`,
		"never allowed": `
			npx a | NPX.CMD a | /usr/bin/npx a | C:\Program·Files\nodejs\npx.cmd. a | bunx a | pnpx a
			npm exec a | npm x a | npm exe a | npm --prefix d exec a | npm -y exec a | npm init a | npm create a
			pnpm dlx a | yarn dlx a | pnpm exec npx a | corepack pnpm dlx a | bun x a | bun --bun x a | bun create a | deno x a
			node /lib/npm/bin/npx-cli.js a | node /usr/bin/npx a | node npm-cli.js exec a | node pnpm.cjs dlx a | bun run npx a
			env npx a | env - A=1 npx a | nice -n 5 env npx a | wsl npx a | uv run npx a | bash npx a
			cmd /c npx a | sh -c npx·a | pwsh -c npx·a`,
		"command line": `
			sh -c x | bash -lc x | bash -oc errexit x | bash +c x | zsh -o errexit -c x | bash --norc -c x | bash5 -c x
			fish -C x s.fish | fish --command=x | cmd /c x | CMD.EXE /d /s /k x | cmd | busybox sh -c x | bun run sh -c x
			pwsh -Command x | pwsh -nop -co x | pwsh -e eA== | pwsh /c x | powershell s.ps1 | bun exec x | bun --title exec x
			env -S x | env -iSx | env --split=x`,
		"does not know": `
			node --new-flag a -e x | node --new-flag a.js -e x | node -Z s.js | python -Zmserver -c x | deno --new a eval x
			bun -c a s.ts | uv run --new a python -c x | bash --rcfile a s.sh`,
		"no value":           `python -W -mserver -c x | python -m | node --title -e x`,
		"not start a server": `node -c s.js | node --test | deno test https://example.com/s.ts | bun test`,
		"batch file":         `node.cmd s.js a&b | server.BAT %A%`,
		"too many launchers": strings.Repeat("nice env ", 200) + "server",
		"empty":              "∅ | /usr/bin/ | ..·.",
	} {
		each(t, lines, func(t *testing.T, line string) {
			refusal := refusalOf(t, checkListed(command(line)))
			Contains(t, refusal.Reason, reason)
			Equal(t, "the variable", refusal.Variable, "")
		})
	}
}

func TestLists(t *testing.T) {
	t.Setenv(spawn.AllowedCommands, " Docker , /opt/bin/Server.exe,,npx,uvx")
	t.Setenv("COMMANDER_MCP_ALLOWED_COMMANDS", "other")
	t.Setenv(spawn.AllowUVX, "true")
	old := guardWith(map[string]string{"COMMANDER_MCP_ALLOWED_COMMANDS": "other", "COMMANDER_MCP_ALLOW_UVX": " 1 "})
	for name, c := range map[string]struct {
		guard            spawn.Guard
		allowed, refused string
	}{
		"zero":        {spawn.Guard{}, "", "node | python"},
		"default":     {guardWith(nil), `node | nodejs | python | python3 | bun | deno | C:\Py\Python3.12.EXE | /bin/node`, "sh | uv | uvx | nodemon | node/x"},
		"environment": {spawn.FromEnvironment(), "node | docker | server", "npx | uvx | other | server2"},
		"old prefix":  {old, "other | uvx", "docker"},
		"discovery":   {spawn.ForDiscovery(), "node | python | python3", "nodejs | bun | deno | docker | uvx"},
		"own":         {spawn.Guard{}.Allowing("npm", "/opt/writ", "npx", "uvx"), "npm | writ.exe", "npx | uvx | node"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, c.allowed, func(t *testing.T, path string) { Check(t, c.guard.Check(command(path+" s.js"))) })
			each(t, c.refused, func(t *testing.T, path string) { Fails(t, c.guard.Check(command(path+" s.js"))) })
		})
	}
}

func TestSuggestedVariable(t *testing.T) {
	for line, want := range map[string]string{
		"/usr/bin/Docker run -e A image": spawn.AllowedCommands + "=uv,pipx,env,docker",
		"uvx a":                          spawn.AllowUVX + "=1",
		"uv -q tool run a":               spawn.AllowUVX + "=1",
		"env uvx a":                      spawn.AllowUVX + "=1",
		"python -m pipx run a":           spawn.AllowUVX + "=1",
		"nice uvx a":                     "=", // needs both
		"sh -c x":                        "=",
	} {
		variables := map[string]string{"COMMANDER_MCP_ALLOWED_COMMANDS": "uv,pipx,env"}
		refusal := refusalOf(t, guardWith(variables).Check(command(line)))
		Equal(t, line, refusal.Variable+"="+refusal.Value, want)
		if refusal.Variable != "" {
			Contains(t, refusal.Error(), want)
			variables[refusal.Variable] = refusal.Value
			Check(t, guardWith(variables).Check(command(line)))
		}
		Lacks(t, refusalOf(t, spawn.ForDiscovery().Check(command(line))).Error(), "PRAETOR_")
	}
}

func TestOptionVariables(t *testing.T) {
	for setting, allowed := range map[string]bool{
		"NODE_OPTIONS=--max-old-space-size=4096 --use-openssl-ca": true,
		"NODE_OPTIONS=--dns-result-order ipv4first":               true,
		"NODE_OPTIONS=--no-warnings -r secret":                    false,
		`NODE_OPTIONS="--req"uire secret`:                         false,
		"NODE_OPTIONS=--experimental_loader=secret":               false,
		"NODE_OPTIONS=--inspect":                                  false,
		"BUN_OPTIONS=--smol":                                      true,
		"BUN_OPTIONS='--preload' secret":                          false,
		"BUN_OPTIONS=exec":                                        false,
	} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			check := func(env map[string]string, inherit bool) error {
				return guardWith(nil).Check(spawn.Command{Path: "bun", Args: []string{"s.js"}, Env: env, Inherit: inherit})
			}
			Check(t, check(nil, false))
			Check(t, check(map[string]string{name: ""}, true))
			for _, err := range []error{check(nil, true), check(map[string]string{name: value}, false)} {
				if allowed {
					Check(t, err)
					continue
				}
				Contains(t, refusalOf(t, err).Reason, name)
				Lacks(t, err.Error(), "secret")
			}
		})
	}
	Fails(t, checkListed(spawn.Command{Path: "server", Env: map[string]string{"A=b": ""}}), "equals sign")
}

func TestEnvFile(t *testing.T) {
	dir := t.TempDir()
	for text, allowed := range map[string]bool{
		"TOKEN=-r\nNODE_OPTIONS=--no-warnings # not -r\n": true,
		"# NODE_OPTIONS=--inspect\n":                      true,
		"A=1\r\nexport NODE_OPTIONS = --import=h\r\n":     false,
		"NODE_OPTIONS=\"--no-warnings\n -r h\"":           false,
	} {
		Check(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(text), 0o600))
		each(t, "node --env-file .env s.js | node --env-file-if-exists=.env s.js | node s.js --env-file .env", func(t *testing.T, line string) {
			c := command(line)
			c.Dir = dir
			Equal(t, text, checkListed(c) == nil, allowed)
		})
	}
	Fails(t, checkListed(spawn.Command{Path: "node", Args: []string{"--env-file", dir, "s.js"}}), "no ordinary file")
}

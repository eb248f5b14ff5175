package spawn_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"writ.example/writ/internal/mcp/spawn"
	. "writ.example/writ/internal/writtest/expect"
)

// grammars are written apart from the guard's tables. Each lists groups of arguments, separated by commas.
var grammars = []struct{ start, harmless, banned, script string }{
	{"node", "--no-warnings,--title x,--title=-e,-C dev,--expose_gc,--stack-size=9", "-e x,-pe x,--require=x,--inspect_brk,--import x", "s.js,-- s.js"},
	{"python3", "-u,-OO,-W ignore,-Wc,-uX dev,--check-hash-based-pycs never", "-c x,-cx,-uOc x,-i", "s.py,-m s,-Ims"},
	{"bun run", "--smol,--cwd d,-b,--port=1,-d a:1", "-e x,-bp x,--preload=x,--inspect", "s.ts,start"},
	{"deno run", "-A,-RE,-c d.json,--allow-net=a,--env-file,--seed 1", "--preload x,--require=x,--inspect-wait", "s.ts"},
	{"uv run -p python3 python", "-u,-X dev", "-c x,-Ic x", "s.py,-m s"},
	{"env A=1 bash", "-e,+x,-o errexit,-uo pipefail", "-c x,+c x,-ec x,-s", "s.sh"},
}

var anyArgument = rapid.OneOf(rapid.StringN(0, 6, -1), rapid.SampledFrom(strings.Fields(`
	- -- -e -c -m -r -pe -W -o --title --new --eval=x --inspect = A=1 s.js run x exec tool eval npm:a /c -File
	node python bun deno sh cmd pwsh env nice uv uvx pipx npm pnpm npx docker`)))

func TestBannedFlagsCountOnlyBeforeTheScript(t *testing.T) {
	Property(t, func(t *rapid.T) {
		g := rapid.SampledFrom(grammars).Draw(t, "grammar")
		one := func(groups string) *rapid.Generator[string] { return rapid.SampledFrom(strings.Split(groups, ",")) }
		flags, script := rapid.SliceOfN(one(g.harmless), 0, 5).Draw(t, "flags"), one(g.script).Draw(t, "script")
		own := rapid.SliceOfN(anyArgument, 0, 5).Draw(t, "own")
		check := func() error {
			c := command(g.start + " " + strings.Join(flags, " ") + " " + script)
			c.Args = append(c.Args, own...)
			return checkListed(c)
		}
		if err := check(); err != nil {
			t.Fatal(err)
		}
		flags = slices.Insert(flags, rapid.IntRange(0, len(flags)).Draw(t, "at"), one(g.banned).Draw(t, "banned"))
		if check() == nil {
			t.Fatal("a banned flag was allowed")
		}
	})
}

// adviceHolds returns what is wrong with the guard's answer to any command line.
func adviceHolds(words []string) error {
	c := spawn.Command{Path: words[0], Args: words[1:]}
	refusal, refused := errors.AsType[*spawn.Refusal](guardWith(nil).Check(c))
	switch {
	case !refused:
		return nil
	case refusal.Reason == "" || refusal.Advice == "":
		return errors.New("the refusal lacks a reason or advice")
	case refusal.Variable != "":
		return guardWith(map[string]string{refusal.Variable: refusal.Value}).Check(c)
	}
	return nil
}

func TestAnyLineGetsAdviceThatWorks(t *testing.T) {
	Property(t, func(t *rapid.T) {
		if err := adviceHolds(rapid.SliceOfN(anyArgument, 1, 8).Draw(t, "line")); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzCheck(f *testing.F) {
	for _, g := range grammars {
		f.Add(g.start + " " + strings.ReplaceAll(g.harmless+" "+g.script, ",", " "))
	}
	f.Fuzz(func(t *testing.T, line string) { Check(t, adviceHolds(strings.Split(line, " "))) })
}

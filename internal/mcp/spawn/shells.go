package spawn

import (
	"cmp"
	"strings"
)

// shell allows a Unix shell only to run a script file. Its flags fit no [syntax]: they may begin with a plus, and the
// o in -oc takes the next argument while the c still counts.
func (in *inspection) shell(name string, args []string) *Refusal {
	values := 0 // how many of the coming words belong to flags
	for n, arg := range args {
		long := strings.HasPrefix(arg, "--")
		switch {
		case arg == "--" && values == 0:
			return in.script(name, args[n+1:])
		case long && list("--login --noprofile --norc --no-config --no-rcs --posix").has(arg):
		case long && !strings.HasPrefix(arg, "--command"):
			return cmp.Or(downloadIn(args), unknownShellFlag.to(name))
		case long, isShellFlag(arg) && (strings.Contains(arg, "c") || name == "fish" && strings.Contains(arg, "C")):
			return cmp.Or(downloadIn(args), shellLine.to(name+" -c"))
		case isShellFlag(arg) && strings.ContainsAny(arg, "is"):
			return interactive.to(name)
		case isShellFlag(arg):
			values += strings.Count(strings.ToLower(arg), "o")
		case values > 0:
			values--
		default:
			return in.script(name, args[n:])
		}
	}
	return noScript.to(name)
}

func isShellFlag(arg string) bool { return strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "+") }

// cmd runs either a command line or its input, so it is never allowed.
func (in *inspection) cmd(name string, args []string) *Refusal {
	return cmp.Or(downloadIn(args), shellLine.to(name))
}

// powershell allows only known flags before a script file, since any start of -Command or -EncodedCommand works too.
func (in *inspection) powershell(name string, args []string) *Refusal {
	for n := 0; n < len(args); n++ {
		switch arg := strings.ToLower(args[n]); {
		case arg == "-file" || arg == "-f":
			return in.script(name, args[n+1:])
		case list("-login -mta -sta -nologo -nol -noninteractive -noni -noprofile -nop").has(arg):
		case list("-executionpolicy -ep -ex -inputformat -outputformat -windowstyle -workingdirectory -wd").has(arg):
			n++
		case name == "pwsh" && !isFlag(arg) && strings.HasSuffix(arg, ".ps1"): // to Windows PowerShell, that is a command
			return in.script(name, args[n:])
		default:
			return cmp.Or(downloadIn(args), powershellLine.to(name))
		}
	}
	return noScript.to(name)
}

// downloadIn finds npx in a line that is refused anyway, so that the advice goes to the root of the matter.
func downloadIn(args []string) *Refusal {
	for word := range strings.FieldsSeq(strings.Join(args, " ")) {
		if programName(strings.Trim(word, `"'`)) == "npx" {
			return download.to("npx")
		}
	}
	return nil
}

package spawn

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// names is a set of words. One that ends in * stands for every word that begins so.
type names []string

func list(words string) names { return strings.Fields(words) }

func (n names) has(word string) bool {
	return slices.ContainsFunc(n, func(name string) bool {
		prefix, wild := strings.CutSuffix(name, "*")
		return word == name || wild && strings.HasPrefix(word, prefix)
	})
}

// A ban is a set of flags, and why they are refused.
type ban struct {
	why   objection
	flags names
}

// A syntax describes a program's flags, well enough to find where they end and a script's own arguments begin.
type syntax struct {
	refused     []ban
	valued      names  // take the next argument, unless a value is attached
	switches    names  // never take the next argument
	complete    names  // need no script, as --version does not
	final       string // a valued flag after which the arguments are no longer the program's
	underscores bool   // --a_b means --a-b
}

// A line is what follows a program's name.
type line struct {
	flags    map[string]string
	rest     []string // from the first argument that is neither a flag nor a flag's value
	complete bool
}

func (l line) has(flag string) bool {
	_, found := l.flags[flag]
	return found
}

var scriptFile = regexp.MustCompile(`\.([cm]?[jt]sx?|py|rb|pl|php)$`)

func isFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

// read takes the flags from the front of args. It refuses the banned ones, and any line whose meaning depends on
// whether an unknown flag takes a value: a wrong guess would pass off the program's flags as the script's.
func (s *syntax) read(program string, args []string) (line, *Refusal) {
	l := line{flags: map[string]string{}}
	for len(args) > 0 && isFlag(args[0]) && !l.has(s.final) {
		arg := args[0]
		if args = args[1:]; arg == "--" {
			break
		}
		for _, f := range s.split(arg) {
			if refusal := s.banned(program, f.name); refusal != nil {
				return l, refusal
			}
			l.complete = l.complete || s.complete.has(f.name)
			switch {
			case f.attached:
			case s.valued.has(f.name):
				if len(args) == 0 || isFlag(args[0]) { // programs disagree on whether that is a value
					return l, noValue.to(program + " " + f.name)
				}
				f.value, args = args[0], args[1:]
			case s.switches.has(f.name) || s.complete.has(f.name):
			case !strings.HasPrefix(f.name, "--"):
				return l, unknownLetter.to(fmt.Sprintf("%s %q", program, f.name))
			case len(args) == 0 || isFlag(args[0]) || len(args) == 1 && scriptFile.MatchString(args[0]): // nothing to hide
			default:
				return l, unknownFlag.to(fmt.Sprintf("%s %q", program, f.name))
			}
			l.flags[f.name] = f.value
		}
	}
	l.rest = args
	return l, nil
}

type flag struct {
	name, value string
	attached    bool
}

// split returns the flags in one argument, which is a long flag or a cluster of letters.
func (s *syntax) split(arg string) []flag {
	if strings.HasPrefix(arg, "--") {
		name, value, attached := strings.Cut(arg, "=")
		if s.underscores {
			name = strings.ReplaceAll(name, "_", "-")
		}
		return []flag{{name, value, attached}}
	}
	var flags []flag
	for n := 1; n < len(arg); n++ {
		name, tail := "-"+arg[n:n+1], arg[n+1:]
		if tail != "" && (tail[0] == '=' || s.valued.has(name)) {
			return append(flags, flag{name, strings.TrimPrefix(tail, "="), true})
		}
		flags = append(flags, flag{name: name})
	}
	return flags
}

func (s *syntax) banned(program, flag string) *Refusal {
	for _, b := range s.refused {
		if b.flags.has(flag) {
			return b.why.to(program + " " + flag)
		}
	}
	return nil
}

package spawn

// An objection is a kind of refusal that no variable lifts.
type objection struct{ reason, advice string }

func (o objection) to(subject string) *Refusal {
	return &Refusal{Reason: subject + " " + o.reason, Advice: o.advice}
}

const nameScript = "name the server's script file instead"

var (
	inline      = objection{"runs inline code", "put the code in a file and name that file"}
	hook        = objection{"loads other code before the script", "remove it, and import what is needed from the script itself"}
	debugger    = objection{"opens a debugger, through which others can run code", "remove it, and debug the server outside Writ"}
	interactive = objection{"would run what arrives on its input as code", nameScript}
	noScript    = objection{"is given no script file, so it would run its input as code", nameScript}
	noServer    = objection{"does not start a server", nameScript}
	remote      = objection{"takes code from a URL or a registry", "download or install the code once, and name the local file"}
	shellLine   = objection{"runs a command line, which cannot be checked", "name the server's program and its arguments directly"}
	download    = objection{
		"downloads a package and runs it, and is never allowed",
		`install the package once and start its script with node; "writ init" does that for an npx entry`,
	}
	noValue       = objection{"has no value", "give it one, attached to the flag if it begins with a dash"}
	unknownLetter = objection{"is a flag that Writ does not know", "use its long form, or remove it"}
	unknownFlag   = objection{
		"is a flag that Writ does not know, so it cannot tell a value from the script",
		"write it as --flag=value, or put -- before the script if it takes no value",
	}
	unknownShellFlag = objection{"is given a long flag that Writ does not know", "set that option inside the script"}
	powershellLine   = objection{"runs a command line, which cannot be checked", "name a script with -File, or the server's program directly"}
	tooDeep          = objection{"is behind too many launchers", "start the server more directly"}
)

package spawn

import (
	"slices"
	"strings"
)

// batchArguments refuses what would make a batch file run another command: Windows hands its arguments to cmd.exe.
func batchArguments(path string, args []string) *Refusal {
	path = strings.ToLower(strings.TrimRight(path, ". "))
	if !strings.HasSuffix(path, ".cmd") && !strings.HasSuffix(path, ".bat") ||
		!slices.ContainsFunc(args, func(arg string) bool { return strings.ContainsAny(arg, "&|<>^%\"\r\n") }) {
		return nil
	}
	return &Refusal{
		Reason: programName(path) + ` is a batch file, so cmd.exe would interpret the & | < > ^ % " or line break in its arguments`,
		Advice: "name the program that the batch file runs, or pass that value in the environment",
	}
}

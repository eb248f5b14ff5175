package action

import (
	"errors"
	"strings"

	"writ.example/writ/internal/x/clip"
)

// maxRefusedName is how many bytes are kept of a name that a caller has made up.
const maxRefusedName = 128

// A Refusal is a call that was turned away before policy was asked, because its tool is withheld or unknown.
type Refusal struct {
	// Destination is empty if the tool's name leads to no server.
	Destination string `json:"destination,omitzero"`
	Tool        string `json:"tool"`
	Code        Code   `json:"code"`
}

// RefusalOf returns the refusal that err stands for, and false if err is about something other than the tool.
func RefusalOf(err error, destination, tool string) (Refusal, bool) {
	why, refused := errors.AsType[*Error](err)
	if !refused || why.Code != CodeToolWithheld && why.Code != CodeToolUnknown {
		return Refusal{}, false
	}
	return Refusal{Destination: destination, Tool: clip.Text(strings.ToValidUTF8(tool, "\uFFFD"), maxRefusedName), Code: why.Code}, true
}

// Validate checks the refusal's form.
func (r *Refusal) Validate() error {
	var check Checker
	check.Length("destination", r.Destination, 0, 2*maxRefusedName)
	check.Length("tool", r.Tool, 0, 2*maxRefusedName)
	check.That("code", r.Code == CodeToolWithheld || r.Code == CodeToolUnknown, "must be TOOL_WITHHELD or TOOL_UNKNOWN")
	return check.Err()
}

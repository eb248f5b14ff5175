package action

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/x/jsonlist"
)

// MaxTools is the most tools that one server may list.
const MaxTools = 10_000

// A Listing is all the tools that a server has shown to one kind of host.
type Listing struct {
	Server Server `json:"server"`
	// Profile is a digest of the host's protocol revision and capabilities, on which the list may depend.
	Profile string      `json:"profile"`
	Tools   Definitions `json:"tools"`
	// Account is the target's. A server may list other tools to another.
	Account string `json:"account,omitzero"`
	// Unpinned says that the tools are Writ's own, of which only policy is asked.
	Unpinned bool `json:"unpinned,omitzero"`
	// Old says that a relay in the gateway has shown it before, and only wants today's verdicts. It is no news of the server.
	Old bool `json:"-"`
}

// Audience is the same for the listings that a server which has not changed would answer alike.
func (l *Listing) Audience() string { return Sum(l.Profile, l.Account)[:32] }

// Undecided returns the changes that nobody has declined.
func Undecided(changes []ToolChange) []ToolChange {
	return slices.DeleteFunc(slices.Clone(changes), func(change ToolChange) bool { return change.DeclinedBy != "" })
}

// Definitions is a list of tools that is decoded only until it is over [MaxTools].
type Definitions []jsontext.Value

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (d *Definitions) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return jsonlist.DecodeUpTo(MaxTools+1, dec, (*[]jsontext.Value)(d))
}

// A Verdict is the gateway's word on one tool of a [Listing].
type Verdict struct {
	Digest   string `json:"digest"`
	Withheld bool   `json:"withheld,omitzero"`
	ReadOnly bool   `json:"readOnly,omitzero"`
	// RuledOut says that policy denies the caller every call of it.
	RuledOut bool `json:"ruledOut,omitzero"`
}

// A Pin is one definition of a tool that the gateway has seen.
type Pin struct {
	Server Server `json:"server"`
	Tool   string `json:"tool"`
	Digest string `json:"digest"`
	// Core is a digest of what a model acts on: the description, the input schema and readOnlyHint.
	Core string `json:"-"`
	// Withheld is true until a person accepts a definition that was changed or added.
	Withheld   bool           `json:"withheld"`
	Definition jsontext.Value `json:"definition"`
	SeenAt     Time           `json:"seenAt"`
	// ShownTo is the audience of the listing that it came in.
	ShownTo string `json:"-"`
	// DeclinedBy is the person who has chosen to leave it withheld.
	DeclinedBy string `json:"declinedBy,omitzero"`
}

// A ToolChange is a withheld definition, beside the pinned one if the tool is not new.
type ToolChange struct {
	Pin
	Pinned jsontext.Value `json:"pinned,omitzero"`
}

// Withheld is the refusal of a call to a tool whose definition is not pinned.
func Withheld(tool string) *Error {
	return Errorf(CodeToolWithheld, "the server has changed or added the tool %q, and it cannot be called until a person has accepted that", tool)
}

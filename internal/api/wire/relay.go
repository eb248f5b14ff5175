package wire

import "writ.example/writ/internal/action"

// Standings answers a listing, tool by tool.
type Standings struct {
	Standings []action.Standing `json:"standings"`
}

// A Delivery says whether an outcome has reached a host.
type Delivery struct {
	Delivered bool `json:"delivered"`
}

// A Poll asks for a server's next errand.
type Poll struct {
	Server action.Server `json:"server"`
	Claim  string        `json:"claim"`
}

// A PollReply answers a poll or a report, with an errand if there is one.
type PollReply struct {
	Errand *action.Errand `json:"errand,omitzero"`
}

// Servers lists the hosted servers, and the tool definitions that wait for a person.
type Servers struct {
	Hosted  []action.Server     `json:"hosted"`
	Changes []action.ToolChange `json:"changes"`
}

// An Acceptance names a definition that a person accepts.
type Acceptance struct {
	ServerID string `json:"serverId"`
	Tool     string `json:"tool"`
	Digest   string `json:"digest"`
}

package console

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/clip"
)

// A badge is a state in a person's words. Its Tone, which is good, bad, waiting, busy or quiet, gives the colour.
type badge struct{ Words, Tone string }

var (
	stateBadges = map[action.State]badge{
		action.AwaitingApproval: {"Needs approval", "waiting"},
		action.Admitted:         {"Approved", "busy"},
		action.Running:          {"Running", "busy"},
		action.Unknown:          {"Outcome unknown", "waiting"},
		action.Escalated:        {"Needs resolving", "waiting"},
		action.Succeeded:        {"Succeeded", "good"},
		action.Failed:           {"Failed", "bad"},
	}
	failureBadges = map[action.Code]badge{
		action.CodeDenied:     {"Denied", "bad"},
		action.CodeRejected:   {"Rejected", "bad"},
		action.CodeKillSwitch: {"Stopped", "bad"},
		action.CodeExpired:    {"Expired", "quiet"},
	}
)

func badgeOf(a *action.Action) badge {
	if a.UndoneBy != "" {
		return badge{"Undone", "quiet"}
	}
	return outcomeOf(a)
}

func outcomeOf(a *action.Action) badge {
	if a.State == action.Failed && a.Outcome.Error != nil {
		return cmp.Or(failureBadges[a.Outcome.Error.Code], stateBadges[a.State])
	}
	return stateBadges[a.State]
}

// headline says in a line what an action does. Its first arguments tell it from its neighbours better than its summary would.
func headline(a *action.Action) string {
	const room, argRoom = 200, 60
	if a.PrunedAt != 0 {
		return "(removed by retention)"
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(a.Envelope.Args))
	var args []string
	size := 0
	for _, err := dec.ReadToken(); err == nil && dec.PeekKind() == '"' && size <= room; {
		var name jsontext.Token
		if name, err = dec.ReadToken(); err != nil {
			break
		}
		arg := name.String() + ": "
		var value jsontext.Value
		if value, err = dec.ReadValue(); err != nil {
			break
		}
		arg += clip.Text(string(value[:min(len(value), argRoom+1)]), argRoom)
		args, size = append(args, arg), size+len(arg)
	}
	if a.IsCompensation() || args == nil {
		return clip.Text(a.Preview.Summary, room)
	}
	return clip.Text(strings.Join(args, ", "), room)
}

var missionTones = map[string]string{
	"succeeded": "good", "completed": "good", "failed": "bad", "compensation_failed": "bad", "running": "busy", "compensating": "busy",
	"waiting": "waiting", "awaiting_approval": "waiting", "compensation_awaiting_approval": "waiting",
	"outcome_unknown": "waiting", "compensation_outcome_unknown": "waiting",
}

var missionWords = strings.NewReplacer("compensation", "undo", "compensating", "undoing", "compensated", "undone", "awaiting", "needs", "_", " ")

// missionBadge takes the status of a mission or of a step.
func missionBadge(status string) badge {
	words := missionWords.Replace(status)
	return badge{strings.ToUpper(words[:1]) + words[1:], cmp.Or(missionTones[status], "quiet")}
}

package notify

import (
	"cmp"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/weburl"
)

// SlackAppKind is that of a channel in which people approve and reject. Its messages are not made here, but by the [Courier]'s SlackApp.
const SlackAppKind = "slack_app"

// Changed says that an action is no longer as its message in Slack shows it. No channel chooses this event.
const Changed Event = "action.changed"

// An AppNotice is a notice for a Slack app.
type AppNotice struct {
	ChannelName string
	Channel     *Channel
	Event       Event
	RunID       string
}

// prepareSlackApp quotes no token in an error.
func (c *Channel) prepareSlackApp() error {
	var faults []error
	need := func(field string, holds bool, what string) {
		if !holds {
			faults = append(faults, invalid.Errorf(field, "must be %s", what))
		}
	}
	c.BotToken, c.AppToken = strings.TrimSpace(c.BotToken), strings.TrimSpace(c.AppToken)
	need("channel", regexp.MustCompile(`^[CG][A-Z0-9]+$`).MatchString(c.Conversation), "the id of a Slack channel, such as C0123456789, which is at the foot of its details")
	need("bot_token", strings.HasPrefix(c.BotToken, "xoxb-"), "the app's bot token, which begins with xoxb-")
	need("app_token", strings.HasPrefix(c.AppToken, "xapp-"), "an app-level token with the scope connections:write, which begins with xapp-")
	// A console session lasts an hour, and nobody is asked to sign in during one.
	lasts, err := action.ParseDuration(c.SignInEvery, 24*action.Hour)
	c.signInLasts = lasts
	need("sign_in_every", err == nil && lasts >= action.Hour && lasts <= identity.StandingMemory, "from 1h to 720h")
	api, err := weburl.Base(cmp.Or(c.URL, "https://slack.com/api"), false)
	if err == nil {
		c.URL = api.String() + "/"
	}
	return invalid.Join(append(faults, invalid.Under(err, "url"))...)
}

// SignInLasts returns SignInEvery, or its default.
func (c *Channel) SignInLasts() action.Duration { return c.signInLasts }

// QueueChange stores a notice for each message in Slack that a change of an action puts out of date.
func QueueChange(tx *store.Tx, channels Channels, a *action.Action) error {
	endsUndo := a.IsCompensation() && a.State.Settled()
	if !a.Asked && !endsUndo || !slices.ContainsFunc(slices.Collect(maps.Values(channels)), (*Channel).isSlackApp) {
		return nil
	}
	// A write's message says whether it has been undone, and the undo of an undo brings the write back.
	for a != nil {
		names, err := tx.SlackChannels(a.RunID)
		if err != nil {
			return err
		}
		body, err := json.Marshal(&notice{Type: Changed, Timestamp: tx.Now(), Data: subject{RunID: a.RunID}})
		if err != nil {
			return err
		}
		for _, name := range names {
			tx.AddNotice(store.Notice{ID: "msg_" + rand.Text(), Channel: name, Body: body})
		}
		if !endsUndo || !a.IsCompensation() {
			break
		}
		if a, err = tx.Action(a.Compensates.RunID); err != nil {
			return err
		}
	}
	return nil
}

func (c *Channel) isSlackApp() bool { return c != nil && c.Kind == SlackAppKind }

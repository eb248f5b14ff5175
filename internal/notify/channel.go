// Package notify tells people of the actions that need them. A notice is stored in the commit
// of the change that it tells of, and delivered at least once. It holds no arguments or results.
package notify

import (
	"context"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/weburl"
)

// DesktopName is the channel that a local gateway has without being told.
const DesktopName = "desktop"

// A Channel is one entry of notify in writ.yaml.
type Channel struct {
	// Kind is slack, slack_app, webhook or desktop.
	Kind string `yaml:"kind"`
	URL  string `yaml:"url"`
	// Secret signs a webhook.
	Secret string  `yaml:"secret"`
	Events []Event `yaml:"events"`
	// Tenant keeps the channel to one tenant's actions.
	Tenant string `yaml:"tenant"`
	// OnlyIfAsked keeps the channel to the actions whose rules name it.
	OnlyIfAsked bool `yaml:"only_if_asked"`

	// The rest is a Slack app's, whose URL is that of the API. Conversation is the id of its channel in Slack.
	Conversation  string `yaml:"channel"`
	BotToken      string `yaml:"bot_token"`
	AppToken      string `yaml:"app_token"`
	ShowArguments bool   `yaml:"show_arguments"`
	// SignInEvery is how long after their last single sign-on somebody who has no other key counts in Slack.
	SignInEvery string `yaml:"sign_in_every"`

	signInLasts action.Duration
	send        func(context.Context, message) error
}

// Prepare checks the settings. A channel is of no use before.
func (c *Channel) Prepare() error {
	if c == nil {
		return invalid.Errorf("kind", "must be slack, slack_app, webhook or desktop")
	}
	if c.Events == nil {
		c.Events = []Event{Held, Escalated}
		if c.Kind != "webhook" { // a program expects only the events that it was written for
			c.Events = append(c.Events, Expired, LookupFailed)
		}
	}
	for _, event := range c.Events {
		if !slices.Contains([]Event{Held, Escalated, Expired, Settled, LookupFailed}, event) {
			return invalid.Errorf("events", "must be among %s, %s, %s, %s and %s", Held, Escalated, Expired, Settled, LookupFailed)
		}
	}
	if (c.Secret != "") != (c.Kind == "webhook") {
		return invalid.Errorf("secret", "a webhook needs one, and no other kind takes one")
	}
	if !c.isSlackApp() && (c.Conversation+c.BotToken+c.AppToken+c.SignInEvery != "" || c.ShowArguments) {
		return invalid.Errorf("kind", "must be slack_app, to take channel, bot_token, app_token, show_arguments or sign_in_every")
	}
	switch c.Kind {
	case SlackAppKind:
		return c.prepareSlackApp()
	case "desktop":
		c.send = showOnDesktop
		if c.URL != "" {
			return invalid.Errorf("url", "a desktop has none")
		}
		return nil
	case "slack":
		c.send = c.postToSlack
	case "webhook":
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(c.Secret, "whsec_"))
		if err != nil || len(key) < 24 {
			return invalid.Errorf("secret", "must be whsec_ and then at least 24 random bytes in base64")
		}
		signer, err := standardwebhooks.NewWebhookRaw(key)
		if err != nil {
			return invalid.Under(err, "secret")
		}
		c.send = func(ctx context.Context, m message) error { return c.postWebhook(ctx, signer, m) }
	default:
		return invalid.Errorf("kind", "must be slack, slack_app, webhook or desktop")
	}
	// The error must not quote the URL, which for Slack is the credential.
	if u, err := url.Parse(c.URL); err != nil || u.Hostname() == "" || u.Scheme != "https" && (u.Scheme != "http" || !weburl.IsLoopback(u.Hostname())) {
		return invalid.Errorf("url", "must be an https address, or http on loopback")
	}
	return nil
}

func (c *Channel) wants(name string, event Event, a *action.Action) bool {
	asked := slices.Contains(a.Decision.Ask, name) || len(a.Decision.Ask) == 0 && !c.OnlyIfAsked
	// The person who has started a rewind is at it, and has said yes to all its undos.
	if c.Kind == "desktop" && a.Compensates.ByPerson && a.Host == action.RewindHost {
		return false
	}
	return asked && slices.Contains(c.Events, event) && (c.Tenant == "" || c.Tenant == a.Tenant)
}

// Channels are by name.
type Channels map[string]*Channel

// WithDesktop adds this machine's desktop if it is wanted, unless a channel has its name.
func (cs Channels) WithDesktop(wanted bool) Channels {
	if !wanted {
		return cs
	}
	all := Channels{DesktopName: {Kind: "desktop", Events: []Event{Held, Escalated, Expired, LookupFailed}, send: showOnDesktop}}
	maps.Copy(all, cs)
	return all
}

// SilencesDesktop reports whether the configuration has put a channel in the desktop's place that shows nothing there.
func (cs Channels) SilencesDesktop() bool {
	c := cs[DesktopName]
	return c != nil && (c.Kind != "desktop" || len(c.Events) == 0)
}

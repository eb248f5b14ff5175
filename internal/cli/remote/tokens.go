package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/oauth2"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity/sso"
	"writ.example/writ/internal/server/datadir"
)

type tokens struct {
	Access  string `json:"access"`
	Refresh string `json:"refresh,omitzero"`
	// The times are zero if the provider has not said how long Access lasts.
	RenewAt   action.Time `json:"renewAt,omitzero"`
	ExpiresAt action.Time `json:"expiresAt,omitzero"`
}

// mostUnused is as much of a token's life as is left for a provider that is away, and for a clock that is off.
const mostUnused = 2 * time.Minute

func tokensFrom(t *oauth2.Token) tokens {
	made := tokens{Access: t.AccessToken, Refresh: t.RefreshToken}
	if !t.Expiry.IsZero() {
		made.ExpiresAt = action.Time(t.Expiry.UnixMilli())
		made.RenewAt = action.Time(t.Expiry.Add(-min(time.Until(t.Expiry)/4, mostUnused)).UnixMilli())
	}
	return made
}

func (t tokens) fresh() bool { return t.holdsUntil(t.RenewAt) }
func (t tokens) valid() bool { return t.holdsUntil(t.ExpiresAt) }

func (t tokens) holdsUntil(end action.Time) bool {
	return t.Access != "" && (end == 0 || action.Now() < end)
}

func errSignedOut(url string) error {
	return fmt.Errorf("NOT_SIGNED_IN: the sign-in to the gateway at %s has ended; the user can renew it with `writ login`", url)
}

// renew returns the recorded tokens of the gateway at url, which it first refreshes unless another process has.
// refused is an access token that the gateway has turned down, or "". With an error come any that are still valid.
func renew(ctx context.Context, dir datadir.Dir, url, refused string) (usable tokens, _ error) {
	err := exclusively(ctx, dir, func() error {
		r, err := Read(dir)
		switch {
		case err != nil:
			return err
		case r == nil || r.URL != url:
			return fmt.Errorf("the gateway at %s is no longer the recorded one; start this program again", url)
		case r.Tokens.Access != refused && r.Tokens.valid():
			usable = r.Tokens
		}
		if usable.fresh() {
			return nil
		}
		if r.Tokens.Refresh == "" {
			return errSignedOut(url)
		}
		// The old refresh token may be spent as soon as it is sent, so the answer is awaited and stored whoever has left.
		issued, err := r.Client.Refresh(context.WithoutCancel(ctx), r.Tokens.Refresh)
		if errors.Is(err, sso.ErrRefused) {
			usable, r.Tokens = tokens{}, tokens{}
			return cmp.Or(r.write(dir), errSignedOut(url))
		} else if err != nil {
			return fmt.Errorf("PROVIDER_UNAVAILABLE: cannot renew the sign-in to the gateway at %s: %w", url, err)
		}
		issued.RefreshToken = cmp.Or(issued.RefreshToken, r.Tokens.Refresh)
		r.Tokens = tokensFrom(issued)
		usable = r.Tokens
		return r.write(dir)
	})
	return usable, err
}

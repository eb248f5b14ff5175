package githubconn

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/sync/semaphore"

	"writ.example/writ/internal/x/invalid"
)

// credentials are a user's token or an App's installation.
type credentials interface {
	tokenSource
	// account returns the id of the account that GitHub will name as the author.
	account(context.Context, *client) (int64, error)
}

// A knownAccount remembers an id, which never changes for given credentials.
type knownAccount struct{ id atomic.Int64 }

// get asks for the user at the path that locate returns.
func (k *knownAccount) get(ctx context.Context, api *client, locate func() (path string, _ error)) (int64, error) {
	if id := k.id.Load(); id != 0 {
		return id, nil
	}
	path, err := locate()
	if err != nil {
		return 0, err
	}
	user, _, err := ask[userReply](ctx, api, http.MethodGet, path, nil)
	if err != nil {
		return 0, err
	}
	if user.ID == 0 {
		return 0, errUnreadable
	}
	k.id.Store(user.ID)
	return user.ID, nil
}

type userToken struct {
	value string
	user  knownAccount
}

func newUserToken(value string) (*userToken, error) {
	value = strings.TrimSpace(value)
	if value == "" || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New(`must be the token alone, without "Bearer"`)
	}
	return &userToken{value: value}, nil
}

func (u *userToken) token(context.Context) (string, error) { return u.value, nil }

func (*userToken) discard(string) bool { return false }

func (u *userToken) account(ctx context.Context, api *client) (int64, error) {
	return u.user.get(ctx, api, func() (string, error) { return "user", nil })
}

// An appKey signs the short-lived tokens with which an App asks for an installation's.
type appKey struct {
	appID  string
	signer jose.Signer
}

func (k appKey) token(context.Context) (string, error) {
	// GitHub allows ten minutes. A minute is left at each end, for clocks that differ.
	now := time.Now()
	claims := jwt.Claims{Issuer: k.appID, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), Expiry: jwt.NewNumericDate(now.Add(9 * time.Minute))}
	return jwt.Signed(k.signer).Claims(claims).Serialize()
}

func (appKey) discard(string) bool { return false }

// renewBefore is how long before its end an installation's token is replaced.
const renewBefore = 5 * time.Minute

type installation struct {
	id    int64
	asApp *client
	bot   knownAccount
	// minting lets one request fetch a token while the others wait for it.
	minting *semaphore.Weighted
	current atomic.Pointer[tokenReply]
}

func newInstallation(config *AppConfig, root string, limit *rateLimit) (*installation, error) {
	if config.ID == "" {
		return nil, invalid.Errorf("id", "is required")
	}
	id, err := strconv.ParseInt(config.InstallationID, 10, 64)
	if err != nil || id <= 0 {
		return nil, invalid.Errorf("installation_id", "must be the installation's number")
	}
	key, err := config.readKey()
	if err != nil {
		return nil, err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, (&jose.SignerOptions{}).WithType("JWT"))
	if err != nil {
		return nil, err
	}
	asApp := &client{root, appKey{config.ID, signer}, limit}
	return &installation{id: id, asApp: asApp, minting: semaphore.NewWeighted(1)}, nil
}

func (config *AppConfig) readKey() (_ *rsa.PrivateKey, err error) {
	field, text := "private_key", []byte(config.PrivateKey)
	if (config.PrivateKey == "") == (config.PrivateKeyFile == "") {
		return nil, invalid.Errorf(field, "give either private_key or private_key_file")
	}
	if config.PrivateKeyFile != "" {
		field = "private_key_file"
		if text, err = os.ReadFile(config.PrivateKeyFile); err != nil {
			// The path is left out, in case it is the key itself.
			return nil, invalid.Errorf(field, "cannot be read: %v", errors.Unwrap(err))
		}
	}
	if block, _ := pem.Decode(text); block != nil {
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key, nil
		}
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(*rsa.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, invalid.Errorf(field, "must be the App's RSA private key, in PEM")
}

func (i *installation) token(ctx context.Context) (string, error) {
	if err := i.minting.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer i.minting.Release(1)
	if held := i.current.Load(); held != nil && time.Until(held.ExpiresAt) > renewBefore {
		return held.Token, nil
	}
	minted, _, err := ask[tokenReply](ctx, i.asApp, http.MethodPost, fmt.Sprintf("app/installations/%d/access_tokens", i.id), fields{})
	if err == nil && minted.Token == "" {
		err = errUnreadable
	}
	if err != nil {
		return "", fmt.Errorf("get a token for installation %d: %w", i.id, err)
	}
	i.current.Store(&minted)
	return minted.Token, nil
}

func (i *installation) discard(token string) bool {
	if held := i.current.Load(); held != nil && held.Token == token {
		i.current.CompareAndSwap(held, nil)
	}
	return true
}

// account finds the App's bot user, since an installation's token cannot ask who it is.
func (i *installation) account(ctx context.Context, api *client) (int64, error) {
	return i.bot.get(ctx, api, func() (string, error) {
		app, _, err := ask[appReply](ctx, i.asApp, http.MethodGet, "app", nil)
		return "users/" + url.PathEscape(app.Slug+"[bot]"), err
	})
}

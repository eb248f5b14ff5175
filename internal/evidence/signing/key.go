// Package signing holds the gateway's private key, which signs receipts, access tokens and log checkpoints.
package signing

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"

	"writ.example/writ/receipt"
)

// A Key is an Ed25519 private key, with the public halves of all that the gateway has had. It is safe for concurrent use.
type Key struct{ state atomic.Pointer[keyState] }

type keyState struct {
	id      string
	private ed25519.PrivateKey
	public  receipt.Keys
}

// Generate returns a new key, in PKCS #8 PEM form.
func Generate() ([]byte, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
}

// Parse reads a key in that form.
func Parse(text []byte) (*Key, error) {
	block, _ := pem.Decode(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if block == nil {
		return nil, errors.New("it is not a PEM file")
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	private, ok := parsed.(ed25519.PrivateKey)
	if !ok {
		return nil, errors.Join(errors.New("it does not hold an Ed25519 private key"), err)
	}
	thumbprint, err := (&jose.JSONWebKey{Key: private.Public()}).Thumbprint(crypto.SHA256)
	k, id := &Key{}, base64.RawURLEncoding.EncodeToString(thumbprint)
	k.state.Store(&keyState{id, private, receipt.Keys{id: private.Public().(ed25519.PublicKey)}})
	return k, err
}

// Trust adds keys whose receipts verify too.
func (k *Key) Trust(others receipt.Keys) {
	next := *k.state.Load()
	next.public = maps.Clone(others)
	maps.Copy(next.public, k.Public())
	k.state.Store(&next)
}

// Become makes the key another, for all who hold it.
func (k *Key) Become(other *Key) { k.state.Store(other.state.Load()) }

// ID is the key's RFC 7638 thumbprint.
func (k *Key) ID() string { return k.state.Load().id }

// Current returns this key alone. A retired one may have been stolen, so it must grant nothing.
func (k *Key) Current() receipt.Keys {
	s := k.state.Load()
	return receipt.Keys{s.id: s.public[s.id]}
}

// Public returns the keys that verify all that the gateway has ever signed.
func (k *Key) Public() receipt.Keys { return k.state.Load().public }

// JWKS returns the public keys as a key set.
func (k *Key) JWKS() (set jose.JSONWebKeySet) {
	public := k.Public()
	for _, id := range slices.Sorted(maps.Keys(public)) {
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: public[id], KeyID: id, Algorithm: string(jose.EdDSA), Use: "sig"})
	}
	return set
}

// Sign returns a compact JWS of payload as JSON. typ keeps one kind of signed thing from passing for another.
func (k *Key) Sign(typ string, payload any) (string, error) {
	encoded, err := json.Marshal(payload)
	if err != nil {
		return "", err
	}
	// A JOSE library would take as long again as the signature, for each receipt. Both names are plain ASCII.
	s, base64url := k.state.Load(), base64.RawURLEncoding
	jws := make([]byte, 0, base64url.EncodedLen(len(encoded))+256)
	jws = base64url.AppendEncode(jws, []byte(`{"alg":"EdDSA","kid":"`+s.id+`","typ":"`+typ+`"}`))
	jws = base64url.AppendEncode(append(jws, '.'), encoded)
	signature := ed25519.Sign(s.private, jws)
	return string(base64url.AppendEncode(append(jws, '.'), signature)), nil
}

// SignCheckpoint returns a signed note that commits to the tree.
func (k *Key) SignCheckpoint(tree *receipt.Tree) (string, error) {
	s := k.state.Load()
	origin := receipt.LogOrigin(s.id)
	encoded, err := note.NewEd25519VerifierKey(origin, s.public[s.id])
	if err != nil {
		return "", err
	}
	verifier, err := note.NewVerifier(encoded)
	if err != nil {
		return "", err
	}
	checkpoint := receipt.Checkpoint{Origin: origin, Size: tree.Size, Root: tree.Root()}
	signed, err := note.Sign(&note.Note{Text: checkpoint.Text()}, noteSigner{verifier, s.private})
	return string(signed), err
}

// A noteSigner takes its name and key hash from its verifier.
type noteSigner struct {
	note.Verifier
	private ed25519.PrivateKey
}

func (s noteSigner) Sign(message []byte) ([]byte, error) {
	return ed25519.Sign(s.private, message), nil
}
